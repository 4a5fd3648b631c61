"""The page with each of the three keys. Only the first call, which has no key, may be refused."""

import pytest
from playwright.sync_api import expect

from tests.support import recursion_example as example
from tests.support.keys import KEYS, keyed_cluster

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def keyed():
    with keyed_cluster() as cluster, cluster.client() as client:
        client.configure(**example.SETTINGS)
        client.add_ratings(example.ratings())
        client.wait_until_settled(60)
        yield cluster


@pytest.fixture
def unlock(page, keyed, tolerated):
    tolerated.append("status of 401")
    page.goto(f"{keyed.url}/#user=bob&item=film&method=thesis")

    def unlock(kind):
        page.locator("#key").fill(KEYS[kind])
        page.keyboard.press("Enter")
        expect(page.locator(".estimate strong")).to_have_text("4.50")
        expect(page.locator("#key-form")).to_be_hidden()

    return unlock


@pytest.mark.parametrize("kind", ["read", "write"])
def test_a_weaker_key_shows_its_share_and_names_the_key_for_the_rest(page, unlock, kind):
    unlock(kind)
    expect(page.locator("#notices")).to_contain_text(f"This tab has the {kind} key.")
    expect(page.locator("#total-users dd")).to_have_text("8")
    expect(page.locator("#recommendations li").first).to_be_visible()
    expect(page.locator("#parts")).to_contain_text("User\N{RIGHT SINGLE QUOTATION MARK}s mean")
    for part in ("#neighbourhood", "#path"):
        expect(page.locator(part)).to_contain_text("needs the API key")
    expect(page.get_by_role("button", name="Pick a user")).to_be_disabled()


def test_the_read_key_can_be_swapped_for_a_stronger_one(page, unlock):
    unlock("read")
    for part in ("#ratings", "#rater"):
        expect(page.locator(part)).to_contain_text("needs the write key")
    page.get_by_role("button", name="Forget the key").click()
    unlock("api")
    expect(page.locator("#path")).to_contain_text("dan")
    expect(page.locator("#ratings li")).to_have_count(3)
    expect(page.locator("#notices")).to_be_hidden()


def test_the_write_key_rates_without_knowing_the_scale(page, keyed, unlock, tolerated):
    tolerated.append("status of 400")
    unlock("write")
    expect(page.locator("#ratings li")).to_have_count(3)
    for rating, outcome in (("9", "off the scale, which is 1 to 5"), ("2", "Stored 2 for film")):
        page.get_by_role("spinbutton", name="Rating").fill(rating)
        page.keyboard.press("Enter")
        expect(page.locator("#outcome")).to_contain_text(outcome)
    expect(page.locator("#outcome")).not_to_contain_text("New neighbours")
    with keyed.client() as client:
        assert client.ratings("bob")["film"] == 2
        page.get_by_role("button", name="Forget", exact=True).click()
        expect(page.locator("#outcome")).to_contain_text("Forgot the rating")
        client.wait_until_settled(60)
