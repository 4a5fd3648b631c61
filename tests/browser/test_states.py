"""What the page says of a cluster that is empty, frozen, locked, large or in trouble."""

import re

import pytest
from playwright.sync_api import expect

from loadgen.local import LocalCluster

pytestmark = pytest.mark.browser

KEY = "open-sesame"
HIDE = """hidden => {
    Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
    document.dispatchEvent(new Event("visibilitychange"));
}"""


def test_an_empty_cluster_says_how_to_load_and_notices_data(page, cluster, client, visit):
    visit()
    command = f"loadgen load --dataset synthetic --cluster {cluster.url}"
    expect(page.locator("#notices")).to_contain_text(command)
    expect(page.get_by_role("button", name="Pick a user")).to_be_disabled()
    client.rate("ann", "tea", 5)
    expect(page.locator("#notices")).to_be_hidden()
    expect(page.locator("#recommendations li a")).to_have_text(["tea"])


def test_an_evaluation_takes_no_ratings(page, client, visit):
    client.reset(purpose="evaluation")
    client.rate("ann", "tea", 5)
    visit(user="ann", item="tea")
    expect(page.locator("#notices")).to_contain_text("loadgen reset")
    expect(page.locator(".estimate strong")).to_have_text("5")
    expect(page.get_by_role("button", name="4")).to_be_disabled()


def test_a_refused_rating_gives_the_reason(page, client, visit, alter, tolerated):
    tolerated.append("status of 409")
    client.reset(purpose="evaluation")
    alter("/status", lambda status: status | {"purpose": "live", "settled": False})
    visit(user="ann", item="tea")
    page.get_by_role("button", name="4").click()
    expect(page.locator("#outcome")).to_contain_text("Not stored: this cluster holds an evaluation")


def test_polling_stops_while_the_tab_is_hidden(page, client, visit, requests):
    page.clock.install()
    visit()
    page.evaluate(HIDE, True)
    requests.clear()
    for _ in range(8):
        page.clock.run_for(2_000)
        page.evaluate("fetch('status?probe').then(answer => answer.text())")  # as long as a poll
    assert sum(url.endswith("/status") for url in requests) <= 1  # one may have been under way
    page.evaluate(HIDE, False)
    expect(page.locator("#convergence .line").nth(1)).to_be_attached()  # after a gap


def test_among_fifty_nodes_those_in_trouble_come_first(page, client, visit, alter):
    def fifty(status):
        members = [status["members"][0] | {"id": f"node-{number}"} for number in range(50)]
        members[47] |= {"state": "suspect", "ready": False, "users": None, "bytes": None}
        return status | {"nodes": 50, "members": members, "complete": False}

    alter("/status", fifty)
    visit()
    expect(page.locator("#verdict")).to_have_text("Incomplete")
    expect(page.locator("#nodes .aside")).to_have_text("1 suspect · 49 alive")
    rows = page.locator("#nodes tbody tr")
    expect(rows).to_have_count(50)
    expect(rows.first).to_contain_text("node-47")
    assert page.locator("#nodes").bounding_box()["height"] < 350


def test_a_cluster_is_followed_from_no_nodes_through_failures(page, tolerated):
    tolerated += ["status of 503", "net::ERR_"]
    with LocalCluster(0) as cluster:
        cluster.wait_ready()
        page.goto(cluster.url)
        verdict = page.locator("#verdict")
        expect(verdict).to_have_text("No nodes")
        nodes = [cluster.add({"TRUSTMESH_EXPECT": "2"}) for _ in range(2)]
        cluster.wait_ready()
        expect(verdict).to_have_text("Empty")

        nodes[1].stop()
        expect(verdict).to_have_text("Degraded")
        expect(page.locator("#nodes .aside")).to_have_text("1 dead · 1 alive")
        cluster.bootstrap.stop()
        expect(verdict).to_have_text("Unreachable")
        expect(page.locator("#notices")).to_contain_text("The figures below are from")
        cluster.bootstrap.restart()
        expect(page.locator("#content")).not_to_have_class("stale")


def test_a_key_is_asked_for_and_kept_for_the_tab(page, requests, tolerated):
    tolerated.append("status of 401")
    with LocalCluster(
        1, environment={"TRUSTMESH_API_KEY": KEY, "TRUSTMESH_USER": "ann"}
    ) as cluster:
        cluster.wait_ready()
        page.goto(cluster.nodes[0].url)
        field = page.get_by_label("API key")
        expect(field).to_be_focused()
        page.keyboard.type("wrong 鍵\n")
        expect(page.get_by_role("alert")).to_have_text("The cluster refused that key.")
        expect(page.locator("#content")).to_be_hidden()

        field.fill(KEY)
        page.keyboard.press("Enter")
        expect(page).to_have_url(re.compile("#user=ann$"))  # the node's own user
        page.reload()
        expect(page.locator("#verdict")).to_have_text("Empty")
        assert page.evaluate("[Object.values(sessionStorage), localStorage.length]") == [[KEY], 0]
        assert not any("open" in url for url in requests)

        page.get_by_role("button", name="Forget the key").click()
        expect(field).to_be_visible()
        assert page.evaluate("sessionStorage.length") == 0


def test_the_browser_refuses_markup_from_a_string(page, client, visit, tolerated):
    tolerated.append("TrustedHTML")
    visit()
    with pytest.raises(Exception, match="TrustedHTML"):
        page.evaluate("document.body.innerHTML = '<b>bold</b>'")
