import json

import pytest

from loadgen.main import run


def test_parts_are_added_in_turn_and_end_at_what_compare_measures(tmp_path):
    reports = {}
    for command, *options in (["ablate"], ["compare", "--methods", "blend", "--ranked-users", "1"]):
        path = tmp_path / f"{command}.json"
        source = "--dataset", "synthetic:300", "--protocol", "holdout"
        assert run([command, *source, *options, "--json", str(path)]) == 0
        reports[command] = json.loads(path.read_text())
    errors = {name: row["rmse"] for name, row in reports["ablate"]["parts"].items()}
    assert errors["+ factors"] < errors["biases"] - 0.02
    assert len({errors["+ factors"], errors["+ neighbours, equal trust"], errors["+ trust"]}) == 3
    whole = reports["compare"]["methods"]["blend"]["rmse"]
    assert errors["+ trust + friends"] == pytest.approx(whole, abs=0.001)
