"""The history's notes say which attributes a taught model has begun to get, so that `status` can report them."""

import time
from collections.abc import Collection, Sequence
from typing import NamedTuple

MOST_NAMED = 20  # for each model
COUNTED_MESSAGES = 1000  # so many, from an attribute's first, show how common it is. So many without it end its report
LESSONS, SECONDS = 1000, 7 * 86400  # it is reported until so many lessons or seconds have passed
CHANCE = 0.001  # that the earlier lessons all lacked an attribute which was as common then


class Sighting(NamedTuple):
    """An attribute first came at this `time`, after so many `lessons`. It was in `hits` of the next `messages`."""

    time: float
    lessons: int
    hits: int = 0
    messages: int = 0
    quiet: int = 0  # how many messages have come since its last

    def is_over(self, lessons: int) -> bool:
        return self.quiet >= COUNTED_MESSAGES or lessons > self.lessons + LESSONS or time.time() > self.time + SECONDS

    @property
    def is_change(self) -> bool:
        """Whether it is too common to have been missed by chance, as an optional attribute is in a young model."""
        return (1 - self.hits / (self.messages + 1)) ** self.lessons < CHANCE


class NewAttributes:
    """This has each model's sightings, by the attribute's name. `has_changed` asks for the notes to be written."""

    def __init__(self, stored: dict[str, dict[str, list[float]]]) -> None:
        self.by_model = {
            model: {name: Sighting(each[0], *map(int, each[1:])) for name, each in own.items()}
            for model, own in stored.items()
        }
        self.has_changed = False

    def is_counting(self, model: str) -> bool:
        return bool(self.by_model.get(model))

    def observe(self, model: str, lessons: int, unknown: Collection[str], records: Sequence[Collection[str]]) -> None:
        """Take a batch's messages, as the names of their attributes. The model hasn't learned the `unknown` ones."""
        before = self.by_model.get(model, {})
        own = {name: each for name, each in before.items() if not each.is_over(lessons)}
        for name in sorted(set(unknown) - own.keys())[: MOST_NAMED - len(own)]:
            own[name] = Sighting(time.time(), lessons)
        for name, each in own.items():
            hits = sum(name in record for record in records)
            own[name] = each = each._replace(quiet=0 if hits else each.quiet + len(records))
            if each.messages < COUNTED_MESSAGES:
                own[name] = each._replace(hits=each.hits + hits, messages=each.messages + len(records))
        if own != before:
            self.by_model, self.has_changed = self.by_model | {model: own}, True

    def warnings(self, model: str, lessons: int) -> list[str]:
        own = self.by_model.get(model, {})
        names = [ascii(name[:80]) for name, each in own.items() if each.is_change and not each.is_over(lessons)]
        advice = "They count once labels come for them; if they are old ones renamed, check [fields]"
        return [f"it has begun to get attributes that it had never seen: {', '.join(names)}. {advice}"] if names else []
