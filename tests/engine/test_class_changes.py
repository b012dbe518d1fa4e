"""Classes are merged, retired and renamed."""

import random

import pytest

from streamnb.engine.actions.requests import EraseRequest, MergeRequest, RenameRequest, RetireRequest, UndoRequest
from streamnb.errors import Refusal
from streamnb.loading import load
from tests.feeds import relabelled
from tests.replicas import InputRecord
from tests.support import digests, rows, synthetic, synthetic_mail, unlabelled, write_jsonl

QUEUES = ("billing", "invoices", "delivery", "returns")
KINDS = ("margin", "multinomial", "bernoulli")


def feed(count, start=0):
    return list(synthetic(count, start, QUEUES))


def accuracy(engine, messages, model=None):
    answers = engine.classify(row | {"model": model} for row in messages)
    return sum(answer["label"] == row["label"] for answer, row in zip(answers, messages, strict=True)) / len(messages)


@pytest.mark.parametrize("ledger", [None, 20])
@pytest.mark.parametrize("kind", ["multinomial", "bernoulli"])
def test_a_textbook_model_is_then_exactly_one_that_was_taught_the_merged_labels(classroom, kind, ledger):
    engine, expected = (classroom(ledger_entries=ledger, text={"kind": kind}) for _ in range(2))
    engine.teach(feed(200))
    expected.teach(relabelled(feed(200), "invoices", "billing"))
    answer = engine.do(MergeRequest(old="Invoices", into="billing"))
    assert answer == {"model": "text", "old": "invoices", "into": "billing", "lessons": answer["lessons"]}
    for each in (engine, expected):
        each.teach([{"id": f"m{number}", "forget": True} for number in range(190, 200)])
    assert digests(engine.status()) == digests(expected.status())


def test_merged_numbers_have_the_mean_and_variance_of_both_classes(classroom):
    records = [{"features": {"size": n % 7 + 10 * (n % 3)}, "label": "abc"[n % 3]} for n in range(60)]
    engine, expected = (classroom(records={"kind": "mixed"}) for _ in range(2))
    engine.teach(records)
    expected.teach(relabelled(records, "a", "b"))
    engine.do(MergeRequest(old="a", into="b"))
    ours, theirs = (each.send(features={"size": 19})["probabilities"] for each in (engine, expected))
    assert ours == pytest.approx(theirs)


@pytest.mark.parametrize("settings", [{}, {"half_life": 50}, {"encoder": "minilm"}])
def test_after_a_merge_every_lesson_can_still_be_subtracted_whole(classroom, encoder, settings):
    engine = classroom(text=settings)
    engine.teach(row | {"by": "ann"} for row in feed(200))
    engine.teach({"id": f"m{number}", "label": "returns", "by": "bob"} for number in range(30))
    engine.do(MergeRequest(old="invoices", into="billing"))
    engine.do(MergeRequest(old="billing", into="delivery"))
    engine.do(UndoRequest(by="bob"))
    assert engine.model()["classes"]["returns"] == sum(row["label"] == "returns" for row in feed(200))
    assert accuracy(engine, relabelled(relabelled(feed(100, 500), "invoices", "billing"), "billing", "delivery")) > 0.95
    engine.do(UndoRequest(by="ann"))
    assert (engine.model()["vocabulary"], engine.model()["digest"]) == (0, classroom().model()["digest"])


def test_an_erasure_after_a_merge_leaves_none_of_its_words(engine):
    engine.teach([*feed(100), {"id": "secret", "text": "zanzibar billing1", "label": "invoices"}])
    engine.do(MergeRequest(old="invoices", into="billing"))
    assert engine.model()["vocabulary"] > 0 and "zanzibar" in dict(engine.explain(text="zanzibar")["terms"])
    engine.do(EraseRequest(id="secret"))
    assert "zanzibar" not in dict(engine.explain(text="zanzibar")["terms"])


@pytest.mark.parametrize("cleanly", [False, True])
def test_former_names_lead_to_the_class_in_a_model_and_its_shadow_after_a_restart(classroom, tmp_path, cleanly):
    models = {"candidate": {"shadows": "text", "kind": "multinomial"}}
    engine = classroom(tmp_path, **models)
    engine.teach(feed(100))
    engine.do(MergeRequest(old="invoices", into="billing"))
    engine.do(RenameRequest(old="billing", new="money"))
    engine.do(RetireRequest(label="returns"))
    before = digests(engine.status())
    if cleanly:
        engine.state.snapshotter.take()
    engine.close()
    engine = classroom(tmp_path, **models)
    assert digests(engine.status()) == before
    outcomes = engine.teach({"text": "a", "label": label} for label in ("INVOICES", "billing", "Returns"))
    assert outcomes == ["learned", "learned", "refused"]
    for name in ("text", "candidate"):
        assert engine.model(name)["classes"] == before[name][1] | {"money": before[name][1]["money"] + 2}
        assert engine.classify([{"text": "returns1", "model": name}])[0]["probabilities"].keys() == {
            "money",
            "delivery",
        }


