from urllib.parse import quote

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from node.friends.ticket import InvalidTicket, Ticket, sign, verify

TICKET = Ticket("ann", "bob", "tea", 0.5, "n1", expires=100.0)
TEXT = sign(TICKET, b"old")


@given(st.text(), st.text(), st.text(), st.floats(-1, 1))
def test_a_ticket_reads_back_and_needs_no_escaping(user, via, item, preference):
    ticket = Ticket(user, via, item, preference, "n1", 100.0)
    text = sign(ticket, b"key")
    assert quote(text, safe="") == text
    assert verify(text, [b"key"], now=0) == ticket


def test_any_current_key_is_accepted_and_no_other():
    assert verify(TEXT, [b"new", b"old"], now=0) == TICKET
    with pytest.raises(InvalidTicket):
        verify(TEXT, [b"new"], now=0)


def test_a_ticket_expires():
    with pytest.raises(InvalidTicket, match="expired"):
        verify(TEXT, [b"old"], now=100)


def test_every_changed_character_is_noticed():
    for place, character in enumerate(TEXT):
        other = "b" if character == "a" else "a"
        with pytest.raises(InvalidTicket):
            verify(TEXT[:place] + other + TEXT[place + 1 :], [b"old"], now=0)


@given(st.text())
@example("\ud800.é")
@example(TEXT + "=")
def test_other_text_raises_the_same_error(text):
    with pytest.raises(InvalidTicket):
        verify(text, [b"old"], now=0)
