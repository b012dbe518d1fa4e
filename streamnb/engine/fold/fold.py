"""The fold's state is what the journal's entries have made so far. `apply.py` adds the next entry to it."""

from collections import Counter

import numpy as np

from streamnb.arrays.types import Dump, Ints
from streamnb.engine.fold.erasures import Erasures
from streamnb.engine.fold.named_model import NamedModel
from streamnb.engine.fold.read_times import ReadTimes
from streamnb.engine.fold.recent_forgets import RecentForgets
from streamnb.engine.fold.shadows import assign_roles
from streamnb.engine.fold.users.teacher_names import TeacherNames
from streamnb.errors import Refusal
from streamnb.journal.entries import FeaturesAt
from streamnb.journal.waiting import WaitingLabels
from streamnb.ownership import Owned

LEDGER_ENTRIES = 100_000


class Fold(Owned):
    """The fold holds the models and the open labels, as they are when the journal is folded up to `position`.

    Code on the owner's thread may read it at any time. Each model is always whole, although a long entry may have
    reached only some of the models yet.
    """

    def __init__(self, features_at: FeaturesAt) -> None:
        super().__init__()
        self.features_at = features_at
        self.position = 0
        self.models: dict[str, NamedModel] = {}
        self.ledger_entries = LEDGER_ENTRIES  # how many lessons each ledger holds
        self.waiting = WaitingLabels()
        self.forgets = RecentForgets()
        self.erasures = Erasures()
        self.read_times = ReadTimes()
        self.teacher_names = TeacherNames()
        self.outcomes: Counter[str] = Counter()
        self.has_migrated = False  # whether anything of an earlier format has gone into it
        self.adopted_at: int | None = None  # the position of the first AdoptSnapshot entry

    def model(self, name: str | None) -> NamedModel:
        """Return the model with this name, or refuse the name."""
        if name not in self.models:
            raise Refusal("unknown_model", f"no model is named {name!r}; there are {', '.join(self.models)}")
        return self.models[name]

    def with_shadows(self, name: str | None) -> list[NamedModel]:
        """Return the model with this name and its shadows, or without a name all models. Failed ones are left out."""
        named = (model for model in self.models.values() if name in (None, model.name, model.leader))
        return [model for model in named if not model.failure]

    def needed_positions(self) -> Ints:
        """Return the sorted positions whose features may be read again."""
        positions = np.sort(np.concatenate([[-1], *(model.state.needed_positions() for model in self.models.values())]))
        return np.asarray(positions[1:][np.diff(positions) > 0])  # np.unique takes ten times as long

    def has_lessons_before(self, position: int) -> bool:
        """Say whether a ledger may still refer to features before this position."""
        return any(model.state.ledger.floor < position for model in self.models.values())

    def use_models(self, models: dict[str, NamedModel]) -> None:
        """Take over these models, under these names."""
        self.check_owner()
        for model in models.values():
            model.state.claim()
        assign_roles(models)
        self.models = models

    def claim(self) -> None:
        super().claim()
        for part in self._parts.values():
            part.claim()
        self.use_models(self.models)

    def dump(self) -> Dump:
        return {
            "position": self.position,
            "ledger_entries": self.ledger_entries,
            "outcomes": dict(self.outcomes),
            **{name: part.dump() for name, part in self._parts.items()},
            "has_migrated": self.has_migrated,
            "adopted_at": self.adopted_at,
            "models": {name: model.dump() for name, model in self.models.items()},
        }

    def load(self, dump: Dump) -> None:
        self.position, self.ledger_entries = dump["position"], dump["ledger_entries"]
        self.has_migrated, self.adopted_at = dump["has_migrated"], dump["adopted_at"]
        self.outcomes.update(dump["outcomes"])
        for name, part in self._parts.items():
            part.load(dump[name])
        stored = dump["models"]  # each is dropped once it is loaded, so that memory doesn't hold all twice
        self.use_models({name: NamedModel.from_dump(stored.pop(name)) for name in list(stored)})

    @property
    def _parts(self) -> dict[str, WaitingLabels | RecentForgets | Erasures | ReadTimes | TeacherNames]:
        return {
            "waiting": self.waiting,
            "forgets": self.forgets,
            "erasures": self.erasures,
            "read_times": self.read_times,
            "teacher_names": self.teacher_names,
        }
