import pytest

from node.cluster.config import ClusterConfig
from node.storage.folder import Folder
from node.storage.rows import NOTHING, RATING
from node.storage.store import Store
from node.wire.errors import Unavailable
from tests.support.faults import files_holding


def rating(item, stamp):
    return 0, "user", RATING, item, 3.0, stamp, None


@pytest.fixture
async def store(tmp_path):
    folder = Folder.claim(tmp_path)
    store = Store(folder, has_copies=True, pseudonym=str.upper)
    yield store
    await store.close()
    folder.release()


async def test_a_copy_is_dropped_only_if_nothing_has_come_since_it_was_handed_over(store):
    await store.merge([rating("a", 1)], 0)
    await store.mark_whole([0], 0)
    handed_over = (await store.digests([0]))[0]
    await store.merge([rating("b", 2)], 0)
    await store.drop(0, handed_over)
    now = (await store.digests([0]))[0]
    assert (now[0], store.whole) == (2, {0})
    await store.drop(0, now)
    assert (await store.digests([0]), store.whole) == ({0: NOTHING}, set())


@pytest.mark.parametrize("erase", [True, False])
async def test_a_new_epoch_erases_or_sets_aside_all_rows_and_refuses_old_ones(
    store, tmp_path, erase
):
    await store.merge([rating("an-old-item", 1)], 0)
    aside = await store.adopt(ClusterConfig(epoch=1), erase)
    assert files_holding(tmp_path, "an-old-item") == ([] if erase else [aside / "rows.sqlite"])
    with pytest.raises(Unavailable, match="being reset"):
        await store.merge([rating("b", 2)], 0)
    assert await store.digests([0]) == {0: NOTHING}


async def test_damage_met_while_running_voids_all_that_was_fetched_before_it(store, tmp_path):
    await store.merge([rating(f"{number}", number) for number in range(1000)], 0)
    await store.mark_whole([0], 0)
    await store.scrub()
    await store.run(lambda db: db._db.execute("PRAGMA shrink_memory"))
    with (tmp_path / "rows.sqlite").open("r+b") as file:
        file.seek(4096)
        file.write(b"\xa5" * (tmp_path / "rows.sqlite").stat().st_size)
    with pytest.raises(Unavailable, match="malformed"):
        await store.digests([0])
    await store.mark_whole([1], 0)
    assert (await store.digests([0]), store.whole) == ({0: NOTHING}, set())
    assert len(list(tmp_path.glob("damaged-*/rows.sqlite"))) == 1


async def test_lists_hold_the_living_rows_of_each_owner_whatever_their_text(store):
    values = {'"\\\n': 1 / 3, "[1]": -1e6, "007": 1e-20, "日本 🎬": 4.0}
    rows = [
        (0, "u", RATING, key, value, 1, None) for key, value in (values | {"gone": None}).items()
    ]
    await store.merge([*rows, (0, "nobody", RATING, "gone", None, 1, None)], 0)
    lists = await store.run(lambda db: db.lists({0: None}, RATING))
    assert list(lists) == ["u"]
    assert dict(zip(*lists["u"], strict=True)) == pytest.approx(values, rel=1e-14, abs=0)
