"""The `trustmesh-bootstrap` entry point."""

from bootstrap.door import FrontDoor
from node.config import ServerConfig, parse
from node.serving import run

PROGRAM = "trustmesh-bootstrap"


def main() -> None:
    run(PROGRAM, parse(ServerConfig, PROGRAM), FrontDoor, 8080)
