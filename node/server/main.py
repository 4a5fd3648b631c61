"""The `trustmesh-node` entry point."""

import os

PROGRAM = "trustmesh-node"


def main() -> None:
    # Before numpy loads: its threads would only fight those of the other nodes on this host.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.umask(0o077)
    from node.server.options import NodeConfig, parse

    config = parse(NodeConfig, PROGRAM)  # first, so that --help does not wait for the rest to load
    from node.server.node import Node
    from node.server.process import run

    run(PROGRAM, config, Node, 0 if config.join else 8080)
