"""A seed's features are its leader's where the shadow's would be the same, and otherwise come from its text."""

from streamnb.arrays.sparse import Features
from streamnb.engine.fold.named_model import NamedModel
from streamnb.engine.pipeline.extraction import extract, readable_content
from streamnb.engine.pipeline.vectors import encoder_of
from streamnb.features.encoders.encoder import encoded_text
from streamnb.messages.contents import StoredContent


def needs_own_features(shadow: NamedModel, leader: NamedModel) -> bool:
    """Say whether the journal lacks what the shadow counts. Without an encoder, it takes only messages' own vectors."""
    has_other_encoder = shadow.settings.encoder_checksum not in (None, leader.settings.encoder_checksum)
    return has_other_encoder or shadow.settings.extractor != leader.settings.extractor


def seed_features(
    shadow: NamedModel, leader: NamedModel, of_leader: dict[int, Features], stored: dict[int, StoredContent]
) -> dict[int, Features]:
    """Return the shadow's features by key, given the leader's and what the history has. This may take seconds."""
    contents = ((key, readable_content(each, shadow.extractor)) for key, each in stored.items())
    readable = {key: content for key, content in contents if content is not None}
    if shadow.settings.extractor == leader.settings.extractor:
        made = {key: x.without_vectors for key, x in of_leader.items()}
    elif readable:
        x, refusals = extract(shadow.extractor, list(readable.values()))
        made = {
            key: each for row, (key, each) in enumerate(zip(readable, x.split(), strict=True)) if row not in refusals
        }
    else:
        return {}
    if shadow.settings.encoder_checksum == leader.settings.encoder_checksum and "vector" in shadow.extractor.reads:
        return {key: each._replace(vectors=of_leader[key].vectors) for key, each in made.items()}
    if shadow.settings.encoder and (keys := [key for key in made if key in readable]):
        vectors = encoder_of(shadow).vectors([encoded_text(readable[key]) for key in keys])
        made |= {key: made[key]._replace(vectors=vector[None]) for key, vector in zip(keys, vectors, strict=True)}
    return made
