"""Commands that are run with a key that is too weak, against a real cluster."""

import pytest

from tests.support.keys import hold, keyed_cluster


@pytest.fixture(scope="module")
def keyed():
    with keyed_cluster() as cluster:
        yield cluster


@pytest.fixture
def operator(keyed, tmp_path, monkeypatch):
    """A client of the emptied cluster, with the API key. The working folder has files to load."""
    monkeypatch.chdir(tmp_path)
    rows = "".join(f"u{n % 5},i{n % 7},{n % 5 + 1}\n" for n in range(35))
    (tmp_path / "ratings.csv").write_text(f"user,item,rating\n{rows}")
    (tmp_path / "items.csv").write_text("item,title\ni0,Tea\n")
    with keyed.client() as client:
        client.reset()
        yield client


@pytest.mark.parametrize("kind", ["read", "write"])
@pytest.mark.parametrize(
    ("line", "holds_data"),
    [
        ("load --ratings ratings.csv --items items.csv", False),
        ("load --ratings ratings.csv --items items.csv", True),
        ("export out.csv", True),
        ("reset --yes", True),
        ("retire NODE", True),
        ("evaluate --ratings ratings.csv", False),
    ],
)
def test_a_command_names_the_key_it_needs_and_changes_nothing(
    keyed, operator, loadgen, monkeypatch, tmp_path, kind, line, holds_data
):
    def state():
        rows = [operator.export(name).rows() for name in ("ratings", "items")]
        return rows, operator.settings(), operator.status().epoch, sorted(tmp_path.iterdir())

    if holds_data:
        operator.rate("ann", "tea", 4)
    before = state()
    hold(monkeypatch, kind)
    arguments = line.replace("NODE", operator.status().members[0].id).split()
    code, _, err = loadgen(*arguments, "--cluster", keyed.url)
    assert code == 1
    assert f"needs the API key (TRUSTMESH_API_KEY); the {kind} key was sent" in err.splitlines()[-1]
    assert state() == before


def test_the_read_key_shows_the_status_and_an_unknown_key_does_not(keyed, loadgen, monkeypatch):
    hold(monkeypatch, "read")
    code, out, _ = loadgen("status", "--cluster", keyed.url)
    assert (code, "1 live node" in out) == (0, True)
    monkeypatch.setenv("TRUSTMESH_READ_KEY", "wrong")
    code, _, err = loadgen("status", "--cluster", keyed.url)
    assert (code, len(err.splitlines())) == (1, 1)
    assert "wants one of its keys; set TRUSTMESH_API_KEY" in err


def test_a_refusal_that_is_not_about_keys_keeps_its_reason(proxy, loadgen):
    def under_an_unlisted_name(request):
        request.headers["Host"] = "shop.example"
        return request.forward()

    proxy.always["GET /status"] = under_an_unlisted_name
    assert "list it in --hosts" in loadgen("status", "--cluster", proxy.url)[2]