def test_a_shadow_that_lacks_one_of_the_classes_follows_all_the_same(classroom):
    engine = classroom(history={"text": False})
    engine.teach(feed(40))
    engine.configure({"candidate": {"shadows": "text", "kind": "multinomial"}})
    engine.teach([{"text": "a", "label": "invoices"}, {"text": "b", "label": "delivery"}])
    engine.do(MergeRequest(old="invoices", into="billing"))
    engine.do(MergeRequest(old="returns", into="delivery"))
    engine.send(text="c", label="returns", model="candidate")
    assert engine.model("candidate")["classes"] == {"billing": 1, "delivery": 2}


def test_replicas_agree_and_a_label_that_waited_goes_to_the_merged_class(cluster):
    first, second = cluster
    first.read(*(InputRecord(0, **row) for row in feed(80)))
    second.read(InputRecord(1, id="late", label="invoices"))
    cluster.settle()
    second.do(MergeRequest(old="invoices", into="billing"))
    first.do(RetireRequest(label="returns"))
    first.read(InputRecord(0, id="late", text="invoices1"))
    assert cluster.settle().labels("late") == ["billing"]
    assert [each.views.status()["models"]["text"]["retired"] for each in cluster] == [["returns"]] * 2


def test_a_described_class_is_merged_and_stays_so_under_the_same_config(classroom, encoder):
    text = {"encoder": "minilm", "descriptions": {"billing": "invoice", "refunds": "refund", "delivery": "parcel"}}
    engine = classroom(text=text)
    engine.send(text="invoice", label="billing")
    engine.do(MergeRequest(old="billing", into="refunds"))
    before = engine.send(text="refund")["probabilities"]
    engine.configure({"text": text | {"precision": 0.9}})
    assert engine.send(text="refund")["probabilities"] == pytest.approx(before)
    assert (before.keys(), engine.model()["classes"]) == ({"refunds", "delivery"}, {"refunds": 1})


@pytest.mark.parametrize("change", [RenameRequest(old="returns", new="back"), MergeRequest(old="returns", into="back")])
def test_the_positive_class_is_still_flagged_under_its_new_name(classroom, change):
    engine = classroom(text={"positive": "returns", "false_positive_budget": 0.05})
    engine.teach(feed(400) + [{"text": "back", "label": "back"}] * isinstance(change, MergeRequest))
    engine.do(change)
    engine.teach(feed(400, 400))
    assert engine.send(text="returns1 returns2 returns3 returns4")["flagged"]
    assert (engine.model()["positive"], engine.model()["warnings"]) == ("back", [])


@pytest.mark.parametrize("kind", KINDS)
def test_a_retired_class_is_neither_predicted_nor_taught_until_it_is_brought_back(classroom, kind):
    engine = classroom(text={"kind": kind})
    engine.teach(feed(400))
    theirs = [row for row in feed(200, 400) if row["label"] == "returns"]
    before = engine.model()["digest"], engine.classify(theirs)
    assert engine.do(RetireRequest(label="returns"))["retired"]
    for answer in engine.classify(theirs):
        assert answer["probabilities"].keys() == set(QUEUES) - {"returns"} >= {answer["label"]}
        assert sum(answer["probabilities"].values()) == pytest.approx(1) and not answer["sure"]
    why = engine.explain(text=theirs[0]["text"])
    assert "returns" not in (why["label"], why["against"])
    assert accuracy(engine, [row for row in feed(200, 400) if row not in theirs]) > 0.95
    assert "is retired" in engine.send(**theirs[0])["error"]
    assert "nothing changed" in engine.do(RetireRequest(label="returns"))["warning"]
    engine.do(RetireRequest(label="returns", undo=True))
    assert engine.model()["digest"] == before[0]
    assert [each["probabilities"] for each in engine.classify(theirs)] == [each["probabilities"] for each in before[1]]
    assert engine.send(**theirs[0])["outcome"] == "learned"


def test_a_retired_classs_messages_are_learned_as_anothers_and_nothing_counts_as_sorted(engine):
    engine.teach(synthetic(600, labels=("returns",) * 5 + QUEUES))
    engine.do(RetireRequest(label="returns"))
    engine.teach(relabelled(feed(600, 600), "returns", "delivery"))
    assert accuracy(engine, relabelled(feed(200, 2000), "returns", "delivery")) > 0.95
    assert not engine.state.fold.model("text").state.order.is_sorted and engine.model()["healthy"]


