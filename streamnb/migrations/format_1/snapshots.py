"""A snapshot of format 1 has one ledger for all models, and ids and teachers in the clear."""

from typing import Any

import numpy as np

from streamnb.arrays.types import Dump
from streamnb.journal.hashes import hash_lesson, hash_name
from streamnb.journal.ledger import Ledger, Lesson, Teaching
from streamnb.messages.arrival import Arrival
from streamnb.migrations.format_1.settings import with_implied

RECEIPT_WIDTH = 2  # a weight and a tick
CLUSTER_ALPHAS = {"multinomial": 0.2, "bernoulli": 0.1, "mixed": 1.0, "categorical": 1.0}
SURE_BANDS = (3, 84)


def translate(state: Dump) -> Dump:
    """Return the same snapshot in format 2."""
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
        clusters |= {"arrived": [], "arrivals": 0, "labellings": []}
        clusters["mixture"] |= {"generation": 0, "alpha": CLUSTER_ALPHAS[clusters["kind"]], "covariant": None}
    if calibration := model.get("calibration"):
        calibration["windows"] = np.pad(calibration["windows"], ((0, 0), (0, 1), (0, 0)))  # a row for the worst window
        calibration["worst_cutoff"] = 1.0
    return {
        "section": name,
        "born": 0,
        "settings": with_implied(model["settings"]),
        "classes": model["classes"],
        "model": {key: model[key] for key in ("bayes", "calibration") if key in model},
        "clusters": clusters,
        "quality": model["quality"],
        "last_label": model["last_label"],
        "assurance": {"bands": np.zeros(SURE_BANDS)},
        "opinions": {"all": []},
        "sampled": 0,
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
            key, arrival = hash_lesson(id, content), Arrival(0, 0, position)
            lessons.append(Lesson(key, hash_name(id), 0, 0, position, key, arrival, (), tuple(taught)))
    ledger.put(*lessons)
    return ledger.dump()


def _oldest_first(lessons: list[Any]) -> list[Any]:
    """Order the lessons by age. They are stored by id, with each id's latest content last, where it must stay."""
    ages, latest = [], dict[str, int]()
    for _, id, _, position, _ in lessons:
        latest[id] = max(position, latest.get(id, 0))
        ages.append(latest[id])
    return [lessons[place] for place in sorted(range(len(lessons)), key=ages.__getitem__)]
