"""One user's half of the page, on synthetic ratings that are loaded once."""

import re
from urllib.parse import parse_qsl, urlsplit

import pytest
from playwright.sync_api import expect

from loadgen.data import synthetic

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def client(cluster):
    frame = synthetic.generate(users=200, items=150, ratings=4_000).frame
    with cluster.client() as client:
        client.reset()
        client.configure(neighbours=20)
        client.add_ratings(frame.select("user", "item", "rating"))
        client.add_items(synthetic.catalogue(frame["item"]))
        client.wait_until_settled(60)
        yield client


def chosen(page):
    return dict(parse_qsl(urlsplit(page.url).fragment))


def recommended(client, user):
    return client.request("GET", "/recommend", {"user": user})["items"]


def test_the_cluster_is_shown_as_status_gives_it(page, client, visit):
    visit()
    status = client.request("GET", "/status")
    expect(page.locator("#verdict")).to_have_text("Settled")
    expect(page.locator("#total-ratings dd")).to_have_text("4,000")
    for member in status["members"]:
        row = page.locator("#nodes tr", has_text=member["id"])
        expect(row.locator(".users")).to_have_text(str(member["users"]))
        expect(row.locator(".pill")).to_have_text("alive")
    expect(page.locator("#histogram rect")).to_have_text(
        [re.compile(f"^{number:,} from") for number in status["trust_histogram"]]
    )
    expect(page.locator("#traffic .aside")).to_have_text(re.compile(r"B/s · \d+ messages/s"))
    for chart in ("#traffic", "#convergence"):
        expect(page.locator(f"{chart} .line").first).to_have_attribute("d", re.compile("L"))


def test_a_user_gets_the_answers_of_the_api(page, client, visit):
    visit(user="7")
    items = recommended(client, "7")
    expect(page.locator("#recommendations li a")).to_have_text([one["title"] for one in items])
    expect(page.locator("#ratings .aside")).to_contain_text(f"{len(client.ratings('7'))} · mean")
    expect(page.locator("#ratings li a").first).to_contain_text("(synthetic ")

    neighbours = client.request("GET", "/neighbours", {"user": "7"})["neighbours"]
    expect(page.locator("#neighbourhood .dot")).to_have_count(len(neighbours))
    trusts = {one["user"]: one["trust"] for one in neighbours}
    dots = (
        f'#neighbourhood [data-key="user {f(trusts, key=trusts.get)}"] .dot' for f in (min, max)
    )
    small, large = (float(page.locator(dot).get_attribute("r")) for dot in dots)
    assert small < large

    expect(page.locator("#answer .title")).to_have_text(items[0]["title"])
    assert chosen(page) == {"user": "7", "item": items[0]["item"]}
    shown = float(page.locator(".estimate strong").inner_text())
    assert shown == pytest.approx(client.predict("7", items[0]["item"]).rating, abs=0.006)
    figures = page.locator('#parts text[text-anchor="end"]').all_text_contents()
    *parts, total = (float(text.replace("\N{MINUS SIGN}", "-")) for text in figures)
    assert total == shown == pytest.approx(sum(parts), abs=0.035)


def test_the_path_leads_through_those_who_predicted_to_those_who_rated(page, client, visit):
    pairs = [[str(user), str(item)] for user in range(1, 21) for item in range(1, 151)]
    body = {"pairs": pairs, "method": "thesis", "ttl": 1}
    answers = client.request("POST", "/predict", body=body)["predictions"]
    user, item = next((one["user"], one["item"]) for one in answers if one["basis"] == "recursive")

    visit(user=user, item=item, method="thesis", ttl=0)
    expect(page.locator("#answer")).to_contain_text("This method has no answer")
    page.get_by_label("Search range").select_option("1")
    expect(page.locator("#answer")).to_contain_text("they asked their own")
    expect(page.locator("#path .predicted").first).to_be_visible()
    raters = page.locator("#path a:has(.heard) title").all_text_contents()
    assert raters
    for words in raters:
        rater, rating = re.match(r"User (\d+) rated it (\d)", words).groups()
        assert client.ratings(rater)[item] == float(rating)

    page.locator("#path a:has(.heard)").first.click()
    expect(page.locator("#answer")).to_contain_text("own rating")
    page.go_back()
    expect(page.get_by_role("textbox", name="User")).to_have_value(user)


