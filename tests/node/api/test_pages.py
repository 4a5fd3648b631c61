import re

from node.api.pages import ASSETS
from tests.support.cluster import call


def test_every_file_that_the_page_refers_to_is_served_with_the_policy(cluster):
    waiting, seen = ["/"], set()
    while waiting:
        answer = call(cluster.url, "GET", path := waiting.pop())
        assert answer.status == 200, path
        policy = answer.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy
        assert answer.headers["X-Content-Type-Options"] == "nosniff"
        names = re.findall(r'"(?:dashboard|\.)/([\w.]+)"', answer.data.decode())
        found = {f"/dashboard/{name}" for name in names} - seen
        waiting += found
        seen |= found
    assert seen == set(ASSETS)


def test_nothing_else_is_served_from_the_folder(cluster):
    for path in ("/dashboard/", "/dashboard/index.html", "/dashboard/%2e%2e%2fpages.py"):
        assert call(cluster.url, "GET", path).status == 404


def test_the_files_are_not_part_of_the_api(cluster):
    paths = call(cluster.url, "GET", "/openapi.json").json()["paths"]
    assert "/" in paths and not paths.keys() & ASSETS.keys()
