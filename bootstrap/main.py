"""The `trustmesh-bootstrap` entry point."""

from bootstrap.door import FrontDoor
from node.config import ServerConfig
from node.serving import run


def main() -> None:
    run("trustmesh-bootstrap", ServerConfig, FrontDoor, lambda _: 8080)
