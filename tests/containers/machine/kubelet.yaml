apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
clusterDNS: [10.244.0.1]
clusterDomain: cluster.local
resolvConf: ""
# Nothing but the test can reach this network.
authentication:
  anonymous: {enabled: true}
  webhook: {enabled: false}
authorization: {mode: AlwaysAllow}
# The kubelet must stop rather than change a setting of the host's kernel.
protectKernelDefaults: true
oomScoreAdj: 0
failSwapOn: false
failCgroupV1: false
# A host whose disk is nearly full must not cost the test its pods or its images.
evictionHard: {memory.available: 100Mi}
imageGCHighThresholdPercent: 100
