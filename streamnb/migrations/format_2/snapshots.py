"""A snapshot of format 2 has each model in one flat object, and remembers where release 1's entries ended."""

from typing import Any

import numpy as np

from streamnb.arrays.types import Dump
from streamnb.journal.hashes import UNKNOWN_SENDER, UNKNOWN_USER
from streamnb.messages.arrival import arrival_at
from streamnb.models.clusters.clusterer import Member
from streamnb.models.rehearsal import LessonOrder

_STATE_KEYS = ("settings", "born", "classes", "clusters", "ledger", "sampled", "last_label")
_NO_REHEARSALS = dict.fromkeys(("position", "serial", "teacher", "action", "time", "receipt"), np.zeros(0))
_NO_USERS = {"allowances": {"charges": []}, "sent": {"records": np.zeros(0)}, "unauthenticated": 0}
_NO_COMPARISON = {"against": "", "labelled": [], "sampled": []}
_CLASS_SHARE = 0.2
_MAIL_KEYS = ("personal", "allow", "block")


def translate(state: Dump) -> Dump:
    """Return the same snapshot in format 3."""
    end_of_release_1 = state["position"] if state["rules"] == 1 else state["end_of_release_1"]
    return {key: state[key] for key in ("position", "ledger_entries", "outcomes")} | {
        "erasures": _erasures(state),
        "waiting": {
            "labels": [[position, migrated_label(values)] for position, *values in state["waiting"]["labels"]],
            "expired": state["waiting"]["expired"],
            **{key: [] for key in ("targets", "taught", "deadlines", "renames")},
        },
        "forgets": {"entries": []},
        "read_times": {"spans": []},
        "teacher_names": {
            "names": [report[0] for each in state["models"].values() for report, *_ in each["opinions"]["all"]]
        },
        "has_migrated": True,
        "adopted_at": None,
        "models": {name: _model(name, model, end_of_release_1) for name, model in state["models"].items()},
    }


def migrated_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Drop the mail settings of a model that isn't a filter. It stored them, but could have only their defaults.

    Its default `positive` was stored as "spam". Today that would ask for flags. `personal` was off by default, and is
    on now unless the config turns it off.
    """
    settings = settings | ({"positive": None} if settings.get("positive") == "spam" else {})
    settings = settings | {"personal": True}
    return {key: value for key, value in settings.items() if settings["kind"] == "filter" or key not in _MAIL_KEYS}


def migrated_label(values: list[Any]) -> list[Any]:
    """Complete a waiting label. All of them came from Kafka, and their time stands for their arrival."""
    time, *_ = values
    return [*values, arrival_at(time), 0, True]


def migrated_excerpt(excerpt: Any, kind: str) -> Any:
    """Release 1 kept a record's excerpt as a plain dict, which now means counts."""
    return [excerpt, None] if isinstance(excerpt, dict) and kind in ("mixed", "categorical") else excerpt


def _erasures(state: Dump) -> Dump:
    """Format 2 doesn't say when an erasure was, so it gets the time of the last label."""
    time = max((model["last_label"] or 0.0 for model in state["models"].values()), default=0.0)
    latest = [[position, time, *hashes] for position, *hashes in state["erasures"]]
    return {"latest": latest, "messages": np.zeros(0, np.uint64), "times": np.zeros(0)}


def _model(name: str, model: Dump, end_of_release_1: int) -> Dump:
    """Release 1 recorded no senders, so its lessons and sampled messages are marked as being of an unknown one."""
    model["settings"], columns = migrated_settings(model["settings"]), model["ledger"]["columns"]
    is_unnamed = (columns["position"] < end_of_release_1) & (columns["alias"] == 0) & (columns["sender"] == 0)
    columns["sender"][is_unnamed] = UNKNOWN_SENDER
    model["ledger"]["cosenders"], columns["text"] = [], columns["key"]
    columns["arrival"] = np.array([columns["time"] * 1000, 0 * columns["position"], columns["position"]], np.int64).T
    columns["arrived"], columns["is_against"] = columns["arrival"], np.zeros(len(columns["key"]), np.bool_)
    if clusters := model["clusters"]:
        clusters["members"] = [
            each._replace(sender=UNKNOWN_SENDER, excerpt=migrated_excerpt(each.excerpt, model["settings"]["kind"]))
            if each.position < end_of_release_1
            else each
            for each in (Member(*member)._replace(user=UNKNOWN_USER, text=member[1]) for member in clusters["members"])
        ]
    return {key: model[key] for key in ("section", "skipped", "failure")} | {
        "seeding": None,
        "may_swap_back": model["section"] != name,
        "comparison": _NO_COMPARISON,
        "users": _NO_USERS | {"opinions": model["opinions"]},
        "state": {key: model[key] for key in _STATE_KEYS}
        | {"classifier": model["model"], "order": LessonOrder().dump(), "rehearsals": _NO_REHEARSALS, "retired": []},
        "figures": _figures(model),
    }


def _figures(model: Dump) -> Dump:
    """Format 2 counted the bands of confidence for all classes together. Each class starts with a share of those."""
    bands, labels = model["assurance"]["bands"], list(model["classes"])
    bands = np.column_stack([bands, bands.any(axis=1) * model["quality"]["count"]])  # how many each row has seen
    return {
        "rows": [[label, row] for row, label in enumerate(labels)],
        "quality": model["quality"],
        "reliability": {"overall": bands, "by_class": np.zeros((len(labels), 0))},
        "sure_threshold": {"overall": bands, "by_class": np.tile(_CLASS_SHARE * bands, (len(labels), 1, 1))},
    }
