import io
import os
import subprocess
import sys
import tarfile

import pytest

from tests.support import ROOT

RELEASE_2 = "364b73d"


@pytest.fixture(scope="session")
def release_2(tmp_path_factory):
    """The options with which a process runs release 2, whose source comes from the repository's history."""
    folder = tmp_path_factory.mktemp("release-2")
    archive = subprocess.run(["git", "archive", RELEASE_2, "streamnb"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs a clone that has the commit {RELEASE_2}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as source:
        source.extractall(folder, filter="data")
    script = (
        "import streamnb.engine.served; from streamnb.engine.warmup import warm_up;"  # only that release has `served`
        "warm_up(['margin', 'filter', 'multinomial'])"
    )
    subprocess.run([sys.executable, "-c", script], cwd=folder, env=os.environ | {"PYTHONPATH": str(folder)}, check=True)
    return {"cwd": folder, "env": {"PYTHONPATH": str(folder)}}
