"""When an input ends, its clusters are searched for at once, and lessons that came sorted by class are mixed."""

from functools import partial

from streamnb.engine.fold.fold import Fold
from streamnb.engine.fold.long_entries.recalibration import recalibrate
from streamnb.engine.fold.long_entries.steps import Steps, revise
from streamnb.engine.fold.named_model import NamedModel
from streamnb.engine.fold.reviser import Reviser
from streamnb.journal.entries import AdvanceSearch, EndOfInput
from streamnb.messages.outcomes import DONE, Outcome
from streamnb.models.protocol import OrderSensitiveModel

TOO_MANY_TO_MIX = (
    "more lessons came sorted by class than the ledger can mix again: "
    "shuffle the input, or raise ledger_entries, and teach a new state"
)


def end_input(fold: Fold, entry: EndOfInput) -> Steps[Outcome]:
    """Bring every model's clusters up to date, and mix its lessons if they came sorted."""
    outcome = DONE
    for model in fold.with_shadows(None):
        yield from _search(model, is_whole=True)
        block = entry.blocks.get(model.name) or entry.blocks.get(model.leader or "")
        if block and not (yield from _mix(fold, model, block)):
            outcome = DONE._replace(warning=TOO_MANY_TO_MIX)
    return outcome


def advance_search(fold: Fold, entry: AdvanceSearch) -> Steps[Outcome]:
    """Begin or end a search on a slow feed, whose input never ends."""
    yield from _search(fold.model(entry.model), is_whole=False)
    return DONE


def _search(model: NamedModel, is_whole: bool) -> Steps[None]:
    if (clusterer := model.state.clusterer) and clusterer.mixture.is_stale:
        yield partial(model.state.use_clusterer, clusterer.searched(is_whole=is_whole))


def _mix(fold: Fold, model: NamedModel, block: dict[str, int]) -> Steps[bool]:
    """Learn all lessons, or those of the sorted run, again in another order if that is due.

    Returns False if the ledger no longer holds all that should have been mixed.
    """
    total = model.state.classifier.classes.total()
    run = model.state.sorted_run.extended(block, total)
    is_misled, is_order_sensitive = _sensitivity(model, block)
    if not (is_misled or (is_order_sensitive and run.is_due)):
        yield partial(model.state.use_sorted_run, run)
        return True

    def shuffle(reviser: Reviser) -> None:
        reviser.shuffle(fold.position, None if is_misled else run.labels.total())
        reviser.state.use_sorted_run(run._replace(unmixed=0))

    yield from revise(fold, model, shuffle)
    yield from recalibrate(fold, model, after_shuffle=True)
    return len(model.state.ledger) >= (total if is_misled else run.labels.total())


def _sensitivity(model: NamedModel, block: dict[str, int]) -> tuple[bool, bool]:
    """Say whether this block alone has misled the model, and whether order matters to it at all."""
    classifier = model.state.classifier
    return (classifier.is_misled_by(block), True) if isinstance(classifier, OrderSensitiveModel) else (False, False)
