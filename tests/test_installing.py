import shutil
import subprocess
import sys
import sysconfig

import pytest

from tests.support import ROOT, Daemon, missing, program

pytestmark = pytest.mark.install


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_outside_the_checkout_it_runs_its_main_job(source, tmp_path):
    """The dependencies come from the tests' own environment."""
    uv, project = shutil.which("uv") or missing("needs uv"), tmp_path / "project"
    shutil.copytree(ROOT / "streamnb", project / "streamnb", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, project)

    def run(*command, **options):
        return subprocess.run(command, cwd=project, check=True, capture_output=True, text=True, **options)

    if source == "wheel":
        run(uv, "build", "--wheel", "--out-dir", tmp_path)
        (requirement,) = tmp_path.glob("*.whl")
    else:
        for arguments in (
            ["init"],
            ["add", "."],
            ["-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "-m."],
        ):
            run(program("git", "git"), *arguments)
        requirement = f"git+file://{project}"
    run(uv, "venv", "--python", sys.executable, tmp_path / "venv")
    run(uv, "pip", "install", "--python", tmp_path / "venv", "--no-deps", requirement)
    (packages,) = tmp_path.glob("venv/lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    shutil.rmtree(project / "streamnb")

    ran = run(tmp_path / "venv/bin/streamnb", "run", ROOT / "examples/feed.jsonl")
    assert (len(ran.stdout.splitlines()), "compiling kernels" in ran.stderr) == (3000, True)
    assert (packages / "streamnb/transports/http/console/static/app.js").exists()


def test_with_the_lowest_versions_that_are_allowed_it_runs(tmp_path):
    uv, venv = shutil.which("uv") or missing("needs uv"), tmp_path / "venv"
    subprocess.run([uv, "venv", "--python", sys.executable, venv], check=True)
    subprocess.run([uv, "pip", "install", "--python", venv, "--resolution", "lowest-direct", ROOT], check=True)
    for arguments in (["--help"], ["run", "--help"], ["run", ROOT / "examples/feed.jsonl"]):
        subprocess.run([venv / "bin/streamnb", *arguments], cwd=tmp_path, check=True, stdout=subprocess.DEVNULL)
    running = Daemon(tmp_path / "state", program=[venv / "bin/streamnb"])
    try:
        assert running.ready().post({"text": "where is my parcel?"})["label"] == "delivery"
        assert running.post({"features": {"a": 1e200}})["cause"] == "invalid"
    finally:
        running.kill()
