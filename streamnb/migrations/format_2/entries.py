"""An entry of format 2 has today's frame with fewer keys. A few names differ, and the fold merged its settings."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamnb.journal import codec, frames
from streamnb.journal.entries import Configure, Entry
from streamnb.journal.hashes import UNKNOWN_USER
from streamnb.migrations.format_2.settle import Settle
from streamnb.migrations.format_2.snapshots import migrated_label, migrated_settings
from streamnb.migrations.incomplete import IncompleteEntry, StoredModel

_TYPES = {"search": "advance_search"}
_KEYS = {"names": "hashes", "stands_for": "sample_weights"}
_WAITING_KEYS = ("time", "id", "label", "by", "user", "model", "place", "until", "hint")
_INHERITED = {"precision", "positive", "false_positive_budget", "max_classes", "clusters", "sample_rate"}


@dataclass(frozen=True, kw_only=True)
class UnmergedConfigure(IncompleteEntry):
    """This entry has each section's `explicit` keys, and under `defaults` the settings that a new model would get."""

    explicit: dict[str, dict[str, Any]]
    defaults: dict[str, dict[str, Any]]
    ledger_entries: int | None

    def completed(self, models: Mapping[str, StoredModel]) -> Entry:
        """Merge the settings as releases 1 and 2 did: explicit keys win over stored ones, and those over defaults."""
        sections = {model.section: model.state for model in models.values()}
        stored = {name: state.classifier.settings.model_dump() for name, state in sections.items()}
        wanted = {name: self.defaults[name] for name in self.explicit}
        for name in wanted.keys() & stored.keys():
            if sections[name].is_taught or not self._asks_for_another_kind(name, stored[name]["kind"]):
                wanted[name] = stored[name] | self.explicit[name]
        for name, settings in wanted.items():
            if name not in stored and (leader := settings.get("shadows")):
                theirs = (stored | wanted).get(models[leader].section if leader in models else leader, {})
                wanted[name] = settings | {
                    key: theirs[key] for key in _INHERITED - self.explicit[name].keys() if key in theirs
                }
        wanted = {name: migrated_settings(settings) for name, settings in wanted.items()}
        changed = {name: settings for name, settings in wanted.items() if settings != stored.get(name)}
        return Configure(time=self.time, models=changed, ledger_entries=self.ledger_entries)

    def _asks_for_another_kind(self, name: str, kind: str) -> bool:
        """In release 2, a key of the textbook kinds changed the default kind of `text` and `records`."""
        keys = self.explicit[name]
        if "kind" in keys:
            return bool(keys["kind"] != kind)
        return kind == "margin" and name in ("text", "records") and bool(keys.keys() & {"alpha", "m", "prior"})


def decode(data: bytes) -> Entry:
    with codec.checked_body(data) as body:
        stored = {_KEYS.get(key, key): value for key, value in frames.unpack(body).items()}
        if (type := stored.pop("type")) == "configure":
            return UnmergedConfigure(**stored)
        if type == "settle":
            return Settle(**stored, mixes_runs=True)
        return codec.from_frame(stored | _additions(type, stored) | {"type": _TYPES.get(type, type)})


def _additions(type: str, stored: dict[str, Any]) -> dict[str, Any]:
    """Return what today's entry of this type has besides."""
    match type:
        case "messages":
            hashes = stored["hashes"].reshape(6, -1)
            users = np.full(len(hashes[0]), UNKNOWN_USER, np.uint64)
            unknown: dict[str, Any] = {"arrivals": None, "label_arrivals": None, "cosenders": [], "opens": []}
            unknown |= {"name_vectors": {}}
            return unknown | {"teachers": (), "unauthenticated": (), "hashes": np.array([*hashes, users, hashes[0]])}
        case "wait":
            return {"label": migrated_label([stored[key] for key in _WAITING_KEYS])}
        case "label_cluster":
            return {"teacher_name": None, "keys": None, "last_labelling": 0}
        case "forget":
            return {"arrival": None}
        case "erase":
            return {"recorded": 0, "keys": np.zeros(0, np.uint64), "names": np.zeros(0, np.uint64)}
    return {}
