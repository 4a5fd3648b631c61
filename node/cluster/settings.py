"""Cluster-wide settings: the same on every node, read and changed through `/settings`."""

from typing import Annotated, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    StrictFloat,
    WithJsonSchema,
    model_validator,
)

from node.wire.limits import MAX_NEIGHBOURS, MAX_RATING, MAX_TTL

MAX_ROUNDS = 10**9


def _whole(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() else value


WHOLE = BeforeValidator(_whole)
Whole = Annotated[int, Field(strict=True), WHOLE]
"""A whole number as JSON means it: 2 or 2.0, and neither "2" nor true."""
Rating = Annotated[float, Field(strict=True, ge=-MAX_RATING, le=MAX_RATING, allow_inf_nan=False)]
Scale = tuple[float, float]
_END = {"type": "number", "minimum": -MAX_RATING, "maximum": MAX_RATING}
_ENDS = WithJsonSchema({"type": "array", "items": _END, "minItems": 2, "maxItems": 2})


class SettingsChange(BaseModel):
    """Some of the settings."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    scale: Annotated[tuple[Rating, Rating], _ENDS] = Field(
        (1, 5), description="The lowest and highest rating."
    )
    neighbours: Whole = Field(
        60,
        ge=1,
        le=MAX_NEIGHBOURS,
        description="Size of each neighbourhood. Coverage, memory and time all grow with it.",
    )
    ttl: Whole = Field(1, ge=0, le=MAX_TTL, description="Default search range of method `thesis`.")
    recursion: Literal["lazy", "eager"] = Field(
        "lazy",
        description="`lazy` asks neighbours to predict only when none has rated the item; "
        "`eager` asks each one that has not, which is much slower.",
    )
    similarity: Literal["thesis", "rated", "pearson"] = Field(
        "thesis",
        description="T-Man's ranking: equation 3.1, the same with the other user's norm taken "
        "over common items only (more coverage, but hubs), or Pearson correlation.",
    )
    trust: Literal["thesis", "pearson", "equal"] = Field(
        "thesis", description="How method `thesis` weights neighbours."
    )
    trust_iterations: Whole = Field(
        3_000, ge=1, le=100_000, description="Cap on the trust solver, whose time grows with it."
    )
    trust_stride: Whole = Field(
        300,
        ge=1,
        le=1_000,
        description="Iterations that the trust solver may take in one step. 1 is exact, and slow.",
    )
    candidates: Literal["homes", "plain"] = Field(
        "homes",
        description="`homes` also offers T-Man the co-raters that item homes know; `plain` "
        "leaves it to gossip alone, which takes many times more rounds.",
    )
    fill: StrictBool = Field(
        False, description="Fill short neighbourhoods with users who have nothing in common."
    )
    exchange: Whole = Field(
        20, ge=1, le=MAX_NEIGHBOURS, description="Neighbours sent in one T-Man exchange."
    )
    stable_rounds: Whole | None = Field(
        None,
        ge=1,
        le=10_000,
        description="Rounds without change after which a neighbourhood is stable. "
        "Unset: 1 with `homes`, 30 with `plain`.",
    )
    max_rounds: Whole | None = Field(
        None,
        ge=1,
        le=MAX_ROUNDS,
        description="For experiments: a node stops gossiping after this many rounds.",
    )
    view: Whole = Field(20, ge=4, le=200, description="Cyclon's c: entries in a random view.")
    healing: Whole = Field(
        1, ge=0, le=100, description="Cyclon's H: oldest entries dropped in a shuffle."
    )
    swap: Whole = Field(
        9, ge=0, le=100, description="Cyclon's S: sent entries dropped in a shuffle."
    )
    peer: Literal["oldest", "random"] = Field("oldest", description="Whom Cyclon shuffles with.")
    sharpness: StrictFloat = Field(
        6.0, ge=0, le=1_000, description="Beta of the logit rule by which `/ask` chooses."
    )
    gain: StrictFloat = Field(
        6.0, ge=0, le=1_000, description="Beta of the tanh that turns feedback into trust."
    )
    memory: StrictFloat = Field(
        0.8, ge=0, le=1, description="Gamma: how much past feedback is kept."
    )

    def applied_to(self, settings: "Settings") -> "Settings":
        """`settings`, with those fields changed that were given here."""
        return Settings.model_validate(dict(settings) | self.model_dump(exclude_unset=True))


class Settings(SettingsChange):
    """All of the settings, which must suit one another."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.scale[1] - self.scale[0] < 0.01:
            raise ValueError("scale must be [low, high], with high at least 0.01 above low")
        if self.healing + self.swap > self.view // 2:
            raise ValueError("healing + swap must be at most half of view")
        return self

    @property
    def patience(self) -> int:
        return self.stable_rounds or (1 if self.candidates == "homes" else 30)


def positive_shift(scale: Scale) -> float:
    """What to add to ratings so that all are positive, as equations 3.1 and 3.13 need.

    A scale that reaches zero is moved to the proportions of 1 to 5.
    """
    low, high = scale
    return 0.0 if low > 0 else (high - low) / 4 - low
