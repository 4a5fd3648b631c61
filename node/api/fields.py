"""Field types that the API's models share."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, GetPydanticSchema, WithJsonSchema
from pydantic_core import core_schema

from node.wire.limits import MAX_DEADLINE, MAX_ID, MAX_TTL

NO_NUL = r"^[^\x00]*$"
_MAX_NUMERIC_ID = 10**38


def _id_schema(*_: Any) -> core_schema.CoreSchema:
    text = core_schema.str_schema(min_length=1, max_length=MAX_ID, pattern=NO_NUL, strict=True)
    number = core_schema.int_schema(ge=-_MAX_NUMERIC_ID, le=_MAX_NUMERIC_ID, strict=True)
    # JSON does not tell 196.0 from 196, so whole floats are accepted. Beyond 2^53 they are not, as
    # the sender has already lost digits.
    exact = core_schema.float_schema(gt=-(2.0**53), lt=2.0**53, strict=True)
    whole = core_schema.chain_schema([exact, core_schema.int_schema(strict=False)])
    return core_schema.union_schema(
        [text, *(core_schema.no_info_after_validator_function(str, n) for n in (number, whole))],
        mode="left_to_right",
        custom_error_type="id",
        custom_error_message=f"an id is text of 1 to {MAX_ID} characters, or a whole number",
    )


_TEXT = {"type": "string", "minLength": 1, "maxLength": MAX_ID, "pattern": NO_NUL}
_NUMBER = {"type": "integer", "minimum": -_MAX_NUMERIC_ID, "maximum": _MAX_NUMERIC_ID}

Id = Annotated[str, GetPydanticSchema(_id_schema), WithJsonSchema({"anyOf": [_TEXT, _NUMBER]})]
"""An id in a JSON body, where the number 196 means the id "196"."""
Name = Annotated[str, Field(min_length=1, max_length=MAX_ID, pattern=NO_NUL)]
"""An id in a query, or a category."""

IdempotencyKey = Annotated[
    str,
    Field(
        pattern=r"^[A-Za-z0-9_.-]{1,64}$",
        description="Make it up for each operation. A repeat with the same one changes nothing.",
    ),
]

TTL = Field(ge=0, le=MAX_TTL, description="Levels of neighbours' neighbours to ask.")
Deadline = Annotated[
    float,
    Field(ge=0.01, le=MAX_DEADLINE, description="Seconds after which a partial answer is given."),
]


class Query(BaseModel):
    """An unknown parameter is refused: a misspelt `user` must not get an anonymous answer."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True, strict=True)


class UserQuery(Query):
    user: Name
