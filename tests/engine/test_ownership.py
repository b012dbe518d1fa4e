"""One thread changes the models and ledgers, and nobody has to wait for anything before reading them."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

import pytest

from streamnb.engine.actions.requests import EndOfInputRequest, EraseRequest, LabelClusterRequest, UndoRequest
from streamnb.engine.fold.apply import LongWork, apply
from streamnb.engine.fold.reviser import Reviser
from streamnb.engine.pipeline.batch import Origin
from streamnb.journal import snapshots
from streamnb.journal.entries import Erase, Expire, WaitingLabel
from streamnb.journal.hashes import hash_name
from streamnb.messages.arrival import Arrival
from streamnb.messages.message import Message
from tests.support import newsletter, synthetic, synthetic_mail, unlabelled


def bytes_of(fold):
    return b"".join(snapshots.encode(fold.dump()))


@pytest.fixture
def busy(classroom):
    """An engine with all that a long entry can change: lessons, a shadow, clusters, an opinion and a waiting label."""
    engine = classroom(mail={"personal": True}, next={"shadows": "text"})
    engine.teach_mail(synthetic_mail(300))
    assert engine.send(email=newsletter(1, "List-Id: <news.example>\n"), label="spam", user="ann")["personal"]
    engine.teach([*(row | {"by": "ann"} for row in synthetic(250)), *unlabelled(synthetic(100, 250))])
    waiting = {"id": "later", "label": "ham", "by": "ann", "user": "ann", "model": None, "hint": None}
    engine.state.write(WaitingLabel(time=0, place="topic:0:0", until=0, arrival=Arrival(0, 1, 0), **waiting))
    return engine


LONG_WORK = {
    "undo": lambda engine: engine.operator.act(UndoRequest(by="ann")),
    "erase a message": lambda engine: engine.operator.act(EraseRequest(id="m7")),
    "erase a user": lambda engine: engine.operator.act(EraseRequest(user="ann")),
    "label a cluster": lambda engine: engine.operator.act(
        LabelClusterRequest(model="text", cluster=engine.clusters()[0]["id"], label="other")
    ),
    "end of an input": lambda engine: engine.operator.act(EndOfInputRequest()),
    "configure": lambda engine: engine.pipeline.journal.act(engine.configuration({"text": {"alpha": 2}}, 100)),
}


@pytest.mark.parametrize("work", LONG_WORK)
def test_long_work_is_prepared_on_a_worker_that_changes_nothing_in_the_fold(busy, monkeypatch, work):
    fold, prepare, steps = busy.state.fold, LongWork.prepare_change, []

    def watched(self):
        before = bytes_of(fold)
        change = prepare(self)
        steps.append((threading.current_thread() is threading.main_thread(), before, bytes_of(fold)))
        return change

    monkeypatch.setattr(LongWork, "prepare_change", watched)
    busy.wait(LONG_WORK[work](busy))
    assert not any(is_on_the_owner for is_on_the_owner, _, _ in steps)
    assert all(before == after for _, before, after in steps)
    assert len({before for _, before, _ in steps}) > 1, "the owner changed nothing either"


def test_another_thread_is_refused_the_models_but_may_change_its_own_copy(busy):
    fold, model = busy.state.fold, busy.state.fold.model("text")

    def erase_from(state):
        Reviser(fold, state).erase(state.ledger.matching(model.state.ledger.get(key).id)[0])
        return state

    key, before = model.state.ledger.keys().item(0), bytes_of(fold)
    with ThreadPoolExecutor(1) as worker:
        for change in (
            lambda: apply(fold, Expire(time=0, before=100)),
            lambda: erase_from(model.state),
            lambda: model.use_state(model.state.copy()),
            lambda: model.follow_rename("ham", "good", is_merge=False),
            lambda: model.state.use_label_rules(["ham"]),
            lambda: model.state.ledger.remove(key),
            lambda: fold.waiting.withdraw(list(fold.waiting.labels)),
        ):
            with pytest.raises(RuntimeError, match="only the thread that owns"):
                worker.submit(change).result()
        copy = worker.submit(lambda: erase_from(model.state.copy())).result()
    assert (len(copy.ledger), len(model.state.ledger), bytes_of(fold)) == (249, 250, before)


@asynccontextmanager
async def paused(engine, monkeypatch, request):
    """Carry out a request, whose worker stands still within the block, at its first lesson."""
    has_begun, may_go_on, features_at = threading.Event(), threading.Event(), engine.state.fold.features_at

    def slowly(*where):
        has_begun.set()
        assert may_go_on.wait(30)
        return features_at(*where)

    monkeypatch.setattr(engine.state.fold, "features_at", slowly)
    acting = asyncio.ensure_future(engine.operator.act(request))
    assert await asyncio.to_thread(has_begun.wait, 30)
    try:
        yield
    finally:
        may_go_on.set()
        await acting


def test_the_ledger_can_be_read_as_it_was_in_the_middle_of_an_undo(engine, monkeypatch):
    engine.send(id="x", text="words", label="a", by="ann")
    lessons = [("text", int(engine.history()[0]["key"], 16))]

    async def labels():
        async with paused(engine, monkeypatch, UndoRequest(by="ann")):
            meanwhile = [engine.views.teaching.label(*lesson) for lesson in lessons]
        return meanwhile, [engine.views.teaching.label(*lesson) for lesson in lessons]

    assert engine.wait(labels()) == (["a"], [None])


def test_a_late_label_that_comes_during_an_erasure_does_not_bring_its_message_back(engine, monkeypatch):
    engine.teach([{"id": "x", "text": "first", "label": "a"}, {"id": "x", "text": "a secret"}])

    async def label_meanwhile():
        async with paused(engine, monkeypatch, EraseRequest(id="x")):
            labelling = asyncio.ensure_future(engine.pipeline.submit([Message(None, None, "b", "x")], Origin()))
            await asyncio.sleep(0.05)
        return (await labelling).answers()[0]

    assert engine.wait(label_meanwhile())["cause"] == "unknown_id"
    assert (engine.model()["classes"], engine.model()["vocabulary"]) == ({}, 0)


def test_nor_does_one_that_comes_while_the_erasure_waits_for_other_work(engine, monkeypatch):
    engine.teach([{"id": "x", "text": "a secret"}, {"id": "y", "text": "words", "label": "a", "by": "ann"}])

    async def label_meanwhile():
        async with paused(engine, monkeypatch, UndoRequest(by="ann")):
            erasure = Erase(time=0, id=hash_name("x"), alias=0, sender=0, user=0)
            erasing = asyncio.ensure_future(engine.pipeline.journal.act(erasure))
            await asyncio.sleep(0.05)
            labelling = asyncio.ensure_future(engine.pipeline.submit([Message(None, None, "b", "x")], Origin()))
            await asyncio.sleep(0.05)
        await erasing
        return (await labelling).answers()[0]

    assert engine.wait(label_meanwhile())["cause"] == "unknown_id"
    assert engine.teach([{"id": "x", "text": "another"}, {"id": "x", "label": "b"}]) == ["scored", "learned"]
