"""From a message's content to what one model makes of it."""

import logging
from itertools import islice
from typing import Any, NamedTuple

from pydantic_core import to_json
from xxhash import xxh3_64_hexdigest

from streamnb.engine.model import FilterModel, Model
from streamnb.errors import Refusal
from streamnb.features.sparse import Features
from streamnb.features.v1.mail import read_mail
from streamnb.features.v1.records import record_features

log = logging.getLogger(__name__)

DEFAULT_MODELS = {"email": "mail", "text": "text", "counts": "text", "features": "records"}
MOST_FEATURES = 50_000  # a lesson has to fit one Kafka record
EXCERPT_CHARACTERS, EXCERPT_ITEMS = 600, 100


class Content(NamedTuple):
    """`source` is the content in the form that the model reads."""

    hash: str
    source: Any
    features: Features

    def excerpt(self) -> Any:
        """The little that the sample keeps, to describe clusters in words."""
        if isinstance(self.source, dict):
            short = ((name, value) for name, value in self.source.items() if len(name) + len(str(value)) < 200)
            return dict(islice(short, EXCERPT_ITEMS))
        text = self.source if isinstance(self.source, str) else self.source.text
        return text[:EXCERPT_CHARACTERS]


def read_content(model: Model, kind: str, source: Any) -> Content:
    if model.takes_records != (kind == "features"):
        raise Refusal("invalid", f"a {model.settings.kind} model can't read {kind}")
    if kind == "email":
        mail = read_mail(source)
        source, hash = mail if isinstance(model, FilterModel) else mail.text, mail.identity
    elif kind == "text":
        hash = xxh3_64_hexdigest(source.encode(errors="replace"))
    else:
        _check_size(len(source) * model.bayes.events.width)
        if kind == "features":
            source = _by_lower_case(source)
        hash = xxh3_64_hexdigest(to_json(sorted(source.items())))
    try:
        features = model.bayes.events.features(source)
    except ValueError as error:
        raise Refusal("invalid", str(error)[:200]) from None
    _check_size(len(features.keys))
    if model.settings.kind == "mixed":
        _warn_if_retyped(model, source, features)
    return Content(hash, source, features)


def _check_size(features: int) -> None:
    if features > MOST_FEATURES:
        raise Refusal(
            "too_large", f"more than the limit of {MOST_FEATURES:,} distinct words, or half as many attributes"
        )


def _warn_if_retyped(model: Model, record: dict[str, Any], features: Features) -> None:
    """A number and a category of one name are two attributes, and a table's types are guessed file by file."""
    table = model.bayes.events.table
    if len(model.retyped) > 100 or table.find(features.keys[::2]).min(initial=0) >= 0:
        return
    for name in record.keys() - model.retyped:
        known = [table.find(record_features({name: value}).keys)[0] >= 0 for value in (0.0, "")]
        is_category = isinstance(record[name], str | bool)
        if known == [is_category, not is_category]:
            model.retyped.add(name)
            now, before = ("category", "number") if is_category else ("number", "category")
            log.warning(
                "%a is a %s here, but was learned as a %s; for tables, [columns] sets it", name[:80], now, before
            )


def _by_lower_case(record: dict[str, Any]) -> dict[str, Any]:
    lowered = {name.lower(): value for name, value in record.items()}
    if len(lowered) < len(record):
        raise Refusal("invalid", "two attributes have names that differ only in letter case")
    return lowered
