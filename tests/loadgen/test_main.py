import subprocess
import sys

import pytest

from loadgen.main import COMMANDS


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(loadgen, name):
    code, out, _ = loadgen(name, "--help")
    assert code == 0
    assert out.startswith(f"Usage: loadgen {name} ")


def test_the_list_of_commands_imports_none_of_them():
    code = "import sys, loadgen.main as m; m.run([]); print({'numpy', 'polars'} & set(sys.modules))"
    out = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert all(name in out for name in COMMANDS)
    assert out.endswith("set()\n")


@pytest.mark.parametrize("arguments", [["lod"], ["up", "--nodes", "0"], ["export"], ["up", "-x"]])
def test_a_slip_gives_one_line(loadgen, arguments):
    code, out, err = loadgen(*arguments)
    assert (code, out, len(err.splitlines())) == (2, "", 1)