def test_a_user_is_picked_from_one_export_on_demand(page, client, visit, requests):
    visit()
    expect(page.locator("#recommendations .aside")).to_contain_text("popular")
    assert not any("/export" in url for url in requests)
    for _ in range(2):
        before = page.locator("#user").input_value()
        page.get_by_role("button", name="Pick a user for me").click()
        expect(page.locator("#user")).not_to_have_value(before)
        assert client.ratings(chosen(page)["user"])
    assert sum("/export" in url for url in requests) == 1


def test_an_unknown_user_is_named_and_gets_popular_items(page, client, visit):
    visit(user="nobody", item="nothing")
    expect(page.locator("#user-note")).to_contain_text("nobody has no ratings here")
    expect(page.locator("#recommendations .aside")).to_contain_text("popular")
    expect(page.locator("#answer")).to_contain_text("Neither the user nor the item is known")


def test_a_bad_link_gets_the_reason(page, client, visit, tolerated):
    tolerated.append("status of 400")
    visit(user="7", item="1", method="magic")
    expect(page.locator("#answer")).to_contain_text("method: Input should be")
    visit(user="u" * 300, item="1")
    expect(page.locator("#ratings")).to_contain_text("at most 256 characters")


def test_partial_answers_are_marked_and_asked_for_again(page, client, visit, alter):
    for path in ("/predict", "/recommend"):
        alter(path, lambda answer: answer | {"partial": True})
    visit(user="7", item="1")
    marks = page.locator(".pill", has_text="partial")
    expect(marks).to_have_count(2)
    expect(page.locator("#answer")).to_contain_text("did not answer in time")
    page.unroute_all(behavior="wait")
    expect(marks).to_have_count(0)


def test_a_slow_answer_does_not_replace_a_later_one(page, client, visit):
    visit(user="7", item="1")
    held = []
    page.route(re.compile(r"/ratings\?user=8$"), lambda route: held.append(route))
    with page.expect_request(re.compile(r"/ratings\?user=8$")):
        page.evaluate("location.hash = 'user=8&item=1'")
    visit(user="nobody", item="1")
    expect(page.locator("#user-note")).to_contain_text("nobody")
    with page.expect_request_finished(lambda request: "user=8" in request.url):
        held[0].continue_()
    with page.expect_response("**/status"):
        pass
    assert page.locator("#ratings li").count() == 0


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_a_narrow_window_needs_no_scrolling_sideways(page, client, visit, scheme):
    page.emulate_media(color_scheme=scheme)
    visit(user="7", item=recommended(client, "7")[0]["item"])
    page.set_viewport_size({"width": 340, "height": 700})
    expect(page.locator("#parts svg")).to_have_attribute("width", "286")
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    colour = page.evaluate("getComputedStyle(document.documentElement).backgroundColor")
    assert (int(re.search(r"\d+", colour)[0]) < 128) == (scheme == "dark")


def test_rating_by_keyboard_changes_the_answers_and_can_be_undone(page, client, visit):
    best = recommended(client, "9")[0]
    visit()
    page.locator("#user").focus()
    page.keyboard.type("9\n")
    expect(page.locator("#answer .title")).to_have_text(best["title"])
    page.get_by_role("button", name="Predict").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")

    expect(page.locator("#outcome")).to_contain_text(f"Stored 2 for {best['title']}")
    assert client.ratings("9")[best["item"]] == 2
    expect(page.locator(".estimate strong")).to_have_text("2")
    expect(page.get_by_role("button", name="2", pressed=True)).to_be_focused()
    expect(page.locator("#recommendations .new").first).to_be_visible()
    expect(page.locator("#recommendations :is(.up, .down)").first).to_be_visible()
    client.wait_until_settled(60)
    titles = [one["title"] for one in recommended(client, "9")]
    assert best["title"] not in titles
    expect(page.locator("#recommendations li a")).to_have_text(titles)

    page.get_by_role("button", name="Forget", exact=True).click()
    expect(page.locator("#outcome")).to_contain_text("Forgot the rating")
    assert best["item"] not in client.ratings("9")
