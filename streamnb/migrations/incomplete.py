"""Some old entries say less than today's, so their meaning depends on the models at their position."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Protocol

from streamnb.journal.entries import Entry
from streamnb.journal.ledger import Ledger
from streamnb.models.protocol import Model


class StoredState(Protocol):
    """A migration may read this much of what a model has learned."""

    classifier: Model
    ledger: Ledger

    @property
    def is_taught(self) -> bool: ...


class StoredModel(Protocol):
    """A migration may read this much of one of the fold's models."""

    section: str
    leader: str | None

    @property
    def state(self) -> StoredState: ...


class IncompleteEntry(Entry, ABC):
    """Such an entry can only be put in today's terms just before it is folded."""

    @abstractmethod
    def completed(self, models: Mapping[str, StoredModel]) -> Entry:
        """Return today's entry with the same effect. It takes the same positions."""