@pytest.mark.parametrize("kind", KINDS[:2])
def test_the_library_gets_a_model_without_its_retired_classes(cli, tmp_path, kind):
    cli("learn", write_jsonl(tmp_path / "a.jsonl", feed(60)), config=f'models.text.kind = "{kind}"')
    assert cli("retire", "returns").out.startswith("returns is retired in text, with")
    assert set(load(tmp_path / "state", "text").predict_proba_one("returns1")) == set(QUEUES) - {"returns"}


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [
        (("merge", "billing", "Billing"), "can't be merged with itself"),
        (("merge", "biling", "delivery"), "no model has the class 'biling'; the nearest is 'billing'"),
        (("merge", "billing", "delivry"), "has no class 'delivry'; the nearest is 'delivery'"),
        (("merge", "invoices", "delivery"), "that is 'billing' by now"),
        (("merge", "billing", "returns"), "is retired"),
        (("merge", "billing", " "), "only spaces"),
        (("merge", "spam", "ham"), "a filter model can't be renamed, merged or retired"),
        (("retire", "spam"), "a filter model can't be renamed, merged or retired"),
        (("retire", "billing"), "needs two classes"),
        (("retire", "nothing", "--undo"), "no model has the class"),
        (("retire", "billing", "--model", "nobody"), "no model is named"),
        (("rename", "billing", "returns"), "use merge"),
    ],
)
def test_a_change_that_cannot_work_is_one_line_and_changes_nothing(cli, tmp_path, arguments, fault):
    mails = [{"email": raw.decode(), "label": label} for label, raw in synthetic_mail(6)]
    cli("learn", write_jsonl(tmp_path / "a.jsonl", feed(40) + mails))
    assert (cli("merge", "invoices", "billing").status, cli("retire", "returns").status) == (0, 0)
    before, ran = cli("status").out.partition("\n")[2], cli(*arguments)
    assert (ran.status, ran.err.count("\n"), fault in ran.err) == (2, 1, True), ran.err
    assert cli("status").out.partition("\n")[2] == before


def test_a_daemon_merges_and_retires_by_http_and_names_the_confused_pairs(daemon, cli):
    running = daemon()
    split = [
        row | {"label": "invoices"} if n % 2 and row["label"] == "billing" else row for n, row in enumerate(feed(300))
    ]
    running.post(split + unlabelled(feed(20, 300)))
    (pair, *_) = running.model()["quality"]["confused"]
    assert (pair["first"], pair["second"]) == ("billing", "invoices") and pair["share"] > 0.15
    assert "confused  billing and invoices" in cli("status").out
    assert running.http.post("/v1/merge", json={"old": "invoices", "into": "billing"}).status_code == 200
    assert running.http.post("/v1/retire", json={"label": "returns"}).json()["retired"]
    assert running.http.post("/v1/retire", json={"label": "billing"}).status_code == 422
    assert running.model()["quality"]["accuracy"] > 0.9 and running.model()["retired"] == ["returns"]


def test_a_shadows_classes_change_only_with_its_models(classroom):
    engine = classroom(candidate={"shadows": "text"})
    engine.teach(feed(20))
    with pytest.raises(Refusal, match="is a shadow"):
        engine.do(MergeRequest(model="candidate", old="invoices", into="billing"))


def test_a_rename_says_when_it_takes_over_a_former_name(engine):
    engine.teach(feed(20))
    engine.do(MergeRequest(old="invoices", into="billing"))
    assert "went to 'billing' until now" in engine.do(RenameRequest(old="returns", new="invoices"))["warning"]
    assert "warning" not in engine.do(RenameRequest(old="invoices", new="returns"))


@pytest.mark.accuracy
@pytest.mark.parametrize("ledger", [None, 100])
@pytest.mark.parametrize("seed", range(4))
def test_on_banking77_a_merge_is_within_a_point_of_having_been_taught_so(classroom, seed, ledger):
    train, test = rows("banking77-train"), rows("banking77-test")
    classes = random.Random(seed).sample(sorted({row["label"] for row in train}), 20)
    train, test = ([row for row in each if row["label"] in classes] for each in (train, test))
    random.Random(seed).shuffle(train)
    engine, expected = classroom(ledger_entries=ledger), classroom()
    engine.teach(train)
    (pair, *_) = engine.model()["quality"]["confused"]
    old, into = pair["first"], pair["second"]
    engine.do(MergeRequest(old=old, into=into))
    expected.teach(relabelled(train, old, into))
    test = relabelled(test, old, into)
    assert accuracy(engine, test) > accuracy(expected, test) - 0.01


def test_a_prior_by_class_follows_a_rename(classroom):
    engine = classroom(text={"kind": "multinomial", "prior": {"ham": 0.9, "spam": 0.1}})
    engine.teach(synthetic(20))
    engine.do(RenameRequest(old="ham", new="good"))
    assert engine.send(text="unknown")["probabilities"]["good"] == pytest.approx(0.9) and engine.model()["ready"]


def test_a_label_that_was_overtaken_loses_even_to_a_retired_class(cluster):
    first = cluster[0]
    content, early, late = (
        InputRecord(n, id="x", **fields)
        for n, fields in enumerate(({"text": "a"}, {"label": "billing"}, {"label": "returns"}))
    )
    first.read(*(InputRecord(0, **row) for row in feed(20)), content, late)
    first.do(RetireRequest(label="returns"))
    first.read(early)
    assert cluster.settle().labels("x") == ["returns"]
