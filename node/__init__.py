"""The daemon: overlay, trust, prediction, cluster, storage, wire format and HTTP."""
