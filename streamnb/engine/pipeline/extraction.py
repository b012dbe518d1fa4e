"""A message's content is read here, and its features are extracted within the limits."""

import logging
from collections.abc import Sequence
from typing import Any

from pydantic_core import to_json
from xxhash import xxh3_64_hexdigest

from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Vectors
from streamnb.engine.fold.named_model import NamedModel
from streamnb.errors import Refusal
from streamnb.features.extractors import Extractor
from streamnb.journal.entries import FeaturesByExtractor
from streamnb.messages.contents import Content, StoredContent, from_stored
from streamnb.messages.message import Message
from streamnb.messages.record import TEXT_WITH_FEATURES, Record
from streamnb.reading.mail.parsed import ParsedMail
from streamnb.reading.text.parts import without_field_ends

log = logging.getLogger(__name__)

MOST_FEATURES = 50_000  # a lesson has to fit one Kafka record
_ADVICE: dict[str | None, str] = {TEXT_WITH_FEATURES: ": use a margin model, or choose one of the two with [fields]"}


def read_content(model: NamedModel, message: Message) -> tuple[Content, str]:
    """Return the content as extractors take it, and a checksum that is the same for every copy of it."""
    kind, content = message.kind, message.content
    if kind not in model.extractor.reads:
        raise Refusal("invalid", f"a {model.settings.kind} model can't read {kind}{_ADVICE.get(kind, '')}")
    if kind in ("text", "vector"):
        return content, xxh3_64_hexdigest(_encoded(content))
    if kind == "email":
        mail = message.parsed_mail or ParsedMail(content)
        return mail, mail.identity
    if kind == "counts":
        if len(content) > MOST_FEATURES:
            raise _too_many()
        return content, xxh3_64_hexdigest(to_json(sorted(content.items())))
    values, text = content if kind == TEXT_WITH_FEATURES else (content, None)
    if 2 * sum(len(each) if type(each) is list else 1 for each in values.values()) > MOST_FEATURES:
        raise _too_many()
    fields = Record(_by_lower_case(values), text)
    return fields, xxh3_64_hexdigest(to_json(sorted(fields.values.items())) + _encoded(text or ""))


def with_vector(checksum: str, vector: Vectors | None) -> str:
    """Return the checksum of a content together with the vector that came with it."""
    return checksum if vector is None else xxh3_64_hexdigest(checksum.encode() + vector.tobytes())


def text_checksum(content: Content, checksum: str, vector: Vectors | None) -> str:
    """Return the checksum that a text has with any record or vector. Other content has its own, less its vector."""
    if isinstance(content, Record) and content.text and not content.text.isspace():
        return xxh3_64_hexdigest(_encoded(content.text))
    return checksum if content else with_vector(checksum, vector)


def extract(extractor: Extractor, contents: Sequence[Content]) -> tuple[Features, dict[int, Refusal]]:
    """Return the features, and by row, why any message is refused. Such a message is left without features."""
    refusal = _too_many()
    try:
        x = extractor.extract(contents)
        if x.lengths.max() <= MOST_FEATURES:
            return x, {}
    except ValueError as error:
        refusal = Refusal("invalid", str(error)[:200])
    if len(contents) == 1:
        return Features.empty(), {0: refusal}
    alone = [extract(extractor, [content]) for content in contents]
    return Features.stack([x for x, _ in alone]), {row: why[0] for row, (_, why) in enumerate(alone) if why}


def extract_for_shadow(shadow: NamedModel, contents: Sequence[Content]) -> FeaturesByExtractor:
    """Extract a shadow's features. Whatever goes wrong costs the shadow these messages, and its leader nothing."""
    try:
        return {shadow.settings.extractor: extract(shadow.extractor, contents)[0]}
    except Exception:
        log.exception("the shadow %s failed to read %d messages", shadow.name, len(contents))
        return {}


def readable_content(stored: StoredContent, extractor: Extractor) -> Content | None:
    """Return a content from the history as this extractor can read it, or None if it can't.

    The history has a mail only in the forms that were counted. An extractor that needs another gets the mail's text.
    """
    if isinstance(content := from_stored(stored), ParsedMail):
        text, kind = content.text, "email"
        content = content if "email" not in extractor.reads or extractor.read_ahead(content).text.strip() else text
    elif isinstance(content, Record):
        kind = "features" if content.text is None else TEXT_WITH_FEATURES
    else:
        kind = "counts" if isinstance(content, dict) else "text" if content else "vector"
    return content if kind in extractor.reads else None


def completed_features(
    features: FeaturesByExtractor, stored: StoredContent | None, models: Sequence[NamedModel]
) -> FeaturesByExtractor:
    """Add to a message of the history the features of those models that were made after it had been scored."""
    if stored is None:
        return features
    for model in models:
        if (
            model.settings.extractor not in features
            and (content := readable_content(stored, model.extractor)) is not None
        ):
            x, refusals = extract(model.extractor, [content])
            features = features if refusals else features | {model.settings.extractor: x}
    return features


def _encoded(text: str) -> bytes:
    return without_field_ends(text).encode(errors="replace")


def _too_many() -> Refusal:
    return Refusal("too_large", f"more than the limit of {MOST_FEATURES:,} distinct words, or half as many attributes")


def _by_lower_case(record: dict[str, Any]) -> dict[str, Any]:
    lowered = {name.lower(): value for name, value in record.items()}
    if len(lowered) < len(record):
        raise Refusal("invalid", "two attributes have names that differ only in letter case")
    return lowered
