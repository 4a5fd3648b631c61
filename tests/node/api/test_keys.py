"""What each of the three keys may call, and what it may see."""

import re

import pytest

from node.api.guard import Guard, Key
from node.api.pages import ASSETS
from node.api.routes import ROUTES
from node.server.options import ServerConfig
from node.wire.errors import Forbidden, Unauthorised
from tests.support import recursion_example as example
from tests.support.cluster import call
from tests.support.keys import KEYS, bearer, hold
from trustmesh import Client
from trustmesh import Unauthorised as Refused

NEEDS = {
    "GET /": None,
    "GET /health/live": None,
    "GET /health/ready": None,
    "GET /openapi.json": None,
    "GET /predict": "read",
    "POST /predict": "read",
    "GET /recommend": "read",
    "POST /recommend": "read",
    "GET /items": "read",
    "GET /status": "read",
    "GET /metrics": "read",
    "GET /ratings": "write",
    "POST /ratings": "write",
    "DELETE /ratings": "write",
    "GET /events": "write",
    "POST /events": "write",
    "DELETE /events": "write",
    "DELETE /users": "write",
    "POST /items": "write",
    "DELETE /items": "write",
    "GET /trust": "write",
    "POST /trust": "write",
    "DELETE /trust": "write",
    "GET /ask": "write",
    "POST /feedback": "write",
    "GET /export": "api",
    "GET /neighbours": "api",
    "GET /settings": "api",
    "PUT /settings": "api",
    "POST /retire": "api",
    "POST /reset": "api",
}
"""Written out apart from the server's table, so that a change of access has to be made twice."""

ALLOWED = {"read": ["read", "write", "api"], "write": ["write", "api"], "api": ["api"]}
NAMES = {"read": "the read key", "write": "the write key", "api": "the API key"}
STRANGERS = [
    {},
    *({"Authorization": f"Bearer {key}"} for key in ("wrong", "", "é", KEYS["api"][:-1])),
    {"Authorization": f"Basic {KEYS['api']}"},
]


@pytest.fixture(params=["front door", "node"])
def url(request, keyed):
    return keyed.url if request.param == "front door" else keyed.nodes[0].url


@pytest.fixture(scope="module")
def operator(keyed):
    """A client with the API key. Every stored user's id starts with `customer-`."""
    with keyed.client() as client:
        client.configure(**example.SETTINGS)
        client.add_ratings(example.ratings({role: f"customer-{role}" for role in example.PROFILES}))
        client.wait_until_settled(60)
        yield client


def test_every_route_is_in_the_table():
    routes = [f"{route.method} {route.path}" for route in ROUTES if route.path not in ASSETS]
    assert sorted(routes) == sorted(NEEDS)


def test_every_route_admits_exactly_the_keys_that_the_table_says(url):
    """The calls have no parameters and no body, so those that are admitted change nothing."""
    for route, needed in (NEEDS | {f"GET {path}": None for path in ASSETS}).items():
        method, path = route.split()
        for headers in STRANGERS:
            status = call(url, method, path, headers=headers).status
            assert status == (401 if needed else 200), (route, headers)
        for kind in KEYS:
            answer = call(url, method, path, headers=bearer(kind))
            if needed is None:
                assert answer.status == 200, (route, kind)
            elif kind in ALLOWED[needed]:
                assert answer.status in (200, 400), (route, kind)
                assert answer.headers["Trustmesh-Key"] == kind
            else:
                assert answer.status == 403, (route, kind)
                assert answer.json()["detail"].startswith(f"{route} needs {NAMES[needed]}")
            if method == "GET":
                assert call(url, "HEAD", path, headers=bearer(kind)).status == answer.status


def test_openapi_gives_each_routes_key(keyed):
    paths = call(keyed.url, "GET", "/openapi.json").json()["paths"]
    for route, needed in NEEDS.items():
        method, path = route.split()
        operation = paths[path][method.lower()]
        assert operation["security"] == ([{}, {"key": [needed]}] if needed else []), route
        assert f"It needs {NAMES.get(needed, 'no key')}" in operation["description"], route


