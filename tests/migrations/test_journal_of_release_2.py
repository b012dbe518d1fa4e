"""Release 2 itself writes a journal with every kind of command, and today's rules fold it to the same models."""

import json
import os
import subprocess

import pytest

from tests.feeds import by_class, tickets
from tests.support import STREAMNB, digests, newsletter, synthetic, synthetic_mail, unlabelled, write_jsonl

pytestmark = pytest.mark.slow

# With no snapshot, the journal is never trimmed, and is all that the next process has.
SCRIPT = """
import json, sys
from streamnb.cli.main import main
from streamnb.engine.state import State
State.start_snapshot = lambda self: None
for sys.argv[1:] in json.loads(sys.argv[1]):
    try:
        main()
    except SystemExit as exit:
        assert not exit.code, sys.argv
"""


def run_release_2(release_2, commands):
    """Returns the status that the release itself then gives."""
    options = {"cwd": release_2["cwd"], "env": os.environ | release_2["env"], "check": True, "stdout": subprocess.PIPE}
    subprocess.run([STREAMNB[0], "-c", SCRIPT, json.dumps(commands, default=str)], **options)
    return json.loads(subprocess.run([*STREAMNB, "status", "--json"], **options).stdout)


def test_inputs_that_came_sorted_by_class_give_the_counts_that_release_2_had(cli, release_2, tmp_path):
    texts, mails = tickets(900, classes=6), [{"email": raw.decode(), "label": y} for y, raw in synthetic_mail(200)]
    parts = [texts[:300], by_class(texts[300:600])]
    parts += [[each for each in texts[600:] if each["label"] == f"queue {number}"] for number in range(3)]
    parts += [[each for each in mails if each["label"] == label] for label in ("spam", "ham")]
    commands = [["learn", write_jsonl(tmp_path / f"{number}.jsonl", part)] for number, part in enumerate(parts)]
    released = run_release_2(release_2, commands)
    assert digests(cli("status", "--json").json) == digests(released)


def test_the_settings_and_the_models_are_those_that_release_2_has(cli, release_2, tmp_path):
    def config(name, text):
        (tmp_path / name).write_text(text)
        return ["--config", tmp_path / name]

    def feed(name, rows):
        return write_jsonl(tmp_path / f"{name}.jsonl", rows)

    mails = [{"email": raw.decode(), "label": label} for label, raw in synthetic_mail(300)]
    report = {"email": newsletter(1).decode(), "label": "spam", "user": "ann"}
    more = """
        models.text = {precision = 0.9, max_classes = 50}
        models.records.alpha = 2
        models.mail = {personal = true, block = ["@bad.example"]}
        models.own.clusters = 0
    """
    commands = [
        ["run", feed("texts", [*synthetic(300), *unlabelled(synthetic(200, 300))])],
        ["learn", feed("mails", [*mails, report]), *config("more", more)],
        [
            "learn",
            feed("sorted", synthetic(100, 500, "a")),
            "--by",
            "bob",
            *config("shadow", 'models.next.shadows = "text"'),
        ],
        ["learn", feed("own", synthetic(50)), "--model", "own", *config("alpha", "models.own.alpha = 0.2")],
        [
            "learn",
            feed("late", [{"id": "m310", "label": "b"}, {"id": "m3", "label": "b"}, {"id": "m4", "forget": True}]),
        ],
        ["clusters", "--model", "text", "--cluster", "0", "--label", "c"],
        ["rename", "b", "d", "--model", "text"],
        ["undo", "--by", "bob"],
        ["promote", "next"],
    ]
    released = run_release_2(release_2, commands)
    assert not list((tmp_path / "state").glob("snapshot-*"))

    kinds = {name: model["kind"] for name, model in released["models"].items()}
    assert (kinds["records"], kinds["own"], released["models"]["text"]["settings"]["precision"]) == (
        "mixed",
        "multinomial",
        0.9,
    )
    for name in kinds.keys() - {"mail"}:
        for key in ("personal", "allow", "block"):
            del released["models"][name]["settings"][key]
    released["models"]["mail"]["settings"] |= {"authserv_id": None, "allow_unauthenticated": False}
    status = cli("status", "--json").json
    for name, model in released["models"].items():
        model["settings"] |= {"positive": None, "encoder": None, "encoder_checksum": None, "descriptions": {}}
        model["reads"] += ["vector"] if model["kind"] == "margin" else []
        model["unused"] = name == "records"
        del model["sorted_lessons"], model["quality"]
        assert {key: status["models"][name][key] for key in model} == model
    assert status | {"models": None} == released | {"default_filter": "mail", "models": None}
    assert [each["user"] for each in cli("opinions", "--json").lines] == ["ann"]
