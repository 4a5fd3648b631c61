#!/bin/sh
# Compose's entry point. It starts as root, does two things, and runs its arguments unprivileged.
set -eu

# Linux has one neighbour (ARP) table for all containers, of 1,024 entries by default, and N nodes
# that talk directly need N x (N - 1). Through the bridge's gateway they need two each.
route_through_gateway() {
  # shellcheck disable=SC2046
  set -- $(busybox ip -4 route show | awk '$1 == "default" { print $3, $5; exit }')
  [ $# = 2 ] || return 1
  subnet=$(busybox ip -4 route show dev "$2" | awk '$1 ~ "/" { print $1; exit }')
  busybox ip route replace "$1" dev "$2" && busybox ip route del "$subnet" dev "$2"
}

# `ln` does not overwrite, so replicas that start together all end up with the first one's secret.
make_secret() {
  draft=$(mktemp /secret/draft.XXXXXXXX)
  od -An -N32 -tx1 /dev/urandom | tr -d ' \n' >"$draft"
  sync "$draft"
  ln "$draft" /secret/cluster 2>/dev/null || [ -s /secret/cluster ]
  rm "$draft"
}

route_through_gateway || echo "compose-start.sh: cannot route through the gateway; for more than" \
  "30 replicas, raise net.ipv4.neigh.default.gc_thresh2 and gc_thresh3 on the host" >&2

if [ -z "${TRUSTMESH_SECRET:-}" ]; then
  [ -s /secret/cluster ] || make_secret
  TRUSTMESH_SECRET=$(cat /secret/cluster)
  export TRUSTMESH_SECRET
fi

exec setpriv --reuid trustmesh --regid trustmesh --clear-groups --inh-caps -all "$@"
