"""When an input ends, or a feed is slow, the clusters are searched for without waiting for more messages."""

from functools import partial

from streamnb.engine.fold.fold import Fold
from streamnb.engine.fold.long_entries.steps import Steps
from streamnb.engine.fold.named_model import NamedModel
from streamnb.journal.entries import AdvanceSearch, EndOfInput
from streamnb.messages.outcomes import DONE, Outcome


def end_input(fold: Fold, entry: EndOfInput) -> Steps[Outcome]:
    """Bring every model's clusters up to date."""
    for model in fold.with_shadows(None):
        yield from _search(model, is_whole=True)
    return DONE


def advance_search(fold: Fold, entry: AdvanceSearch) -> Steps[Outcome]:
    """Begin or end a search on a slow feed, whose input never ends."""
    yield from _search(fold.model(entry.model), is_whole=False)
    return DONE


def _search(model: NamedModel, is_whole: bool) -> Steps[None]:
    if (clusterer := model.state.clusterer) and clusterer.mixture.is_stale:
        yield partial(model.state.use_clusterer, clusterer.searched(is_whole=is_whole))
