#!/bin/bash
# Runs Kubernetes inside the container that kubernetes.py starts, until standard input closes.
set -euo pipefail
here=$(dirname "$0")
address=10.244.0.1

start() { "$@" >"$1.log" 2>&1 </dev/null & }

# The kubelet insists on these settings, which belong to the whole host. It is shown copies.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  copy=$(mktemp)
  echo "${setting#*=}" >"$copy"
  mount --bind "$copy" "/proc/sys/${setting%=*}"
done
mount --make-rshared /

# The cgroups in sight are the container's own, and the pods' groups go below them.
for mounted in $(findmnt --list --noheadings --types cgroup,cgroup2 --output TARGET); do
  mount -o remount,bind,rw "$mounted"
done
# Version 2 of cgroups hands controllers down only from a group that holds no process.
if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
  mkdir /sys/fs/cgroup/init
  echo $$ >/sys/fs/cgroup/init/cgroup.procs
  sed 's/[^ ]\+/+&/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
fi

# The pods' bridge is the only network. Calls to a Service need a route before they are rewritten.
ip link add pods address 02:00:00:00:00:01 type bridge
ip address add "$address/24" dev pods
ip link set pods up
ip route add 10.96.0.0/24 dev pods

start containerd --config "$here/containerd.toml"
start etcd --data-dir /var/lib/etcd
# The watch cache needs a newer etcd than may be installed.
start kube-apiserver --etcd-servers=http://127.0.0.1:2379 --watch-cache=false \
  --advertise-address="$address" --kubelet-preferred-address-types=InternalIP \
  --tls-cert-file=tls --tls-private-key-file=tls --token-auth-file=tokens \
  --service-account-key-file=tls --service-account-signing-key-file=tls \
  --service-account-issuer=test --service-cluster-ip-range=10.96.0.0/24

# The other programs give up if the API server is not there.
until kubectl --kubeconfig=config get --raw /readyz >/dev/null 2>&1; do
  status=0
  read -rt 1 || status=$?
  [ "$status" != 1 ] || exit 1
done
start kube-controller-manager --kubeconfig=config --secure-port=0 --leader-elect=false
start kube-scheduler --kubeconfig=config --secure-port=0 --leader-elect=false
start kubelet --kubeconfig=config --config="$here/kubelet.yaml" --node-ip="$address"
start coredns -conf "$here/Corefile"
# The zeros leave the host's connection tracking as it is.
start kube-proxy --kubeconfig=config --conntrack-max-per-core=0 \
  --conntrack-tcp-timeout-established=0 --conntrack-tcp-timeout-close-wait=0 --oom-score-adj=0

read -r || true
