"""After a large undo or a shuffle, a model's calibration and its sure threshold are measured again."""

from copy import deepcopy
from functools import partial

import numpy as np

from streamnb.engine.fold.fold import Fold
from streamnb.engine.fold.long_entries.steps import Steps, stop_shadow
from streamnb.engine.fold.named_model import NamedModel
from streamnb.engine.fold.reviser import Reviser
from streamnb.engine.monitoring.figures import LiveFigures
from streamnb.models.protocol import Model, OrderSensitiveModel

RESCORED = 1500  # lessons
FEW_LESSONS = 200  # a ledger that holds fewer, and not all of the model's, is no basis for this


def recalibrate(fold: Fold, model: NamedModel, after_shuffle: bool) -> Steps[None]:
    """Score some lessons again with a scratch copy of the model, and have the model take what that has measured."""
    if len(model.state.ledger) < min(model.state.classifier.classes.total(), FEW_LESSONS):
        return
    figures = LiveFigures(model.settings.precision)
    figures.quality = deepcopy(model.figures.quality)
    try:
        scratch = Reviser(fold, model.state.copy())
        for predictions, label in scratch.rescore(RESCORED, seed=fold.position if after_shuffle else None):
            predictions = figures.sure_threshold.mark_and_observe(predictions, [label], np.ones(1))
            if after_shuffle:
                figures.quality.add(predictions, [label])
    except Exception as error:
        yield stop_shadow(model, error)
    else:
        yield partial(_take_over, model, scratch.classifier, figures)


def _take_over(model: NamedModel, scratch: Model, figures: LiveFigures) -> None:
    model.state.check_owner()
    if isinstance(classifier := model.state.classifier, OrderSensitiveModel):
        assert isinstance(scratch, OrderSensitiveModel)
        classifier.take_calibration(scratch)
    model.figures = figures
