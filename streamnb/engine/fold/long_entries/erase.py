"""An erasure takes a person's or a message's traces out of the models. The storage then scrubs the files."""

from functools import partial

from streamnb.engine.fold.fold import Fold
from streamnb.engine.fold.long_entries.steps import Steps, revise
from streamnb.engine.fold.reviser import Reviser
from streamnb.journal.entries import Erase, WaitingLabel
from streamnb.journal.hashes import UNKNOWN_SENDER, hash_alias, hash_name, hash_sender, hash_user
from streamnb.journal.ledger import Lesson
from streamnb.journal.opinions import Opinion
from streamnb.messages.outcomes import Outcome
from streamnb.migrations.stores import UNKNOWN_SENDER_WARNING
from streamnb.models.clusters.clusterer import Clusterer


def erase(fold: Fold, entry: Erase) -> Steps[Outcome]:
    """Erase the waiting labels, the opinions, the lessons and the sampled messages that fit."""
    yield partial(fold.waiting.drop, fold.waiting.matching(partial(_fits_waiting, entry)))
    yield partial(fold.remember_erasure, entry)
    fits_opinion, opinions, warning = partial(_fits_opinion, entry), 0, None
    taught: set[tuple[str, int]] = set()  # a lesson that a model and its shadow both have counts once
    for model in fold.models.values():
        opinions += model.opinions.count(fits_opinion)
        yield partial(model.use_opinions, model.opinions.without(fits_opinion))
        if lessons := model.state.ledger.matching(entry.id, entry.alias, entry.sender):
            yield from revise(fold, model, partial(_erase_lessons, lessons))
            taught |= {(model.leader or model.name, lesson.key) for lesson in lessons if lesson.label}
        if clusterer := model.state.clusterer:
            yield partial(model.state.use_clusterer, _without_messages(clusterer, entry, lessons))
        if (
            _is_by_mail_header(entry)
            and "email" in model.extractor.reads
            and model.state.ledger.has_sender(UNKNOWN_SENDER)
        ):
            warning = UNKNOWN_SENDER_WARNING
    return Outcome("done", lessons=len(taught) + opinions, warning=warning)


def _erase_lessons(lessons: list[Lesson], reviser: Reviser) -> None:
    for lesson in lessons:
        reviser.erase(lesson)
    reviser.classifier.purge()


def _without_messages(clusterer: Clusterer, entry: Erase, lessons: list[Lesson]) -> Clusterer:
    twin, keys = clusterer.copy(), {lesson.key for lesson in lessons}
    twin.erase([entry.fits(each.id, each.alias, each.sender) or each.key in keys for each in twin.members])
    if _is_by_mail_header(entry):  # a message whose headers weren't recorded may be the one that is meant
        twin.drop_excerpts(UNKNOWN_SENDER)
    return twin


def _is_by_mail_header(entry: Erase) -> bool:
    return bool(entry.alias or entry.sender)


def _fits_opinion(entry: Erase, opinion: Opinion) -> bool:
    user = opinion.report.user
    is_theirs = entry.user == hash_user(user) or entry.sender in (hash_sender(user), opinion.report.source)
    return is_theirs or entry.fits(opinion.id, opinion.alias, opinion.sender)


def _fits_waiting(entry: Erase, wait: WaitingLabel) -> bool:
    is_theirs = wait.user and (entry.user == hash_user(wait.user) or entry.sender == hash_sender(wait.user))
    return bool(is_theirs) or entry.fits(hash_name(wait.id), hash_alias(wait.id), 0)
