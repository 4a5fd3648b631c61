from contextlib import suppress
from dataclasses import dataclass

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import node.server.node  # noqa: F401  (it defines every kind of request)
from node.storage.messages import Copy
from node.wire.codec import VERSION, BadMessage, Request, decode, encode
from node.wire.fields import KeyList, Number, ValueRows
from tests.support.mutants import JUNK, mutant

KINDS = st.sampled_from([k for one in Request.by_name.values() for k in (one, one.reply)])


@dataclass(frozen=True)
class Example:
    keys: KeyList
    rows: ValueRows
    names: dict[str, tuple[str, Number]]


EXAMPLES = st.builds(
    Example,
    arrays(np.int64, st.integers(0, 5), elements=st.integers(0, 2**63 - 1)),
    arrays(
        np.float32,
        st.tuples(st.integers(0, 3), st.integers(1, 3)),
        elements=st.floats(-9, 9, width=32),
    ),
    st.dictionaries(st.text(), st.tuples(st.text(), st.floats(-9, 9)), max_size=2),
)


@given(EXAMPLES)
def test_a_message_arrives_as_it_was_sent(sent):
    arrived = decode(Example, encode(sent))
    assert arrived.names == sent.names
    np.testing.assert_array_equal(arrived.keys, sent.keys, strict=True)
    np.testing.assert_array_equal(arrived.rows, sent.rows, strict=True)


@settings(max_examples=200)
@given(EXAMPLES, st.data())
def test_a_changed_message_is_refused_or_still_has_its_types(sent, data):
    with suppress(BadMessage):
        arrived = decode(Example, mutant(encode(sent), data.draw))
        assert (arrived.keys.dtype, arrived.keys.ndim, arrived.rows.ndim) == (np.int64, 1, 2)
        assert (arrived.keys >= 0).all()
        assert np.isfinite([*arrived.rows.flat, *(v for _, v in arrived.names.values())]).all()


@settings(max_examples=300)
@given(KINDS, st.data())
def test_no_bytes_raise_anything_but_a_bad_message(kind, data):
    fields = st.fixed_dictionaries(dict.fromkeys(kind.__dataclass_fields__, JUNK))
    packed = st.tuples(st.just(VERSION) | JUNK, fields | JUNK).map(msgpack.packb)
    with suppress(BadMessage):
        assert isinstance(decode(kind, data.draw(packed | st.binary())), kind)


@pytest.mark.parametrize(
    "body",
    [
        b"\x91" * 100_000,  # nested without end
        b"\xdd\xff\xff\xff\xff",  # a list that claims four billion entries
        b"\x92\x01\xa1\xff",  # not UTF-8
        b"\x92\x01\xc7\x0c\xff" + b"\xff" * 12,  # msgpack's own timestamp, out of range
        msgpack.packb([VERSION + 1, {"rows": []}]),
        msgpack.packb([VERSION, {"rows": [[0, "user", 1, "item", float("nan"), 1]]}]),
    ],
    ids=range(6),
)
def test_known_hazards_are_refused(body):
    with pytest.raises(BadMessage):
        decode(Copy, body)
