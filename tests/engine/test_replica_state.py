"""A replica's side of adopting and restoring snapshots, without a broker."""

import pytest

from streamnb.engine.actions.requests import EraseRequest
from streamnb.engine.replication.marks import Mark
from streamnb.engine.replication.replica_state import ReplicaState
from streamnb.errors import Failure
from streamnb.journal import codec
from streamnb.journal.entries import AdoptSnapshot
from tests.support import synthetic


def as_replica(engine):
    return ReplicaState(engine.state, engine.writer)


def published(engine, capture):
    """A snapshot of this engine, with its whole journal."""
    entries = [data for _, entry in engine.state.store.entries(0) for _, data in codec.encode(entry)]
    return engine.wait(capture)._replace(marks=[Mark(0, 0)]), entries


def test_a_replica_that_has_met_anothers_snapshot_offers_none_of_its_own_and_restores_once(classroom, tmp_path):
    winner, loser = classroom(tmp_path / "a"), classroom(tmp_path / "b")
    winner.teach(synthetic(30))
    snapshot, entries = published(winner, as_replica(winner).capture_for_adoption())
    replica, entry = as_replica(loser), AdoptSnapshot(time=0, checksum=snapshot.checksum)
    assert (as_replica(winner).must_restore_for(entry), replica.must_restore_for(entry)) == (False, True)
    loser.wait(replica.restore(snapshot, entries, trimmed_to=0))
    assert loser.wait(replica.capture_for_adoption()) is None
    assert (replica.must_restore_for(entry), loser.model()["digest"]) == (False, winner.model()["digest"])


def test_a_restore_that_was_cut_short_does_not_repeat_an_erasure_on_later_messages(classroom, tmp_path):
    ahead, behind = classroom(tmp_path / "a"), classroom(tmp_path / "b")
    for engine in (ahead, behind):
        engine.send(id="again", text="erased")
        engine.do(EraseRequest(id="again"))
    behind.teach([{"id": "again", "text": "sent after the erasure"}, {"id": "missed", "text": "a secret"}])
    ahead.teach([{"id": id, "text": "words"} for id in "abc"])
    snapshot = ahead.wait(as_replica(ahead).capture())._replace(marks=[Mark(0, 0)])
    with pytest.raises(Failure, match="lacks entries"):
        behind.wait(as_replica(behind).restore(snapshot, [], trimmed_to=0))
    behind.state.store.append(restoring=False)
    behind.state.use(behind.state.load())
    assert behind.state.fold.position == 0

    for id in ("missed", "a", "b", "c"):  # after which the snapshot needs no entries
        ahead.do(EraseRequest(id=id))
    snapshot = ahead.wait(as_replica(ahead).capture())
    behind.wait(as_replica(behind).restore(snapshot._replace(marks=[Mark(snapshot.position, 0)]), [], trimmed_to=0))
    assert [each["text"] for each in behind.history()] == ["sent after the erasure"]
