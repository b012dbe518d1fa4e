"""A command counts what became of its messages, for its summary and to notice an input that is sorted by class."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache
from operator import itemgetter, ne

from streamnb.errors import Refusal
from streamnb.messages.labels import canonical
from streamnb.messages.message import Message
from streamnb.messages.outcomes import Answer

BLOCK = 20  # lessons of one label in a row, on average, from which an input counts as sorted by class
_TAUGHT = ("learned", "corrected")


class CommandTally:
    """The tally counts one command's outcomes, its right predictions, and its lessons by model and label.

    It also counts runs, which are stretches of consecutive lessons with the same label. Few and long runs mean that the
    input is sorted by class.
    """

    def __init__(self) -> None:
        self.outcomes: Counter[str] = Counter()
        self._right = bytearray()  # for each labelled message, whether it was predicted rightly
        self._taught: Counter[tuple[str, str]] = Counter()  # by model and label
        self._runs, self._last_label = 0, ""
        self._is_mail = False

    @property
    def total(self) -> int:
        return self.outcomes.total()

    @property
    def has_taught(self) -> bool:
        return any(self.outcomes[outcome] for outcome in ("learned", "corrected", "forgotten"))

    def add(self, messages: Sequence[Message | Refusal], answers: list[Answer]) -> None:
        self.outcomes.update([answer["outcome"] for answer in answers])
        labelled = [
            (_canonical_label(message.label, "verdict" in answer), answer)
            for message, answer in zip(messages, answers, strict=True)
            if isinstance(message, Message) and message.label and "error" not in answer
        ]
        scored = [(label, answer["label"]) for label, answer in labelled if "score" in answer]
        self._right.extend([label == said or label == _canonical_label(said or "", False) for label, said in scored])
        taught = [(answer["model"], label) for label, answer in labelled if answer["outcome"] in _TAUGHT]
        self._taught.update(taught)
        labels = [self._last_label, *map(itemgetter(1), taught)]
        self._runs, self._last_label = self._runs + sum(map(ne, labels, labels[1:])), labels[-1]
        self._is_mail = self._is_mail or any("verdict" in answer for answer in answers[:1])

    def taught(self, model: str) -> Counter[str]:
        """Count the lessons that this command has taught the model, by label."""
        return Counter({label: count for (name, label), count in self._taught.items() if name == model})

    def would_be_sorted(self, coming: list[str]) -> bool:
        """Return whether the runs would be `BLOCK` lessons long on average, once the coming labels are added."""
        runs = self._runs + sum(map(ne, [self._last_label, *coming], coming))
        return self._taught.total() + len(coming) >= BLOCK * runs

    def blocks(self, command: str) -> dict[str, dict[str, int]]:
        """Count the lessons by model and label if they came sorted by class, and otherwise return nothing.

        Long runs alone don't show that: a feed, or a rare class, has them too, and there the order means something. So
        each label must form a single run. Only the order of mail for `learn` never means anything, so for that, long
        runs are enough.
        """
        fewest_runs = len({label for _, label in self._taught})
        is_sorted = self._runs == fewest_runs and (command == "learn" or fewest_runs > 1)
        blocks: defaultdict[str, dict[str, int]] = defaultdict(dict)
        if self._taught.total() >= BLOCK * self._runs and (is_sorted or (command == "learn" and self._is_mail)):
            for (model, label), count in self._taught.items():
                blocks[model][label] = count
        return dict(blocks)

    def summary(self) -> str:
        counts = [f"{count:,} {outcome.replace('_', ' ')}" for outcome, count in self.outcomes.most_common()]
        return ", ".join(counts) or "no messages"

    def progress(self) -> str | None:
        """Return a line with the accuracy in each fifth of the feed, unless it is too short or sorted by class."""
        if (total := len(self._right)) < 50 or self._runs == 1 or self.blocks("run"):
            return None
        fifths = (self._right[total * i // 5 : total * (i + 1) // 5] for i in range(5))
        return "right before learning, by fifths of the feed: " + "  ".join(f"{sum(f) / len(f):.1%}" for f in fifths)


@lru_cache(1000)
def _canonical_label(label: str, in_any_case: bool) -> str:
    return canonical(label).lower() if in_any_case else canonical(label)
