"""A batch's messages get their vectors here: their own, or else those of their models' encoders."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import numpy as np

from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Floats, Vectors
from streamnb.engine.fold.named_model import NamedModel
from streamnb.engine.fold.shadows import Models
from streamnb.errors import Failure, Refusal
from streamnb.features.encoders.encoder import Encoder, encoded_text, load_encoder, loaded_encoder
from streamnb.journal.entries import FORGET, FeaturesByExtractor, LabelNumbers, NameVectors, vectors_name
from streamnb.messages.changes import is_unavailable
from streamnb.messages.contents import Content
from streamnb.messages.message import Message
from streamnb.messages.outcomes import wrong_length
from streamnb.messages.values.vectors import as_vector, is_meant_as_vector

log = logging.getLogger(__name__)
T = TypeVar("T")

MOST_NAMES = 200  # in one entry, which has to fit a Kafka record. The others come with their classes' next lessons


class VectorFinder:
    """A finder serves one batch. It waits for the encoders on other threads, so the event loop goes on meanwhile.

    Unless it `encodes`, it finds only the vectors that the messages bring.
    """

    def __init__(self, encodes: bool) -> None:
        self._encodes = encodes
        self._lengths: dict[str, int] = {}  # by model, where this batch has its first vector

    def own_vector(self, model: NamedModel, message: Message) -> Vectors | None:
        """Return the vector that a message brings, if its model takes vectors. Refuse one that doesn't fit."""
        if "vector" not in model.extractor.reads or is_unavailable(message.vector):
            return None
        length = model.state.vector_length or self._lengths.get(model.name)
        if not length and not is_meant_as_vector(message.vector):
            return None
        vector = as_vector(message.vector)
        if length and len(vector) != length:
            refusal = wrong_length(len(vector), length)
            if model.settings.encoder or model.state.classifier.figures().get("vector_lessons", 0) > 1:
                raise refusal
            raise Refusal(refusal.cause, f"{refusal}; if the first vector was a mistake, erase its message")
        if not vector.any():
            if message.kind == "vector":
                raise Refusal("invalid", "the vector is all zeros, and the message has no other content")
            return None
        self._lengths[model.name] = len(vector)
        return vector

    async def vectors(
        self, models: list[NamedModel], contents: list[Content], own: list[Vectors | None]
    ) -> FeaturesByExtractor:
        """Return the vectors for a model and its shadows, by their names in the journal.

        A message's `own` vector takes the place of its model's encoder, but not of another encoder in a shadow.
        """
        found: dict[str, Vectors] = {}
        for model in _one_for_each_encoder(models) if self._encodes else ():
            is_leading = model.settings.encoder_checksum == models[0].settings.encoder_checksum
            texts = [
                "" if is_leading and vector is not None else encoded_text(content)
                for content, vector in zip(contents, own, strict=True)
            ]
            if (vectors := await _with_encoder(model, Encoder.vectors, texts, model is models[0])) is not None:
                found[str(model.state.vectors_name)] = vectors
        if given := [row for row, vector in enumerate(own) if vector is not None]:
            rows = np.array([own[row] for row in given])
            name = vectors_name(models[0].settings.encoder_checksum, rows.shape[1])
            found.setdefault(name, np.zeros((len(own), rows.shape[1]), np.int8))[given] = rows
        return {name: Features.of_vectors(vectors) for name, vectors in found.items() if vectors.any()}

    async def names(self, models: list[NamedModel], labels: Sequence[str]) -> NameVectors:
        """Return the vectors of those labels whose names a model, or one of its shadows, has yet to get."""
        found: NameVectors = {}
        for model in models if self._encodes else ():
            if model.settings.encoder and (new := model.state.unnamed(labels)[:MOST_NAMES]):
                vectors = await _with_encoder(model, Encoder.name_vectors, new, model is models[0])
                found.setdefault(str(model.state.vectors_name), {}).update(vectors or {})
        return found


def keep_vectors_out_of_the_journal(
    model: NamedModel, vectors: FeaturesByExtractor, labels: LabelNumbers, sample_weights: Floats
) -> None:
    """Change a part's columns so that only lessons' vectors are journalled, since a vector can reveal its text.

    The model needs its vectors to score the messages, so those leave the sample. A shadow does without its own.
    """
    for name, x in vectors.items():
        assert x.vectors is not None
        if name == vectors_name(model.settings.encoder_checksum, x.vectors.shape[1]):
            sample_weights[x.has_vector] = 0.0
            x.vectors[labels == FORGET] = 0
        else:
            x.vectors[labels < 0] = 0


def begin_encoding(models: Models, messages: Sequence[Message | Refusal], default_model: str) -> None:
    """Have the encoders that are loaded begin on the texts among these messages, and return at once."""
    texts: defaultdict[str, list[str]] = defaultdict(list)
    for message in messages:
        if isinstance(message, Message) and message.text and message.vector is None:
            texts[message.model or default_model].append(message.text)
    for model in models.values():
        if encoder := loaded_encoder(model.settings.encoder_checksum):
            encoder.begin(texts[model.family])


def encoder_of(model: NamedModel) -> Encoder:
    """Return a model's encoder. This may take seconds the first time."""
    return load_encoder(str(model.settings.encoder), model.settings.encoder_checksum)


def _one_for_each_encoder(models: list[NamedModel]) -> Iterable[NamedModel]:
    return {model.settings.encoder_checksum: model for model in reversed(models) if model.settings.encoder}.values()


async def _with_encoder(
    model: NamedModel, work: Callable[[Encoder, list[str]], T], texts: list[str], is_needed: bool
) -> T | None:
    """Have a worker thread do this with the model's encoder. A shadow that lacks its own does without."""
    try:
        return await asyncio.to_thread(lambda: work(encoder_of(model), texts))
    except Failure as failure:
        if is_needed:
            raise
        log.error("the shadow %s gets no vectors: %s", model.name, failure)
        return None
