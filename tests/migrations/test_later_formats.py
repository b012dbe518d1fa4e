"""What releases 2 and 3 store opens whole. Never write a released format's files again: users have the same."""

import gzip
import json
import pickle
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.migrations.test_format_1 import assert_as_released


@pytest.fixture(params=["format-2", "format-3"])
def stored(request):
    return Path(__file__).parent / request.param


def unpack(stored, folder):
    """Returns what is expected of the state."""
    with tarfile.open(stored / "state.tar.gz") as packed:
        packed.extractall(folder, filter="data")
    return json.loads((stored / "expected.json").read_text())


def test_a_killed_daemons_folder_with_its_history(stored, daemon, tmp_path):
    expected = unpack(stored, tmp_path)
    running = daemon(env={"STREAMNB_HISTORY__DAYS": "36500"})
    assert [each["id"] for each in running.http.get("/v1/history?limit=1000").json()["messages"]] == expected["history"]
    assert_as_released(running, expected)
    assert running.post(expected["late_label"])["outcome"] == "learned"
    assert running.model()["digest"] == expected["after_late_label"]


def test_an_export(stored, cli, daemon, tmp_path):
    expected = unpack(stored, tmp_path / "stored")
    assert cli("import", tmp_path / "stored/export").status == 0
    assert_as_released(daemon(), expected)


def test_pickled_estimators(stored):
    for estimator, x, probabilities in pickle.loads(gzip.decompress((stored / "estimators.pickle.gz").read_bytes())):
        assert estimator.predict_proba_one(x) == pytest.approx(probabilities)


@pytest.mark.parametrize(
    "command", [("learn", "-"), ("run", "--listen", "127.0.0.1:0"), ("run", "--kafka", "127.0.0.1:1")]
)
def test_a_writer_whose_config_is_refused_leaves_the_folder_to_release_2(cli, tmp_path, command):
    unpack(Path(__file__).parent / "format-2", tmp_path)
    ran = cli(*command, config="models.text.personal = false")
    assert (ran.status, "delete or change the key" in ran.err) == (2, True)
    with closing(sqlite3.connect(tmp_path / "state/journal.sqlite")) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (2,)
