"""A batch's records are checked for attributes that their model doesn't know, and for values that are in doubt."""

import logging
from collections.abc import Sequence

from streamnb.arrays.sparse import Features
from streamnb.engine.fold.named_model import NamedModel
from streamnb.engine.history.new_attributes import NewAttributes
from streamnb.messages.contents import Content
from streamnb.messages.record import Record

log = logging.getLogger(__name__)


def check_attributes(model: NamedModel, contents: Sequence[Content], x: Features, new: NewAttributes) -> dict[int, str]:
    """Log changed types, note new attributes for `status`, and return a warning for each row that has a doubt."""
    types, lessons = model.state.classifier.attribute_types, model.state.classifier.classes.total()
    if not types:
        return {}
    records = {row: content for row, content in enumerate(contents) if isinstance(content, Record)}
    has_new = bool(records and lessons) and types.has_new(x)
    if has_new or new.is_counting(model.name):
        counted = [model.extractor.attributes(each) if isinstance(each, Record) else {} for each in contents]
        before = new.warnings(model.name, lessons)
        new.observe(model.name, lessons, types.unknown(counted) if has_new else (), counted)
        for warning in types.warnings(counted) if has_new else ():
            log.warning("%s", warning)
        for warning in new.warnings(model.name, lessons) if not before else ():
            log.warning("the model %s: %s", model.name, warning)
    if not model.extractor.normalises:
        return {}
    doubts = {row: "; ".join(types.doubts.warnings(record.values)) for row, record in records.items()}
    return {row: doubt for row, doubt in doubts.items() if doubt}
