"""The settings of one simulated society."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from loadgen.errors import UserError
from node.friends.choice import BETA
from node.friends.search import DEPTH
from node.friends.trust import TrustRule

Graph = Literal["random", "small-world", "scale-free"]
Share = Annotated[float, Field(ge=0, le=1)]


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    agents: int = Field(default=100, ge=10, le=10_000)
    categories: int = Field(default=10, ge=1, le=1_000)
    known: int = Field(default=2, ge=0)
    """Categories in which each agent knows its own preferences."""
    products: int = Field(default=10, ge=2, le=1_000, multiple_of=2)
    """The number of products in each category. It is even, so that preferences sum to zero."""
    profiles: int = Field(default=2, ge=1, le=10_000)
    share: Share | None = None
    """The share of agents with the first profile; the others split the rest. None means equal."""
    continuous: bool = False
    """Preferences anywhere in [-1, 1] instead of -1 or +1."""
    graph: Graph = "random"
    degree: float = Field(default=8, ge=0)
    cost: float = Field(default=0, ge=0)
    """Utility paid for each agent that a query reaches."""
    depth: int = Field(default=DEPTH, ge=1, le=100)
    beta: float = Field(default=BETA, ge=0, le=100)
    gamma: Share = TrustRule.gamma
    gain: float = Field(default=TrustRule.gain, ge=0, le=100)
    loss: float = Field(default=TrustRule.loss, ge=0, le=100)
    rewire: Share = 0
    """Chance that a link, once an update leaves it distrusted, moves to a random stranger."""
    selfish: Share = 0
    """Share of agents who ask, but neither answer nor pass a query on."""
    malicious: Share = 0
    """Share of agents who answer every query, and praise their worst item when they lie."""
    lying: Share = 1
    """Share of steps in which a malicious agent lies."""
    remember: bool = False
    """As in the server: a purchase becomes a rating, and nobody is offered what they rated."""
    steps: int = Field(default=100, ge=1)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.known > self.categories:
            raise UserError("--known cannot exceed --categories")
        if self.degree > self.agents - 2:
            raise UserError("--degree must be at least 2 below --agents")
        if round((self.selfish + self.malicious) * self.agents) >= self.agents:
            raise UserError("--selfish and --malicious leave no honest agent")
        return self

    @property
    def rule(self) -> TrustRule:
        return TrustRule(self.gamma, self.gain, self.loss)

    def but(self, **changes: object) -> "Model":
        """A checked copy with some settings changed."""
        try:
            return Model.model_validate(self.model_dump() | changes)
        except ValidationError as error:
            problem = error.errors()[0]
            raise UserError(f"--{problem['loc'][0]}: {problem['msg'].lower()}") from None
