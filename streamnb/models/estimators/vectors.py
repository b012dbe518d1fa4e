"""The library's messages get their vectors here: their own, or else those of an encoder."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from streamnb.arrays.types import Vectors
from streamnb.errors import Failure, Refusal
from streamnb.features.encoders.encoder import Encoder, encoded_text, load_encoder
from streamnb.messages.outcomes import wrong_length
from streamnb.messages.values.vectors import as_vector, is_meant_as_vector


def library_encoder(name: str, checksum: str | None) -> Encoder:
    """Load an encoder, and report a fault as the library does."""
    try:
        return load_encoder(name, checksum)
    except Failure as failure:
        raise ValueError(str(failure)) from None


def split_vector(message: Any) -> tuple[Any, Any]:
    """Return a message without its `vector`, and that vector or None."""
    if isinstance(message, Mapping) and is_meant_as_vector(message.get("vector")):
        return {name: value for name, value in message.items() if name != "vector"}, message["vector"]
    return message, None


def vectors_of(contents: Sequence[Any], own: Sequence[Any], encoder: Encoder | None, length: int) -> Vectors | None:
    """Return a row for each message, or None if none has a vector. A `length` of 0 allows that of the first."""
    try:
        given = {row: as_vector(value) for row, value in enumerate(own) if value is not None}
        for vector in given.values():
            if len(vector) != (length := length or len(vector)):
                raise wrong_length(len(vector), length)
    except Refusal as refusal:
        raise ValueError(str(refusal)) from None
    given = {row: vector for row, vector in given.items() if vector.any()}
    if not (encoder or given):
        return None
    texts = ["" if row in given else encoded_text(content) for row, content in enumerate(contents)]
    vectors = encoder.vectors(texts) if encoder else np.zeros((len(contents), length), np.int8)
    for row, vector in given.items():
        vectors[row] = vector
    return vectors