@pytest.mark.parametrize(
    ("kinds", "needed", "complaint"),
    [
        (["read"], Key.WRITE, "write key .* does not have; the read key was sent"),
        (["read"], Key.API, "API key .* does not have"),
        (["write"], Key.API, "API key .* does not have; the write key was sent"),
        (["read", "api"], Key.WRITE, "write key .* has none, the API key"),
    ],
)
def test_a_key_that_is_not_set_opens_nothing(kinds, needed, complaint):
    keys = {f"{kind}_key": KEYS[kind] if kind in kinds else "" for kind in KEYS}
    guard = Guard(ServerConfig(secret="s" * 16, **keys))
    assert guard.admit(bearer(kinds[0]), Key.READ, "it").label == kinds[0]
    with pytest.raises(Forbidden, match=complaint):
        guard.admit(bearer(kinds[0]), needed, "it")
    for headers in [*STRANGERS, *(bearer(kind) for kind in KEYS if kind not in kinds)]:
        with pytest.raises(Unauthorised):
            guard.admit(headers, Key.READ, "it")


@pytest.mark.parametrize("kind", ["read", "write"])
@pytest.mark.parametrize(
    ("user", "method", "ttl"), [("bob", "blend", 0), ("bob", "thesis", 0), ("gus", "thesis", 2)]
)
def test_only_the_api_key_is_shown_neighbours(operator, url, kind, user, method, ttl):
    target = f"/predict?user=customer-{user}&item=film&method={method}&ttl={ttl}&explain=true"
    full = call(url, "GET", target, headers=bearer("api")).json()
    assert full["explanation"]["neighbours"]
    full["explanation"]["neighbours"] = []
    assert call(url, "GET", target, headers=bearer(kind)).json() == full


def test_neighbours_that_will_not_be_shown_are_not_fetched(keyed, operator):
    def messages(kind, explain):
        """The fewest of several tries, as gossip adds some."""
        target = f"/predict?user=customer-gus&item=film&method=thesis&ttl=2&explain={explain}"
        counts = []
        for _ in range(5):
            before = sent()
            call(keyed.url, "GET", target, headers=bearer(kind))
            counts.append(sent() - before)
        return min(counts)

    def sent():
        text = call(keyed.url, "GET", "/metrics", headers=bearer("read")).data.decode()
        return float(re.search(r"(?m)^trustmesh_peer_messages_total (.*)", text)[1])

    plain = messages("write", "false")
    assert messages("read", "true") == messages("write", "true") == plain < messages("api", "true")


def test_the_read_key_learns_no_id_but_the_one_that_it_asks_about(operator, url):
    user = "customer-bob"
    calls = {
        "GET /predict": (f"?user={user}&item=film&method=thesis&ttl=3&explain=true", None),
        "POST /predict": ("", {"pairs": [[user, "film"], [None, "film"]], "ttl": 2}),
        "GET /recommend": (f"?user={user}", None),
        "POST /recommend": ("", {"users": [user]}),
        "GET /items": ("?item=film", None),
        "GET /status": ("", None),
        "GET /metrics": ("", None),
    }
    assert calls.keys() == {route for route, needed in NEEDS.items() if needed == "read"}
    seen = set()
    for route, (query, body) in calls.items():
        method, path = route.split()
        answer = call(url, method, path + query, body, bearer("read"))
        assert answer.status == 200, route
        seen |= set(re.findall(r"customer-\w+", answer.data.decode()))
    assert seen == {user}


def test_an_application_needs_only_its_variable(keyed, operator, monkeypatch):
    hold(monkeypatch, "write")
    with Client(keyed.url) as application:
        application.rate("newcomer", "tea", 4)
        with pytest.raises(Refused) as refused:
            application.reset()
        assert str(refused.value) == (
            "POST /reset needs the API key (TRUSTMESH_API_KEY); the write key was sent (HTTP 403)"
        )
    hold(monkeypatch, "read")
    with Client(keyed.url) as reader:
        assert reader.item("film").ratings == 3
        # The refusal comes while this body of megabytes is still being sent.
        with pytest.raises(Refused, match="needs the write key"):
            reader.add_ratings(("newcomer", f"{item:0250}", 3) for item in range(25_000))
    assert operator.ratings("newcomer") == {"tea": 4}
