"""Generated requests, valid and not, against the document that the server gives out."""

import subprocess
import sys
from pathlib import Path

from loadgen.local import LocalCluster
from tests.support.cluster import call


def test_schemathesis_finds_no_fault(tmp_path):
    config = Path(__file__).parents[3] / "schemathesis.toml"
    with LocalCluster(1) as cluster:
        cluster.wait_ready()
        command = [sys.executable, "-m", "schemathesis.cli", "--config-file", config, "run"]
        run = subprocess.run(
            [*command, f"{cluster.url}/openapi.json"], cwd=tmp_path, capture_output=True, text=True
        )
        assert run.returncode == 0, run.stdout + run.stderr
        assert call(cluster.url, "GET", "/health/ready").status == 200
        for server in (cluster.bootstrap, *cluster.nodes):
            assert '"level":"error"' not in server.log.read_text()
