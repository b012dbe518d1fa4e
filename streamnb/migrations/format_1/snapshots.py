"""A snapshot of format 1 has the same frame as today's. It has one ledger for all models, and names in the clear."""

from typing import Any

from streamnb.arrays.types import Dump
from streamnb.journal.hashes import hash_lesson, hash_name
from streamnb.journal.ledger import Ledger, Lesson, Teaching
from streamnb.migrations.format_1.settings import completed

RECEIPT_WIDTH = 2  # a weight and a tick


def translate(state: Dump) -> Dump:
    return {
        "position": state["position"],
        "rules": 1,
        "end_of_release_1": 0,
        "erasures": [],
        "waiting": {"labels": [], "expired": []},
        "ledger_entries": state["ledger_entries"],
        "outcomes": state["outcomes"],
        "models": {name: _model(name, model, state["ledger"]) for name, model in state["models"].items()},
    }


def _model(name: str, model: Dump, ledger: Dump) -> Dump:
    clusters, kind = model["clusters"], model["settings"]["kind"]
    if clusters:
        members = list(map(_member, clusters["members"]))
        clusters |= {"kind": "multinomial" if kind == "filter" else kind, "members": members}
    return {
        "section": name,
        "born": 0,
        "settings": completed(model["settings"]),
        "classes": model["classes"],
        "model": {key: model[key] for key in ("bayes", "calibration") if key in model},
        "clusters": clusters,
        "quality": model["quality"],
        "last_label": model["last_label"],
        "skipped": 0,
        "failure": None,
        "ledger": _ledger(name, ledger),
    }


def _member(member: list[Any]) -> list[Any]:
    position, id, content, time, weight, excerpt = member
    return [position, hash_lesson(id, content), hash_name(id), 0, 0, time, weight, excerpt]


def _ledger(name: str, stored: Dump) -> Dump:
    ledger = Ledger(RECEIPT_WIDTH)
    ledger.floor = stored["floor"]
    lessons = []
    for model, id, content, position, teachings in _oldest_first(stored["lessons"]):
        if model == name:
            taught = [
                Teaching(label, hash_name(by), 0, 0, time, serial, (weight, tick))
                for serial, (label, by, time, weight, tick) in enumerate(teachings)
            ]
            lessons.append(Lesson(hash_lesson(id, content), hash_name(id), 0, 0, position, tuple(taught)))
    ledger.put(*lessons)
    return ledger.dump()


def _oldest_first(lessons: list[Any]) -> list[Any]:
    """They are stored by id, with each id's latest content last, which it must stay."""
    ages, latest = [], dict[str, int]()
    for _, id, _, position, _ in lessons:
        latest[id] = max(position, latest.get(id, 0))
        ages.append(latest[id])
    return [lessons[place] for place in sorted(range(len(lessons)), key=ages.__getitem__)]
