"""The `trustmesh-bootstrap` entry point."""

from bootstrap.door import FrontDoor
from node.server.options import ServerConfig, parse
from node.server.process import run

PROGRAM = "trustmesh-bootstrap"


def main() -> None:
    run(PROGRAM, parse(ServerConfig, PROGRAM), FrontDoor, 8080)
