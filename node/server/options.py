"""How a server is started. Every option is also an environment variable, `TRUSTMESH_<NAME>`."""

import argparse
import sys
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BeforeValidator, Field, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from node.cluster.addresses import HostPort
from node.cluster.cluster_id import Label
from node.cluster.members import Zone
from node.wire.limits import MAX_ID

SHORTEST_SECRET = 16


def _split(given: str | list[str]) -> list[str]:
    text = given if isinstance(given, str) else ",".join(given)
    return [part.strip() for part in text.split(",") if part.strip()]


_Listed = BeforeValidator(_split)


class ServerConfig(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TRUSTMESH_", env_ignore_empty=True, frozen=True)

    listen: HostPort | None = Field(
        None,
        description="HOST:PORT for the API and for peers; port 0 takes a free one. Default: "
        "127.0.0.1:8080, or a free port for a node that joins.",
    )
    join: Annotated[list[HostPort], NoDecode, _Listed] = Field(
        [], description="HOST:PORT of the bootstrap service or of any node; may be repeated."
    )
    secret: Annotated[list[SecretStr], NoDecode, _Listed] = Field(
        [],
        max_length=2,
        description="Authenticates peers. With two, FIRST,SECOND, the first signs and both are "
        "accepted. Prefer the variable: other users can see a command line.",
    )
    cluster: Label | None = Field(
        None, description="The cluster's name. Servers of two names refuse each other."
    )
    api_key: SecretStr | None = Field(
        None, description="The operator's bearer token, which allows every API call."
    )
    write_key: SecretStr | None = Field(
        None, description="The application's token: it also stores, reads and deletes users' rows."
    )
    read_key: SecretStr | None = Field(
        None, description="A token that only asks for predictions, lists, items and the status."
    )
    open: bool = Field(False, description="Serve the API beyond loopback without a key.")
    hosts: Annotated[list[str], NoDecode, _Listed] = Field(
        [], description="Domain names under which an API without a key may be called."
    )
    tls_cert: Path | None = Field(
        None, description="PEM certificate; turns on TLS for all traffic."
    )
    tls_key: Path | None = Field(None, description="Its private key, if not in the same file.")
    tls_ca: Path | None = Field(
        None, description="What signs peers' certificates. Default: they have this one."
    )
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        "info", description="debug, info, warning or error; debug logs every request."
    )
    parent: int | None = Field(None, description="Stop when this parent process has ended.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if any(len(secret) < SHORTEST_SECRET for secret in self.secret):
            raise ValueError(f"a secret needs at least {SHORTEST_SECRET} characters")
        if (self.tls_key or self.tls_ca) and not self.tls_cert:
            raise ValueError("--tls-key and --tls-ca need --tls-cert")
        if self.keys and not (self.secret or self.api_key):
            raise ValueError("--read-key and --write-key need --secret or --api-key")
        credentials = [*self.keys, *self.secret]
        if any(key and credentials.count(key) > 1 for key in (self.write_key, self.read_key)):
            raise ValueError("--read-key and --write-key must differ from other keys and secrets")
        return self

    @property
    def keys(self) -> list[SecretStr]:
        return [key for key in (self.api_key, self.write_key, self.read_key) if key]

    @property
    def secrets(self) -> list[bytes]:
        """Without a secret the API key serves, so that the peer routes are no way round it."""
        secrets = self.secret or filter(None, [self.api_key])
        return [secret.get_secret_value().encode() for secret in secrets] or [b""]


class NodeConfig(ServerConfig):
    data: Path = Field(description="This node's folder. Required.")
    advertise: HostPort | None = Field(
        None, description="HOST:PORT at which peers reach this node. Default: worked out."
    )
    zone: Zone = Field(
        "", description="This node's host, rack or site. Copies go to different zones if they can."
    )
    user: str | None = Field(
        None, min_length=1, max_length=MAX_ID, description="Whom a call without `user` is about."
    )
    new: bool = Field(
        False, description="Found a cluster if --join leads to none. For the first start only."
    )
    expect: int | None = Field(
        None, ge=1, le=10_000, description="Found a cluster once this many empty nodes have met."
    )
    pool: bool = Field(
        False, description="--data is shared: take its first free numbered folder, adopt orphans."
    )
    adopt_after: float = Field(
        60, gt=0, description="Seconds for which a folder of the pool must stay unclaimed."
    )


C = TypeVar("C", bound=ServerConfig)


def parse(kind: type[C], program: str) -> C:
    """From the command line and the environment; a mistake ends the process with one line."""
    epilog = "Each option is also a variable: --api-key is TRUSTMESH_API_KEY."
    parser = argparse.ArgumentParser(program, epilog=epilog, argument_default=argparse.SUPPRESS)
    for name, field in sorted(kind.model_fields.items(), key=lambda f: not f[1].is_required()):
        single = "store_true" if field.annotation is bool else "store"
        action = "append" if field.default == [] else single
        parser.add_argument(f"--{name.replace('_', '-')}", action=action, help=field.description)
    given: dict[str, Any] = vars(parser.parse_args())
    try:
        return kind(**given)
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        option = "".join(f"--{str(name).replace('_', '-')}: " for name in fault["loc"][:1])
        sys.exit(f"{program}: {option}{fault['msg'].removeprefix('Value error, ')}")
