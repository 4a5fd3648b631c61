import pytest

from tests.support.proxy import overwritten, problem


@pytest.fixture
def write(tmp_path):
    def write(name, *lines):
        (tmp_path / name).write_text("\n".join(lines) + "\n")
        return tmp_path / name

    return write


@pytest.fixture
def load(proxy, client, loadgen):
    return lambda *arguments: loadgen("load", "--cluster", proxy.url, *arguments)


def writes(proxy):
    return [request for request in proxy.requests if request.method != "GET"]


def test_an_empty_cluster_takes_the_files_scale_and_a_rerun_changes_nothing(
    proxy, client, load, write
):
    path = write("r.csv", "user,item,rating", "007,a,0.5", "7,a,5", "7,b,3.5")
    for _ in range(2):
        code, out, err = load("--ratings", path, "--wait")
        assert (code, client.settings()["scale"]) == (0, [0.5, 5])
        assert "Stored 3 ratings" in out
        assert "0.5 to 5" in err
        assert (client.ratings("007"), client.ratings("7")) == ({"a": 0.5}, {"a": 5, "b": 3.5})
        assert client.status().ratings == 3
    assert len(proxy.seen("PUT /settings")) == 1
    assert proxy.requests[-1].reply.body["settled"]


def test_a_cluster_with_ratings_keeps_its_scale(proxy, client, load, write):
    client.rate("u", "i", 3)
    path = write("r.csv", "user,item,rating", "a,b,9", "a,c,8", "a,d,10")
    assert "line 2" in load("--ratings", path)[2]
    assert (
        "already holds ratings on the scale 1 to 5" in load("--ratings", path, "--scale", 0, 10)[2]
    )
    client.configure(scale=[2, 3])
    assert "off the scale 2 to 3" in load("--dataset", "synthetic:50")[2]
    assert not writes(proxy)


def test_a_cluster_whose_ratings_are_not_counted_yet_keeps_its_scale(proxy, client, load):
    client.rate("u", "i", 3)
    client.configure(scale=[2, 3])
    proxy.script["GET /status"] += [overwritten(ratings=0, complete=False)] * 3
    assert "off the scale 2 to 3" in load("--dataset", "synthetic:50")[2]
    assert not writes(proxy)


def test_nothing_is_sent_to_a_cluster_that_cannot_say_what_it_holds(proxy, load, monkeypatch):
    monkeypatch.setattr("loadgen.loader._COUNT_SECONDS", 0.1)
    proxy.always["GET /status"] = overwritten(empty=False, complete=False)
    code, _, err = load("--dataset", "synthetic:50")
    assert code == 1
    assert "nodes are missing or catching up" in err
    assert not writes(proxy)


def test_a_fault_in_any_file_stops_everything(proxy, load, write, tmp_path):
    good = write("r.csv", "user,item,rating", "a,b,3")
    stray = write("s.csv", "user,item,rating", "a,b,3", "a,c,55", "a,d,4")
    for arguments in (["--ratings", stray], ["--ratings", good, "--trust", tmp_path / "no"], []):
        code, out, err = load(*arguments)
        assert (code, out) == (1, "")
        assert err.splitlines()[-1].startswith("loadgen: ")
    assert not writes(proxy)


def test_links_and_items_load_alone(proxy, client, load, write):
    assert load("--trust", write("t.csv", "user,friend", "a,b"))[0] == 0
    assert load("--items", write("i.csv", "item,title,categories", "b,Heat,x|y"))[0] == 0
    assert list(client.links("a")) == ["b"]
    assert client.item("b").categories == ["x", "y"]
    assert not proxy.seen("PUT /settings")


def test_a_named_set_brings_its_links_and_items(client, load):
    assert load("--dataset", "synthetic:50")[0] == 0
    assert all(client.export(kind).height for kind in ("ratings", "links", "items"))


def test_an_evaluation_cluster_is_refused(proxy, client, load):
    client.reset(purpose="evaluation")
    code, _, err = load("--dataset", "synthetic:50")
    assert (code, writes(proxy)) == (1, [])
    assert "loadgen reset" in err


def test_an_export_writes_every_page(proxy, client, loadgen, tmp_path):
    client.rate("u", "i", 1)
    # A cursor of 0 leads back to the start, so a small cluster gives its one page twice.
    proxy.script["GET /export"].append(overwritten(cursor=0))
    assert loadgen("export", tmp_path / "r.csv", "--cluster", proxy.url)[0] == 0
    _, first, second = (tmp_path / "r.csv").read_text().splitlines()
    assert first == second


def test_a_failed_export_leaves_the_old_file(proxy, client, loadgen, write):
    client.rate("u", "i", 1)
    path = write("r.csv", "old")
    proxy.script["GET /export"] += [overwritten(cursor=1), problem(500, "broken")]
    assert loadgen("export", path, "--cluster", proxy.url)[0] == 1
    assert (
        "a file of their own" in loadgen("export", path, "--trust", path, "--cluster", proxy.url)[2]
    )
    assert path.read_text() == "old\n"
