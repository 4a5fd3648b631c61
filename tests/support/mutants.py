"""Peer messages with one part replaced, removed or added."""

import msgpack
from hypothesis import strategies as st

_SCALARS = st.sampled_from(
    [
        None,
        True,
        0,
        -1,
        1,
        255,
        256,
        2**31,
        2**62,
        2**64 - 1,
        -(2**63),
        0.5,
        1e308,
        "",
        "x",
        b"\xff",
    ]
) | st.sampled_from([float("nan"), float("inf"), [], {}, [[]], "\x00", "x" * 1000])
_WIDTHS = st.sampled_from([0, 1, 2, 3, 2**40, 2**64 - 1])
ARRAYS = st.builds(
    lambda code, width, data: msgpack.ExtType(code, width.to_bytes(8, "little") + data),
    st.integers(0, 6),
    _WIDTHS,
    st.sampled_from([b"", b"\xff" * 8, b"\x7f" * 16, bytes(24)]) | st.binary(max_size=24),
)
JUNK = _SCALARS | ARRAYS


def mutant(body, draw):
    version, fields = msgpack.unpackb(body)
    return msgpack.packb([version, _mutated(fields, draw)])


def _mutated(value, draw):
    if isinstance(value, msgpack.ExtType):
        head, data = value.data[:8], value.data[8:]
        changed = [b"", data[:-8], data * 2, data[:8] * (len(data) // 8), data[::-1]]
        changed += [byte * len(data) for byte in (b"\x00", b"\x01", b"\x7f", b"\xff")]
        similar = st.sampled_from([msgpack.ExtType(value.code, head + one) for one in changed])
        return draw(similar if draw(st.integers(0, 3)) else JUNK)
    if not isinstance(value, dict | list) or not value or not draw(st.integers(0, 9)):
        return draw(JUNK)
    place = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    if draw(st.integers(0, 9)):
        value[place] = _mutated(value[place], draw)
    else:
        del value[place]
    return value
