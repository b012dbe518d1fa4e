import ast
import subprocess
import sys

from tests.support import ROOT

LAYERS = ["errors", "sections", "features", "models", "journal", "engine", "transports", "evaluation", "cli"]


def imports():
    """Pairs of the importing module and the imported one, each as its parts below the package."""
    for path in (ROOT / "streamnb").glob("*/**/*.py"):
        own = path.relative_to(ROOT / "streamnb").with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("streamnb."):
                yield own, tuple(node.module.split(".")[1:])


def test_a_package_imports_only_those_above_it_and_no_transport_imports_another():
    for own, other in imports():
        assert LAYERS.index(other[0]) <= LAYERS.index(own[0]), own
        assert other[0] != "transports" or own[0] != "transports" or other[1] in (own[1], "waiting"), own


def test_the_library_loads_no_kafka_or_web_code_and_starts_nothing():
    script = (
        "import sys, threading; from streamnb import *;"
        "print({'kafka', 'fastapi', 'uvicorn', 'sqlite3', 'prometheus_client'} & set(sys.modules),"
        "threading.active_count())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set() 1\n"
