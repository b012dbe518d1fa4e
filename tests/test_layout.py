import ast
import subprocess
import sys

from streamnb.models.registry import KINDS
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


def test_transports_see_neither_the_fold_nor_the_store():
    hidden = {"fold", "state", "served", "engine", "local_journal", "history", "store", "ledger"}
    for own, other in imports():
        assert own[0] != "transports" or (other[0] != "models" and hidden.isdisjoint(other[1:])), own


def test_only_its_own_folder_and_the_registry_name_a_kind_of_model():
    families = {("models", "spam"), ("models", "textbook")}
    for own, other in imports():
        assert own[0] == "models" or other[:2] not in families, own
    for path in (ROOT / "streamnb").rglob("*.py"):
        own = path.relative_to(ROOT / "streamnb").parts
        if own[0] != "models" and own[:2] != ("journal", "v1"):
            names = {node.value for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Constant)}
            assert names.isdisjoint(KINDS), path


def test_the_library_loads_no_kafka_or_web_code_and_starts_nothing():
    script = (
        "import sys, threading; from streamnb import *;"
        "print({'kafka', 'fastapi', 'uvicorn', 'sqlite3', 'prometheus_client'} & set(sys.modules),"
        "threading.active_count())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set() 1\n"
