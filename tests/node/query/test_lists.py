import numpy as np

from node.query import lists


def test_the_least_recently_used_list_is_evicted(monkeypatch):
    monkeypatch.setattr(lists, "KEPT_BYTES", 350_000)
    kept, items = lists.KeptLists(), np.arange(12_500)
    for user in (1, 2, 3):
        kept[user] = lists.Candidates(items[:0], np.zeros(0), items)
    kept[4] = kept.get(1)
    assert set(kept) == {1, 3, 4}
