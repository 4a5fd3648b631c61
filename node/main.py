"""The `trustmesh-node` entry point."""

import os


def main() -> None:
    # Before numpy loads: its threads would only fight those of the other nodes on this host.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from node.config import NodeConfig
    from node.daemon.node import Node
    from node.serving import run

    run("trustmesh-node", NodeConfig, Node, lambda config: 0 if config.join else 8080)
