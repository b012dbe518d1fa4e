"""Which content a label without content goes to, and when a new version of a message replaces the old one's lesson."""

import time
from itertools import permutations

import pytest

from streamnb.engine.actions.requests import EraseRequest, RenameRequest, UndoRequest
from streamnb.engine.pipeline.recording import history_batches
from streamnb.messages.message import from_object
from tests.replicas import InputRecord
from tests.support import write_jsonl

SENT_IN_TURN = [{"text": "one"}, {"label": "first"}, {"text": "two"}]


def outcomes(answers):
    return [answer["outcome"] for answer in answers]


@pytest.mark.parametrize("reader", [0, 1])
def test_a_label_goes_to_the_latest_content_whichever_replica_scored_it(cluster, reader):
    cluster[0].read(InputRecord(0, id="7", text="the old one", label="old"))
    cluster[1].read(InputRecord(1, id="7", text="the new one"))
    cluster[reader].read(InputRecord(2, id="7", label="new"))
    assert cluster.settle().labels("7") == ["old", "new"]


def test_a_label_by_http_waits_for_the_replica_that_scored_its_message(cluster):
    cluster[0].post(id="7", text="hello")
    assert cluster[1].post(id="7", label="greeting")["outcome"] == "waiting"
    assert cluster.settle().labels("7") == ["greeting"]


def test_a_label_that_is_read_late_does_not_go_to_a_content_that_was_sent_after_it(cluster):
    first, label, second = (InputRecord(n % 2, id="7", **each) for n, each in enumerate(SENT_IN_TURN))
    cluster[0].read(first, second)
    cluster[1].read(label)
    cluster[0].post(id="7", label="second")
    assert cluster.settle().labels("7") == ["first", "second"]


def test_a_label_that_is_read_late_gives_way_to_a_later_copy_of_its_message_with_another_label(cluster):
    message, label = InputRecord(0, id="7", text="aa"), InputRecord(1, id="7", label="earlier")
    cluster[0].read(message, InputRecord(0, id="7", text="aa", label="later"))
    cluster[1].read(label)
    assert cluster.settle().labels("7") == ["later"]


@pytest.mark.parametrize("earlier", [{"label": "earlier"}, {"forget": True}])
def test_of_two_labels_the_last_to_be_sent_holds_and_its_undo_uncovers_the_other(cluster, earlier):
    cluster[0].read(InputRecord(0, id="7", text="aa", label="own"))
    first, second = InputRecord(1, id="7", **earlier), InputRecord(2, id="7", label="later", by="ann")
    cluster[0].read(second)
    cluster[1].read(first)
    assert cluster.settle().labels("7") == ["later"]
    cluster[0].do(UndoRequest(by="ann"))
    assert cluster.settle().labels("7") == (["earlier"] if "label" in earlier else [])


def test_an_id_in_two_models_is_refused_with_their_names_unless_the_label_names_one(classroom):
    engine = classroom(tickets={}, orders={})
    engine.teach({"id": 7, "text": model, "model": model} for model in ("tickets", "orders"))
    refused = engine.send(id=7, label="billing")
    assert (refused["outcome"], "orders and tickets" in refused["error"]) == ("refused", True)
    assert engine.send(id=7, label="billing", model="tickets")["outcome"] == "learned"
    assert [engine.model(name)["classes"] for name in ("tickets", "orders")] == [{"billing": 1}, {}]


def test_a_label_that_turns_out_ambiguous_on_another_replica_is_taken_back(cluster):
    cluster[0].post(id="7", text="a ticket", model="tickets")
    cluster[1].post(id="7", text="an order", model="orders")
    cluster[0].post(id="7", label="billing")
    replica = cluster.settle()
    (refused,) = replica.state.fold.waiting.expired.values()
    assert (replica.labels("7", "tickets"), replica.labels("7", "orders")) == ([], [])
    assert "orders and tickets" in refused.error


def test_after_an_offset_reset_an_old_label_stays_off_newer_content(cluster):
    records = [InputRecord(0, id="7", **each) for each in SENT_IN_TURN]
    for _ in range(2):
        cluster[0].read(records[0], records[2])
        cluster[0].read(records[1])
    assert cluster.settle().views.status()["models"]["text"]["classes"] == {"first": 1}
    assert cluster[0].post(id="7", text="one", label="first")["outcome"] == "already_known"


