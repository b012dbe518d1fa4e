"""Release 1 didn't store the settings for which it had only one choice."""

from typing import Any

EXTRACTORS = {
    "multinomial": "words/1",
    "bernoulli": "presence/1",
    "filter": "phrases/1",
    "mixed": "records/1",
    "categorical": "categories/1",
}
NO_BUDGET = 2**44


def with_implied(settings: dict[str, Any]) -> dict[str, Any]:
    """Add the extractor of the model's kind, and a `max_counts` that is never reached."""
    return settings | {"extractor": EXTRACTORS[settings["kind"]], "max_counts": NO_BUDGET}
