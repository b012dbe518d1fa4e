"""This module turns a daemon's model into the library's estimator of the same kind."""

from streamnb.errors import Failure
from streamnb.features.extractors import extractor_named
from streamnb.models.estimators.base import Classifier
from streamnb.models.estimators.margin import MarginNB
from streamnb.models.estimators.spam import SpamFilter
from streamnb.models.estimators.textbook import textbook_estimator
from streamnb.models.margin.model import MarginModel
from streamnb.models.protocol import Model
from streamnb.models.spam.model import FilterModel
from streamnb.models.textbook.model import TextbookModel


def as_estimator(model: Model) -> Classifier:
    """Return an estimator that predicts what this model does. It may share the model's counts.

    The library has no retired classes, so the estimator lacks those.
    """
    normalises, retired = extractor_named(model.settings.extractor).normalises, sorted(model.label_rules.retired)
    model = model.copy() if retired else model
    match model:
        case MarginModel():
            for label in filter(model.margin.labels.__contains__, retired):
                model.margin.drop(model.margin.labels.index(label))
            return MarginNB._wrapping(model.margin, model.settings, normalises)
        case FilterModel():
            return SpamFilter._wrapping(model)
        case TextbookModel():
            for label in filter(model.bayes.labels.__contains__, retired):
                model.bayes.drop(label)
            return textbook_estimator(model.bayes, model.settings, normalises)
    raise Failure(f"the library has no estimator for a {model.settings.kind} model")
