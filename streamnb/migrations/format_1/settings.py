"""The settings that release 1 didn't store, because it had only one choice."""

from typing import Any

EXTRACTORS = {
    "multinomial": "words/1",
    "bernoulli": "presence/1",
    "filter": "phrases/1",
    "mixed": "records/1",
    "categorical": "categories/1",
}
NO_BUDGET = 2**44


def completed(settings: dict[str, Any]) -> dict[str, Any]:
    return settings | {"extractor": EXTRACTORS[settings["kind"]], "max_counts": NO_BUDGET}
