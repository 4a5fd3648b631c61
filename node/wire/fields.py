"""Field types for messages. The codec checks each against its type when it decodes."""

from functools import partial
from typing import Annotated, Any

import numpy as np
from pydantic import Field, PlainValidator

from node.arrays import Bools, Floats, Ints, Keys
from node.arrays.keys import NOBODY, PARTITIONS


def _array(dtype: str, dimensions: int, least: int, value: Any) -> np.ndarray:
    if not isinstance(value, np.ndarray) or value.dtype != dtype or value.ndim != dimensions:
        raise ValueError(f"expected an array of {dtype} with {dimensions} dimensions")
    if value.size and value.dtype.kind == "i" and value.min() < least:
        raise ValueError(f"an entry is below {least}")
    if value.dtype.kind == "f" and not np.isfinite(value).all():
        raise ValueError("an entry is not finite")
    return value


def _partition_set(value: Any) -> np.ndarray:
    same_length(_array("bool", 1, 0, value), range(PARTITIONS))
    return value


def _checked(dtype: str, dimensions: int = 1, least: int = 0) -> PlainValidator:
    return PlainValidator(partial(_array, dtype, dimensions, least))


KeyList = Annotated[Keys, _checked("int64")]
KeyRows = Annotated[Keys, _checked("int64", 2, NOBODY)]
Counts = Annotated[Ints, _checked("int32")]
CountRows = Annotated[Ints, _checked("int32", 2)]
Values = Annotated[Floats, _checked("float32")]
ValueRows = Annotated[Floats, _checked("float32", 2)]
Doubles = Annotated[Floats, _checked("float64")]
Flags = Annotated[Bools, _checked("bool")]
PartitionSet = Annotated[Bools, PlainValidator(_partition_set)]

Number = Annotated[float, Field(allow_inf_nan=False)]
Count = Annotated[int, Field(ge=0, lt=2**63)]
Partition = Annotated[int, Field(ge=0, lt=PARTITIONS)]
Stamp = Annotated[int, Field(ge=0, lt=2**62)]


def same_length(*columns: Any) -> None:
    if len({len(column) for column in columns}) > 1:
        raise ValueError("columns differ in length")


def indexes(positions: Ints, size: int) -> None:
    if positions.size and positions.max() >= size:
        raise ValueError("an index is out of range")
