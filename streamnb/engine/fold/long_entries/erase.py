"""An erasure takes a person's or a message's traces out of the models. The storage then scrubs the files."""

from functools import partial

from streamnb.engine.fold.erasures import Erasure, label_key
from streamnb.engine.fold.fold import Fold
from streamnb.engine.fold.long_entries.steps import Steps, revise
from streamnb.engine.fold.named_model import NamedModel
from streamnb.engine.fold.reviser import Reviser
from streamnb.journal.entries import Erase, WaitingLabel
from streamnb.journal.hashes import UNKNOWN_SENDER, UNKNOWN_USER, hash_alias, hash_name, hash_sender, hash_user
from streamnb.journal.ledger import Lesson
from streamnb.journal.opinions import Opinion
from streamnb.messages.outcomes import Outcome
from streamnb.migrations.stores import UNKNOWN_SENDER_WARNING
from streamnb.models.clusters.clusterer import Member


def erase(fold: Fold, entry: Erase) -> Steps[Outcome]:
    """Erase the open labels, the opinions, the lessons and the sampled messages that fit, and count them."""
    fits_opinion, opinions, warning = partial(_fits_opinion, entry), 0, None
    taught: set[tuple[str, int]] = set()  # a lesson that a model and its shadow both have counts once
    erased: list[Lesson | Member | Opinion] = []
    for model in fold.models.values():
        opinions += model.users.opinions.count(fits_opinion)
        erased += filter(fits_opinion, model.users.opinions.all)
        yield partial(
            model.use_users,
            opinions=model.users.opinions.without(fits_opinion),
            allowances=model.users.allowances.without(lambda charge: _is_user(entry, charge.user)),
            sent=model.users.sent.without(entry.user, entry.alias, entry.sender),
        )
        if lessons := model.state.ledger.matching(entry.id, entry.alias, entry.sender):
            yield from revise(fold, model, partial(_erase_lessons, lessons))
            taught |= {(model.family, lesson.key) for lesson in lessons if lesson.label}
        erased += [*lessons, *(yield from _erase_members(model, entry, lessons))]
        yield model.state.end_unused_vectors
        if (
            _is_by_mail_header(entry)
            and "email" in model.extractor.reads
            and model.state.ledger.has_sender(UNKNOWN_SENDER)
        ):
            warning = UNKNOWN_SENDER_WARNING
    yield partial(fold.teacher_names.remove, fold.teacher_names.matching(partial(_is_user, entry)))
    keys, recorded = {each.key for each in erased}, set(entry.keys.tolist())
    waiting = yield from _erase_labels(fold, entry, keys | recorded)
    # Others may have got the same messages as an erased user, so labels for their ids still count.
    names = set() if entry.user else {*entry.names.tolist(), *(name for e in erased for name in (e.id, e.alias))}
    erasure = Erasure(fold.position, entry.time, entry.id, entry.alias, entry.sender, entry.user)
    labels = {key for each in erased if isinstance(each, Lesson) for key in _label_keys(each)}
    yield partial(fold.erasures.add, erasure, sorted((keys | recorded | names | labels) - {0}))
    lessons_count, messages = len(taught) + opinions + waiting, entry.recorded + len(keys - recorded)
    return Outcome("done", lessons=lessons_count, warning=warning, messages=messages)


def _label_keys(lesson: Lesson) -> list[int]:
    names = filter(None, (lesson.id, lesson.alias))
    return [label_key(name, each.place, each.label) for name in names for each in lesson.teachings if each.label]


def _erase_lessons(lessons: list[Lesson], reviser: Reviser) -> None:
    for lesson in lessons:
        reviser.erase(lesson)
    reviser.classifier.purge()


def _erase_members(model: NamedModel, entry: Erase, lessons: list[Lesson]) -> Steps[list[Member]]:
    """Erase from the model's sample, and return the members that were erased."""

    def fits(member: Member) -> bool:
        is_theirs = entry.user and entry.user == member.user
        return bool(
            is_theirs or member.key in keys or entry.fits(member.id, member.alias, member.sender, *member.cosenders)
        )

    if not (clusterer := model.state.clusterer):
        return []
    twin, keys = clusterer.copy(), {*entry.keys.tolist(), *(lesson.key for lesson in lessons)}
    twin.erase(list(map(fits, twin.members)))
    if model.state.vector_length:
        twin.mixture.erase_vectors(kept=len(twin.members))  # nobody knows whose the older ones are
    if _is_by_mail_header(entry):  # a message whose headers or user weren't recorded may be the one that is meant
        twin.drop_excerpts(lambda member: member.sender == UNKNOWN_SENDER)
    if entry.user:
        twin.drop_excerpts(lambda member: member.user == UNKNOWN_USER)
    yield partial(model.state.use_clusterer, twin)
    return list(filter(fits, clusterer.members))


def _erase_labels(fold: Fold, entry: Erase, keys: set[int]) -> Steps[int]:
    """Close the open labels that fit, or that are for messages with these keys. Return how many were waiting."""

    def fits(position: int, wait: WaitingLabel) -> bool:
        target = waiting.targets.get(position)
        is_theirs = wait.user and _is_user(entry, wait.user)
        return bool(is_theirs or (target and target.key in keys) or _is_named(entry, wait.id))

    waiting = fold.waiting
    positions = waiting.matching(fits)
    count = sum(position not in waiting.taught for position in positions)
    yield partial(waiting.withdraw, positions)
    yield partial(waiting.drop_expired, [at for at, label in waiting.expired.items() if _is_named(entry, label.id)])
    return count


def _is_named(entry: Erase, id: str) -> bool:
    return entry.fits(hash_name(id), hash_alias(id))


def _is_by_mail_header(entry: Erase) -> bool:
    return bool(entry.alias or entry.sender)


def _fits_opinion(entry: Erase, opinion: Opinion) -> bool:
    report = opinion.report
    return _is_user(entry, report.user) or entry.fits(opinion.id, opinion.alias, opinion.sender, report.source)


def _is_user(entry: Erase, name: str) -> bool:
    """Say whether this user is to be erased: by name, or because the name is the address that is."""
    return entry.user == hash_user(name) or entry.sender == hash_sender(name)