def test_a_file_that_is_run_again_keeps_its_labels_off_newer_content(cli, tmp_path):
    labels = write_jsonl(tmp_path / "labels.jsonl", [{"id": 7, "label": "first"}])
    for text in ("one", "two"):
        cli("run", write_jsonl(tmp_path / f"{text}.jsonl", [{"id": 7, "text": text}]), labels)
    assert cli("status", "--json").json["models"]["text"]["classes"] == {"first": 1}


def test_a_waiting_label_that_was_undone_does_not_come_back_when_it_is_read_again(cluster):
    label = InputRecord(0, id="7", label="wrong", by="ann")
    cluster[0].read(label)
    assert cluster[1].do(UndoRequest(by="ann")) == {"lessons": 1}
    assert outcomes(cluster[0].read(label, InputRecord(0, id="7", text="hello"))) == ["skipped", "scored"]
    assert cluster.settle().labels("7") == []


def test_a_waiting_label_goes_to_the_class_under_its_new_name(cluster):
    cluster[0].post(id="1", text="a card", label="cards")
    cluster[0].post(id="2", label="cards")
    cluster[0].do(RenameRequest(old="cards", new="payments"))
    cluster[1].read(InputRecord(0, id="2", text="another card"))
    assert cluster.settle().views.status()["models"]["text"]["classes"] == {"payments": 2}


def test_a_waiting_label_goes_with_its_user_and_not_with_another_models_forget(cluster):
    cluster[0].read(InputRecord(0, id="a", label="x", model="text", user="Ann"))
    cluster[0].post(id="a", forget=True, model="mail")
    assert cluster.settle().state.fold.waiting.count == 1
    assert cluster[1].do(EraseRequest(user="ann"))["lessons"] == 1
    assert cluster.settle().state.fold.waiting.count == 0


def test_a_waiting_label_follows_its_class_when_two_classes_swap_names(cluster):
    cluster[0].read(InputRecord(0, id="1", text="aa", label="p"), InputRecord(0, id="2", text="bb", label="q"))
    cluster[0].post(id="3", label="p")
    for old, new in ("p", "spare"), ("q", "p"), ("spare", "q"):
        cluster[0].do(RenameRequest(old=old, new=new))
    cluster[0].post(id="4", label="p")
    cluster.restart(1)
    cluster[1].read(InputRecord(0, id="3", text="aa again"), InputRecord(0, id="4", text="bb again"))
    assert [cluster.settle().labels(id) for id in "1324"] == [["q"], ["q"], ["p"], ["p"]]


@pytest.mark.parametrize("order", list(permutations(range(3))))
@pytest.mark.parametrize("sent", ["message label forget", "label forget message"])
def test_a_forget_takes_back_the_label_that_was_sent_before_it_in_whatever_order_they_are_read(cluster, sent, order):
    fields = {"message": {"text": "aa"}, "label": {"label": "x"}, "forget": {"forget": True}}
    records = [InputRecord(n, id="7", **fields[name]) for n, name in enumerate(sent.split())]
    for n in order * 2:
        assert outcomes(cluster[n % 2].read(records[n])) != ["refused"]
        cluster.settle()
    assert cluster[0].labels("7") == []
    cluster[0].post(id="7", label="y")
    assert cluster.settle().labels("7") == ["y"]


@pytest.mark.parametrize(("is_undone", "labels"), [(False, []), (True, ["x"])])
def test_a_forget_that_overtakes_a_lesson_outlasts_a_restart_and_can_be_undone(cluster, is_undone, labels):
    lesson = InputRecord(0, id="7", text="aa", label="x")
    answer = cluster[0].post(id="7", forget=True, by="ann")
    assert (answer["outcome"], answer["model"]) == ("not_known", None)
    if is_undone:
        cluster[0].do(UndoRequest(by="ann"))
    cluster.restart(0)
    cluster[0].read(lesson)
    assert cluster.settle().labels("7") == labels


@pytest.mark.parametrize(("was_sent_in_time", "labels"), [(False, []), (True, ["x"])])
def test_an_expired_label_that_is_read_again_finds_only_a_message_that_came_in_time(cluster, was_sent_in_time, labels):
    cluster[0].pipeline.label_wait = 0.001
    label, in_time = InputRecord(0, id="7", label="x"), InputRecord(1, id="7", text="unread")
    cluster[0].read(label)
    cluster.settle()
    time.sleep(0.002)
    cluster[0].wait(cluster[0].matcher.expire())
    assert cluster[0].matcher.has_expired
    cluster[1].read(in_time if was_sent_in_time else InputRecord(1, id="7", text="unrelated"))
    cluster[1].read(label)
    assert cluster.settle().labels("7") == labels


