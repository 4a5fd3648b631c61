import pytest

from tests.support.mock_api import MockApi, problem
from trustmesh import Client


@pytest.fixture
def write(tmp_path):
    def write(name, *lines):
        (tmp_path / name).write_text("\n".join(lines) + "\n")
        return tmp_path / name

    return write


@pytest.fixture
def load(api, loadgen):
    return lambda *arguments: loadgen("load", "--cluster", api.url, *arguments)


def writes(api):
    return [request for request in api.requests if request.method != "GET"]


def test_an_empty_cluster_takes_the_files_scale_and_a_rerun_changes_nothing(api, load, write):
    path = write("r.csv", "user,item,rating", "007,a,0.5", "7,a,5", "7,b,3.5")
    for _ in range(2):
        code, out, err = load("--ratings", path, "--wait")
        assert (code, api.settings["scale"]) == (0, [0.5, 5])
        assert "Stored 3 ratings" in out
        assert "0.5 to 5" in err
        assert set(api.rows["ratings"]) == {("007", "a"), ("7", "a"), ("7", "b")}
    assert len(api.seen("PUT /settings")) == 1
    assert api.requests[-1].path == "/status"


def test_a_cluster_with_ratings_keeps_its_scale(api, load, write):
    Client(api.url).rate("u", "i", 3)
    api.requests.clear()
    path = write("r.csv", "user,item,rating", "a,b,9", "a,c,8", "a,d,10")
    assert "line 2" in load("--ratings", path)[2]
    assert (
        "already holds ratings on the scale 1 to 5" in load("--ratings", path, "--scale", 0, 10)[2]
    )
    api.settings["scale"] = [2, 3]
    assert "off the scale 2 to 3" in load("--dataset", "synthetic:50")[2]
    assert not writes(api)


def test_a_cluster_whose_ratings_are_not_counted_yet_keeps_its_scale(api, load):
    api.settings["scale"] = [2, 3]
    catching_up = api.get_status(None) | {"empty": False, "complete": False}
    api.script["GET /status"].append((200, catching_up))
    assert "off the scale 2 to 3" in load("--dataset", "synthetic:50")[2]
    assert not writes(api)


def test_a_fault_in_any_file_stops_everything(api, load, write, tmp_path):
    good = write("r.csv", "user,item,rating", "a,b,3")
    stray = write("s.csv", "user,item,rating", "a,b,3", "a,c,55", "a,d,4")
    for arguments in (["--ratings", stray], ["--ratings", good, "--trust", tmp_path / "no"], []):
        code, out, err = load(*arguments)
        assert (code, out) == (1, "")
        assert err.splitlines()[-1].startswith("loadgen: ")
    assert not writes(api)


def test_links_and_items_load_alone(api, load, write):
    assert load("--trust", write("t.csv", "user,friend", "a,b"))[0] == 0
    assert load("--items", write("i.csv", "item,title,categories", "b,Heat,x|y"))[0] == 0
    assert list(api.rows["links"]) == [("a", "b")]
    assert api.rows["items"]["b",]["categories"] == ["x", "y"]
    assert not api.seen("PUT /settings")


def test_a_named_set_brings_its_links_and_items(api, load):
    assert load("--dataset", "synthetic:50")[0] == 0
    assert all(api.rows.values())


def test_an_evaluation_cluster_is_refused(api, load):
    api.purpose = "evaluation"
    code, _, err = load("--dataset", "synthetic:50")
    assert (code, writes(api)) == (1, [])
    assert "loadgen reset" in err


def test_an_export_restores_exactly(api, loadgen, tmp_path):
    client = Client(api.url)
    client.configure(scale=[-10, 10], neighbours=25)
    users = ["007", "=1+1", 'a "b", <c>', " padded ", "日本"]
    client.add_ratings([(user, "i", 1 + place / 3) for place, user in enumerate(users)])
    client.add_links([("007", "=1+1", 0.1 + 0.2), ("日本", "007", None)])
    client.add_items([("i", "Heat, 1995", ["a|b", "c"]), ("j", None, [])])
    ratings, files = (
        tmp_path / "r.csv",
        ["--trust", tmp_path / "t.csv", "--items", tmp_path / "i.csv"],
    )
    assert loadgen("export", ratings, *files, "--cluster", api.url)[0] == 0
    with MockApi() as fresh:
        assert loadgen("load", "--ratings", ratings, *files, "--cluster", fresh.url)[0] == 0
    assert (fresh.rows, fresh.settings) == (api.rows, api.settings)


def test_a_failed_export_leaves_the_old_file(api, loadgen, write):
    path = write("r.csv", "old")
    first_page = {"rows": [{"user": "u", "item": "i", "rating": 1}], "cursor": "1"}
    api.script["GET /export"] += [(200, first_page), problem(500, "broken")]
    assert loadgen("export", path, "--cluster", api.url)[0] == 1
    assert (
        "a file of their own" in loadgen("export", path, "--trust", path, "--cluster", api.url)[2]
    )
    assert path.read_text() == "old\n"
