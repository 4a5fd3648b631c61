"""Field types that the API's models share."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, GetPydanticSchema, WithJsonSchema
from pydantic_core import core_schema

from node.wire.limits import MAX_BATCH, MAX_DEADLINE, MAX_ID, MAX_TIME, MAX_TTL

NO_NUL = r"^[^\x00]*$"
BATCH = Field(max_length=MAX_BATCH, fail_fast=True)
CLOSED = ConfigDict(extra="forbid")
"""For rows, so that a misspelt field is refused and not dropped."""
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


def _time_schema(*_: Any) -> core_schema.CoreSchema:
    seconds = core_schema.float_schema(ge=0, le=MAX_TIME, strict=True)
    text: list[core_schema.CoreSchema] = [
        core_schema.str_schema(pattern=r"^\d{4}-", strict=True),
        core_schema.datetime_schema(tz_constraint="aware"),
        core_schema.no_info_plain_validator_function(datetime.timestamp),
        seconds,
    ]
    return core_schema.union_schema(
        [seconds, core_schema.chain_schema(text)],
        mode="left_to_right",
        custom_error_type="time",
        custom_error_message="a time is Unix seconds, not milliseconds, or text with a zone such "
        "as 2024-01-31T12:00:00Z, in the years 1970 to 2099",
    )


_TEXT = {"type": "string", "minLength": 1, "maxLength": MAX_ID, "pattern": NO_NUL}
_NUMBER = {"type": "integer", "minimum": -_MAX_NUMERIC_ID, "maximum": _MAX_NUMERIC_ID}

Id = Annotated[str, GetPydanticSchema(_id_schema), WithJsonSchema({"anyOf": [_TEXT, _NUMBER]})]
"""An id in a JSON body, where the number 196 means the id "196"."""
Name = Annotated[str, Field(min_length=1, max_length=MAX_ID, pattern=NO_NUL)]
"""An id in a query, or a category."""

_SECONDS = {"type": "number", "minimum": 0, "maximum": MAX_TIME}
_MOMENT = {"type": "string", "format": "date-time"}
_TIME = {
    "anyOf": [_SECONDS, _MOMENT],
    "description": "Unix seconds or RFC 3339, in the years 1970 to 2099. Left out, it is the time "
    "of arrival. Null means unknown.",
}
Time = Annotated[float, GetPydanticSchema(_time_schema), WithJsonSchema(_TIME)]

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
