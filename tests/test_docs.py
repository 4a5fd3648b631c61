"""The manual's examples run, and its links and tables follow the code."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from loadgen.main import COMMANDS
from node.api.guard import Key
from node.api.routes import ROUTES
from node.cluster.settings import Settings
from node.server.options import NodeConfig
from tests.support.keys import hold, keyed_cluster

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PROGRAMS = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}


@pytest.mark.parametrize("page", ["README.md", "docs/api.md", "docs/client.md"])
def test_examples_run_against_a_cluster(cluster, client, tmp_path, page):
    run_examples(page, cluster, tmp_path)


@pytest.mark.parametrize("page", ["docs/getting-started.md", "docs/client.md"])
def test_an_applications_examples_need_only_the_write_key(monkeypatch, tmp_path, page):
    with keyed_cluster() as cluster:
        hold(monkeypatch, "write")
        run_examples(page, cluster, tmp_path)


def run_examples(page, cluster, tmp_path):
    """They run as written, but for the port."""
    blocks = re.findall(r"```(sh|python)\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    examples = [(language, code) for language, code in blocks if not code.startswith("make ")]
    assert examples
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for language, code in examples:
        code = re.sub(r"(localhost|127\.0\.0\.1):8080", cluster.bootstrap.address, code)
        code = re.sub(r"(?m)^loadgen .*", rf"\g<0> --cluster {cluster.url}", code)
        code = code.replace("Client()", f"Client({cluster.url!r})")
        code = code.replace("curl ", "curl --silent --show-error --fail --noproxy '*' ")
        run = subprocess.run(
            [*PROGRAMS[language], code], cwd=tmp_path, env=environment, capture_output=True
        )
        assert (run.returncode, bool(run.stdout)) == (0, True), (code, run.stderr)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]


def test_every_route_option_setting_and_command_is_documented():
    manual = "".join(page.read_text() for page in PAGES)
    names = [route.path for route in ROUTES if route.key is not Key.NONE]
    names += [f"`--{name.replace('_', '-')}`" for name in NodeConfig.model_fields]
    names += [f"`{name}`" for name in Settings.model_fields]
    names += [f"loadgen {name}" for name in COMMANDS]
    assert [name for name in names if name not in manual] == []
