"""Data of unusual shapes: odd ids, other scales, a very long profile."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser

IDS = [
    "<img src=x onerror=alert(1)>",
    "</title></svg><script>alert(1)</script>",
    "\"double\" 'single' `back`",
    "../a/b\\c?d=e&item=f#g%20+",
    "javascript:alert(1)",
    "日本語 🎬",
    "مستخدم",
    " spaced  out ",
    "two\nlines",
    "__proto__",
    "007",
    "w" * 256,
]


def test_ids_and_titles_stay_text(page, client, visit):
    """Each id is a user, who has rated every item but the one of the same id."""
    rows = enumerate((user, item) for user in IDS for item in IDS if user != item)
    client.add_ratings((user, item, 3 + number % 3) for number, (user, item) in rows)
    client.add_items((item, f"<b>{item}</b>", [item]) for item in IDS)
    client.wait_until_settled(60)
    page.set_viewport_size({"width": 400, "height": 800})
    for name in IDS:
        visit(user=name, method="thesis")
        expect(page.locator("#user")).to_have_value(name.replace("\n", ""))
        expect(page.locator("#recommendations li a")).to_have_text([f"<b>{name}</b>"])
        expect(page.locator("#answer .title")).to_have_text(f"<b>{name}</b>")
        assert page.locator("#answer bdi").all_text_contents() == [f"<b>{name}</b>", name]
        others = page.locator("#neighbourhood td a").all_text_contents()
        assert sorted([*others, name]) == sorted(IDS)
        assert page.locator("#path a").count() == 7
        assert page.locator("main :is(img, script, bdi *)").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 400


@pytest.mark.parametrize("name", [IDS[0], IDS[3], IDS[7], IDS[8]])
def test_an_odd_id_is_rated_and_forgotten_exactly(page, client, visit, name):
    visit(user=name, item=name)
    page.get_by_label("Method").select_option("thesis")
    expect(page.locator("#answer")).to_contain_text("no answer")
    page.get_by_role("button", name="4").click()
    expect(page.locator("#outcome")).to_contain_text("Stored 4")
    assert client.ratings(name) == {name: 4}
    page.get_by_role("button", name="Forget", exact=True).click()
    expect(page.locator("#outcome")).to_contain_text("Forgot")
    assert client.ratings(name) == {}


def test_half_stars_get_buttons(page, client, visit):
    client.configure(scale=[0.5, 5])
    visit(user="u", item="i")
    expect(page.locator(".steps button")).to_have_text([f"{n / 2:g}" for n in range(1, 11)])


def test_a_long_scale_gets_a_field_and_zero_is_a_rating(page, client, visit):
    client.configure(scale=[-10, 10])
    visit(user="u", item="i")
    for rating in (-7.25, 0):
        page.get_by_role("spinbutton").fill(str(rating))
        page.keyboard.press("Enter")
        expect(page.locator("#ratings li b")).to_have_text(str(rating).replace("-", "\u2212"))
        assert client.ratings("u") == {"i": rating}


def test_twenty_thousand_ratings_are_shown_a_page_at_a_time(page, client, visit, requests):
    client.add_ratings(("keen", f"film {number}", 1 + number % 5) for number in range(20_000))
    visit(user="keen")
    expect(page.locator("#ratings .aside")).to_have_text("20,000 · mean 3.00")
    expect(page.locator("#ratings li b")).to_have_text(["5"] * 9)
    page.get_by_label("Next page").click()
    expect(page.locator("#shown")).to_have_text("2 of 2,223")
    page.get_by_label("Filter by item id").fill("film 19997")
    expect(page.locator("#ratings li")).to_have_text(["film 199973"])
    assert sum("/items" in url for url in requests) < 30
