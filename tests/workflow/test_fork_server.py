import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the server runs only on Linux")

# As Snakemake does: start a server, and then jobs. This one's order is missing, and then there.
PARENT = """
import json, os, pathlib, subprocess, sys
from oodrepro.workflow.jobs import fork_server

fork_server.start(1)
job = [sys.executable, "-X", "importtime", "-m", "oodrepro.workflow.jobs"]
job += ["prepare", "--root=.", "--data=.", "--output=work/x", "--log=logs/job.log"]
for _ in range(2):
    print(subprocess.run(job, env=os.environ | fork_server.thread_pools(1)).returncode)
    pathlib.Path("work/orders").mkdir(parents=True, exist_ok=True)
    order = dict(name="digits", split="test", data_dir=".", offline=True, needs_captions=False)
    pathlib.Path("work/orders/x.json").write_text(json.dumps(order))
"""


def test_a_served_job_gives_its_messages_and_status_and_imports_nothing_itself(tmp_path):
    run = subprocess.run(
        [sys.executable, "-c", PARENT], cwd=tmp_path, capture_output=True, text=True, timeout=120
    )
    assert run.stdout.split() == ["1", "0"]
    assert "Error: work/orders/x.json: No such file" in run.stderr
    assert "fork_server" in run.stderr
    assert "numpy" not in run.stderr
    assert (tmp_path / "work/images/digits/test.npz").exists()