@pytest.mark.parametrize("ahead", [1800, None])
def test_a_record_without_a_usable_timestamp_keeps_the_time_of_its_first_reading(cluster, ahead):
    old = InputRecord(0, time.time() + ahead if ahead else 0, id="7", text="the old one", label="old")
    cluster[0].read(old)
    cluster[0].read(InputRecord(1, id="7", text="the new one"))
    cluster.settle()
    cluster.restart(1)
    cluster[1].wait(cluster[1].pipeline.record_for_late_labels([old.message()]))
    cluster[1].post(id="7", label="new")
    assert cluster.settle().labels("7") == ["old", "new"]


def test_a_label_that_is_older_than_the_history_goes_only_to_a_message_before_it_in_its_partition(cluster):
    long_ago = time.time() - 40 * 86_400
    cluster[0].read(InputRecord(0, id="7", text="aa"), InputRecord(0, id="8", text="bb"))
    cluster[0].read(InputRecord(0, long_ago, id="7", label="x"), InputRecord(1, long_ago, id="8", label="x"))
    assert [cluster.settle().labels(id) for id in "78"] == [["x"], []]
    (waiting,) = (each for each in cluster[0].state.fold.waiting.labels.values() if each.id == "8")
    assert "history.days" in waiting.hint


def test_a_copy_that_release_2_made_at_a_rebalance_is_not_taken_for_the_latest_content(cluster):
    def record_without_arrival(replica, **fields):
        batch = replica.wait(replica.pipeline.classify([from_object(fields, {})]))
        return list(history_batches(batch, keeps_text=True, keeps_vectors=True))

    cluster[0].post(id="7", text="the old one", label="old")
    cluster[0].state.history.append(record_without_arrival(cluster[0], id="7", text="the new one"))
    time.sleep(0.002)
    copies = record_without_arrival(cluster[1], id="7", text="the old one")
    cluster[1].state.history.append([each._replace(scored=None) for each in copies])
    cluster[1].post(id="7", label="new")
    assert cluster.settle().labels("7") == ["old", "new"]


def ticket(priority, label, by=None, text="charged twice"):
    return {"id": 7, "text": text, "features": {"priority": priority}, "label": label, "by": by}


@pytest.mark.parametrize("is_one_batch", [False, True])
def test_a_ticket_that_is_sent_again_with_another_attribute_replaces_its_lesson(classroom, is_one_batch):
    engine, only_the_new = classroom(), classroom()
    versions = [ticket("low", "delivery"), ticket("high", "billing", "bob")]
    batches = [versions] if is_one_batch else [versions[:1], versions[1:]]
    assert [outcome for batch in batches for outcome in engine.teach(batch)] == ["learned", "corrected"]
    only_the_new.teach(versions[1:])
    assert engine.model()["classes"] == only_the_new.model()["classes"] == {"billing": 1}
    engine.do(UndoRequest(by="bob"))
    assert engine.model()["classes"] == {"delivery": 1}


def test_a_late_label_for_the_new_version_replaces_the_old_ones_lesson_too(engine):
    engine.teach([ticket("low", "delivery"), ticket("high", None), {"id": 7, "label": "billing"}])
    assert engine.model()["classes"] == {"billing": 1}


def test_another_text_under_the_same_id_is_another_lesson(engine):
    engine.teach([ticket("low", "delivery"), ticket("low", "billing", text="where is my parcel")])
    assert engine.model()["classes"] == {"delivery": 1, "billing": 1}


@pytest.mark.parametrize(("ops", "has_daemon"), [("cu", False), ("cu", True), ("cr", False)])
def test_a_debezium_update_replaces_the_rows_lesson_even_if_the_file_is_run_again(
    cli, daemon, tmp_path, ops, has_daemon
):
    rows = [{"id": 7, "body": "charged twice", "queue": "delivery"}, {"id": 7, "body": "twice!", "queue": "billing"}]
    events = [{"op": op, "before": None, "after": row} for op, row in zip(ops, rows, strict=True)]
    config = 'fields = {id = "after.id", text = "after.body", label = "after.queue"}'
    if has_daemon:
        daemon()
    for _ in range(2):
        cli("learn", write_jsonl(tmp_path / "changes.jsonl", events), config=config)
        assert cli("status", "--json").json["models"]["text"]["classes"] == {"billing": 1}
