"""What release 2 stored opens whole. Never write the files of format-2 again: they stand for what users have."""

import gzip
import json
import pickle
import tarfile
from pathlib import Path

import pytest

from tests.migrations.test_format_1 import assert_as_released

STORED = Path(__file__).parent / "format-2"
EXPECTED = json.loads((STORED / "expected.json").read_text())


def unpack(folder):
    with tarfile.open(STORED / "state.tar.gz") as packed:
        packed.extractall(folder, filter="data")


def test_a_killed_daemons_folder_with_its_history(daemon, tmp_path):
    unpack(tmp_path)
    running = daemon(env={"STREAMNB_HISTORY__DAYS": "36500"})
    assert [each["id"] for each in running.http.get("/v1/history?limit=1000").json()["messages"]] == EXPECTED["history"]
    assert_as_released(running, EXPECTED)
    assert running.post(EXPECTED["late_label"])["outcome"] == "learned"
    assert running.model()["digest"] == EXPECTED["after_late_label"]


def test_an_export(cli, daemon, tmp_path):
    unpack(tmp_path / "stored")
    assert cli("import", tmp_path / "stored/export").status == 0
    assert_as_released(daemon(), EXPECTED)


def test_pickled_estimators():
    for estimator, x, probabilities in pickle.loads(gzip.decompress((STORED / "estimators.pickle.gz").read_bytes())):
        assert estimator.predict_proba_one(x) == pytest.approx(probabilities)
