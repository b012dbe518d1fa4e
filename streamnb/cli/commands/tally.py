"""A command counts what became of its messages, for its summary and to notice an input that is sorted by class."""

from collections import Counter
from collections.abc import Sequence
from operator import ne

from streamnb.errors import Refusal
from streamnb.messages.labels import class_key
from streamnb.messages.message import Message
from streamnb.messages.outcomes import Answer

LONG_RUN = 20  # lessons of one label in a row, on average, from which an input counts as sorted by class
_TAUGHT = ("learned", "corrected")


class CommandTally:
    """The tally counts one command's outcomes, its right predictions, and its lessons by label.

    It also counts runs, which are stretches of consecutive lessons with the same label. Few and long runs mean that the
    input is sorted by class.
    """

    def __init__(self) -> None:
        self.outcomes: Counter[str] = Counter()
        self._personal = 0  # how many of them counted for their user alone
        self._right = bytearray()  # for each labelled message, whether it was predicted rightly
        self._taught: Counter[str] = Counter()
        self._runs, self._last_label = 0, ""

    @property
    def total(self) -> int:
        return self.outcomes.total()

    @property
    def has_taught(self) -> bool:
        return any(self.outcomes[outcome] for outcome in ("learned", "corrected", "forgotten"))

    @property
    def is_sorted(self) -> bool:
        """Whether each of several labels came in a single long run. A feed with a rare class has long runs too."""
        return 1 < len(self._taught) == self._runs <= self._taught.total() / LONG_RUN

    def add(self, messages: Sequence[Message | Refusal], answers: list[Answer]) -> None:
        self.outcomes.update([answer["outcome"] for answer in answers])
        self._personal += sum("personal" in answer for answer in answers)
        labelled = [
            (class_key(message.label), answer)
            for message, answer in zip(messages, answers, strict=True)
            if isinstance(message, Message) and message.label and "error" not in answer
        ]
        scored = [(label, answer["label"]) for label, answer in labelled if "score" in answer]
        self._right.extend([label == class_key(said or "") for label, said in scored])
        taught = [label for label, answer in labelled if answer["outcome"] in _TAUGHT]
        self._taught.update(taught)
        labels = [self._last_label, *taught]
        self._runs, self._last_label = self._runs + sum(map(ne, labels, labels[1:])), labels[-1]

    def summary(self) -> str:
        counts = [f"{count:,} {outcome.replace('_', ' ')}" for outcome, count in self.outcomes.most_common()]
        personal = f"; {self._personal:,} of them for their user alone" if self._personal else ""
        return ", ".join(counts) + personal or "no messages"

    def progress(self) -> str | None:
        """Return a line with the accuracy in each fifth of the feed, unless it is too short or sorted by class."""
        if (total := len(self._right)) < 50 or self._runs == 1 or self.is_sorted:
            return None
        fifths = (self._right[total * i // 5 : total * (i + 1) // 5] for i in range(5))
        return "right before learning, by fifths of the feed: " + "  ".join(f"{sum(f) / len(f):.1%}" for f in fifths)
