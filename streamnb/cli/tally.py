"""What a command made of its inputs."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache

from streamnb.cli.session import Answer
from streamnb.engine.labels import canonical
from streamnb.engine.message import Message
from streamnb.errors import Refusal

BLOCK = 20  # lessons of one label in a row, on average, from which an input counts as sorted by class


class Tally:
    def __init__(self) -> None:
        self.outcomes: Counter[str] = Counter()
        self._right = bytearray()  # for each labelled message, whether it was predicted rightly
        self._taught: Counter[tuple[str, str]] = Counter()  # by model and label
        self._runs, self._last_label = 0, ""

    @property
    def total(self) -> int:
        return self.outcomes.total()

    @property
    def has_taught(self) -> bool:
        return any(self.outcomes[outcome] for outcome in ("learned", "corrected", "forgotten"))

    def add(self, messages: Sequence[Message | Refusal], answers: list[Answer]) -> None:
        self.outcomes.update([answer["outcome"] for answer in answers])
        taught = []
        for message, answer in zip(messages, answers, strict=True):
            if isinstance(message, Refusal) or not message.label or "error" in answer:
                continue
            label = _spelled(message.label, "verdict" in answer)
            if "score" in answer:
                self._right.append(_spelled(answer["label"] or "", False) == label)
            if answer["outcome"] in ("learned", "corrected"):
                taught.append((answer["model"], label))
                if label != self._last_label:
                    self._runs, self._last_label = self._runs + 1, label
        self._taught.update(taught)

    def blocks(self) -> dict[str, dict[str, int]]:
        """The lessons by model and label, if they came sorted by class."""
        blocks: defaultdict[str, dict[str, int]] = defaultdict(dict)
        for (model, label), count in self._taught.items() if self._taught.total() >= BLOCK * self._runs else ():
            blocks[model][label] = count
        return dict(blocks)

    def summary(self) -> str:
        counts = [f"{count:,} {outcome.replace('_', ' ')}" for outcome, count in self.outcomes.most_common()]
        return ", ".join(counts) or "no messages"

    def progress(self) -> str | None:
        if (total := len(self._right)) < 50:
            return None
        fifths = (self._right[total * i // 5 : total * (i + 1) // 5] for i in range(5))
        return "right before learning, by fifths of the feed: " + "  ".join(f"{sum(f) / len(f):.1%}" for f in fifths)


@lru_cache(1000)
def _spelled(label: str, in_any_case: bool) -> str:
    return canonical(label).lower() if in_any_case else canonical(label)
