import pytest

from streamnb.engine.actions.requests import (
    EraseRequest,
    LabelClusterRequest,
    PromoteRequest,
    RenameRequest,
    UndoRequest,
)
from streamnb.errors import Failure, Refusal
from streamnb.models.margin.model import MarginModel
from tests.support import files_with, synthetic, synthetic_mail, write_jsonl

PAIR = {"text": {"kind": "multinomial"}, "candidate": {"shadows": "text"}}
CONFIG = 'models.text.kind = "multinomial"\nmodels.candidate.shadows = "text"'


def learned(model):
    return model["kind"], model["digest"], model["classes"]


def varied_feed():
    """Lessons, late labels, corrections and a forgetting."""
    unlabelled = list(synthetic(30, 100))
    return [
        *synthetic(100),
        *(row | {"label": None} for row in unlabelled),
        *({"id": row["id"], "label": row["label"], "by": "late"} for row in unlabelled),
        {"id": "m1", "label": "third"},
        {"id": "m2", "forget": True},
    ]


def test_a_shadow_learns_what_it_would_alone_and_changes_no_prediction(classroom):
    pair, alone, margin = classroom(**PAIR), classroom(text=PAIR["text"]), classroom()
    for part in (varied_feed()[:130], varied_feed()[130:]):
        assert pair.answers(part) == alone.answers(part)
        margin.teach(part)
    assert (learned(pair.model()), learned(pair.model("candidate"))) == (
        learned(alone.model()),
        learned(margin.model()),
    )
    assert pair.model("candidate")["quality"] == margin.model()["quality"]
    assert pair.do(UndoRequest(by="late", model="text")) == margin.do(UndoRequest(by="late")) == {"lessons": 30}
    assert learned(pair.model("candidate")) == learned(margin.model())


@pytest.mark.parametrize("cleanly", [False, True])
def test_promoting_swaps_the_names_and_the_same_config_still_fits(classroom, tmp_path, cleanly):
    engine = classroom(tmp_path, **PAIR)
    engine.teach(synthetic(100))
    engine.send(id="late", text="ham1 ham2")
    old, new = learned(engine.model()), learned(engine.model("candidate"))
    engine.do(PromoteRequest(model="candidate", force=True))
    if cleanly:
        engine.state.snapshotter.take()
    engine.close()
    engine = classroom(tmp_path, **PAIR)
    assert (learned(engine.model()), learned(engine.model("candidate"))) == (new, old)
    assert (engine.model()["shadows"], engine.model("candidate")["shadows"]) == (None, "text")
    assert engine.teach([{"id": "late", "label": "third"}, {"id": "m1", "label": "third"}]) == ["learned", "corrected"]
    engine.do(PromoteRequest(model="candidate", force=True))
    assert (engine.model()["kind"], engine.model()["classes"]["third"]) == ("multinomial", 2)


def test_a_section_keeps_describing_the_model_that_it_made(classroom, tmp_path):
    engine = classroom(tmp_path, **PAIR)
    engine.teach(synthetic(10))
    engine.do(PromoteRequest(model="candidate", force=True))
    engine.configure({"candidate": {"precision": 0.9}})
    assert [engine.model(name)["settings"]["precision"] for name in ("text", "candidate")] == [0.9, 0.95]
    engine.configure({"candidate": {"shadows": ""}})
    engine.teach(synthetic(10, 10))
    assert [sum(engine.model(name)["classes"].values()) for name in ("text", "candidate")] == [20, 10]


def test_a_promotion_keeps_the_precision_and_names_what_is_lost(classroom):
    engine = classroom(text={"precision": 0.99}, plain={"shadows": "text", "kind": "multinomial"})
    engine.teach(synthetic(10))
    assert (
        "refuses messages of these kinds: features" in engine.do(PromoteRequest(model="plain", force=True))["warning"]
    )
    assert engine.model()["settings"]["precision"] == 0.99


@pytest.mark.parametrize("ending", [{"shadows": ""}, {}])
def test_a_promoted_shadow_keeps_what_it_inherited_when_the_old_model_stops_following(classroom, ending):
    old = {"kind": "multinomial", "precision": 0.99}
    engine = classroom(text=old, candidate={"shadows": "text"})
    engine.teach(synthetic(10))
    engine.do(PromoteRequest(model="candidate", force=True))
    engine.configure({"text": old, "candidate": ending})
    assert (engine.model()["settings"]["precision"], engine.model("candidate")["shadows"]) == (0.99, None)
    assert engine.send(id="m1", label="third") == {"id": "m1", "model": "text", "outcome": "corrected"}
    assert engine.send(id="m2", forget=True)["outcome"] == "forgotten"


def test_a_new_shadow_knows_the_former_names_of_classes(classroom):
    engine = classroom(text=PAIR["text"])
    engine.send(text="a card", label="cards")
    engine.do(RenameRequest(old="cards", new="payments"))
    engine.configure(PAIR)
    engine.send(text="another card", label="cards")
    assert engine.model("candidate")["classes"] == {"payments": 2}


def test_after_a_promotion_an_older_lesson_is_corrected_in_the_model_that_has_it(classroom):
    engine = classroom(text=PAIR["text"], history={"text": False})
    engine.teach(synthetic(10))
    engine.configure(PAIR)
    engine.teach(synthetic(10, 10))
    engine.do(PromoteRequest(model="candidate", force=True))
    assert engine.send(id="m1", label="third") == {"id": "m1", "model": "candidate", "outcome": "corrected"}


def test_a_shadow_can_be_taught_by_name_and_later_corrections_reach_both(classroom):
    engine = classroom(text=PAIR["text"], history={"text": False})
    engine.teach(synthetic(20))
    engine.configure(PAIR)
    engine.teach(row | {"model": "candidate"} for row in synthetic(20))
    assert engine.send(id="m1", label="third")["model"] == "text"
    assert engine.model()["classes"] == engine.model("candidate")["classes"]


def test_a_shadow_skips_and_counts_what_it_cannot_take(classroom):
    engine = classroom(old={"shadows": "text", "kind": "filter"})
    outcomes = engine.teach(
        [{"text": "a", "label": "Spam"}, {"text": "b", "label": "x"}, {"text": "c", "features": {}, "label": "ham"}]
    )
    assert (outcomes, engine.model("old")["classes"], engine.model("old")["skipped"]) == (
        ["learned"] * 3,
        {"spam": 1},
        2,
    )


def test_a_shadows_fault_stops_only_the_shadow(classroom, monkeypatch):
    pair, alone = classroom(**PAIR), classroom(text=PAIR["text"])
    assert pair.answers(synthetic(10)) == alone.answers(synthetic(10))
    monkeypatch.setattr(MarginModel, "score_and_add", lambda *_: 1 / 0)
    assert pair.answers(synthetic(10, 10)) == alone.answers(synthetic(10, 10))
    assert pair.model("candidate")["failure"] == "ZeroDivisionError"
    with pytest.raises(Refusal, match="has failed"):
        pair.do(PromoteRequest(model="candidate", force=True))


def test_a_clusters_label_and_an_erasure_reach_the_shadow(classroom, tmp_path):
    engine = classroom(tmp_path, **PAIR)
    engine.teach(row | {"label": None} for row in synthetic(300))
    taught = engine.do(LabelClusterRequest(model="text", cluster=engine.clusters()[0]["id"], label="found"))["lessons"]
    assert engine.model("candidate")["classes"] == {"found": taught} and taught
    engine.send(id="secret", text="zanzibar", label="found")
    assert engine.do(EraseRequest(id="secret"))["lessons"] == 1
    assert (engine.model("candidate")["classes"], files_with(b"zanzibar", tmp_path)) == ({"found": taught}, [])


@pytest.mark.parametrize(
    ("models", "fault"),
    [
        ({"a": {"shadows": "nobody"}}, "no model is named 'nobody'"),
        ({"a": {"shadows": "a"}}, "can't shadow itself"),
        ({"a": {"shadows": "b"}, "b": {"shadows": "a"}}, "is a shadow itself"),
        ({"a": {"shadows": "records", "kind": "multinomial"}}, "a multinomial model can't read features"),
        ({"a": {"shadows": "text", "kind": "mixed"}}, "a mixed model can't read text"),
    ],
)
def test_a_shadow_that_cannot_work_is_refused_and_nothing_changes(engine, models, fault):
    before = engine.status()
    with pytest.raises(Failure, match=fault):
        engine.configure(models)
    assert engine.status() == before


@pytest.mark.parametrize(
    ("name", "fault"), [("candidate", "learned nothing"), ("text", "no shadow"), ("x", "no model")]
)
def test_a_promotion_that_cannot_work_is_one_line(cli, name, fault):
    ran = cli("promote", name, config=CONFIG)
    assert (ran.status, ran.err.count("\n"), fault in ran.err) == (2, 1, True)


def test_through_a_daemon_status_and_metrics_compare_them(cli, daemon, tmp_path):
    (tmp_path / "pair.toml").write_text(CONFIG)
    running = daemon("--config", tmp_path / "pair.toml")
    running.post(list(synthetic(200)))
    assert [line.split()[:2] for line in cli("status").out.splitlines()[-2:]] == [
        ["text", "multinomial"],
        ["candidate", "margin"],
    ]
    assert (
        running.metric("accuracy_ratio", model="candidate") > 0.9 < running.metric("sure_accuracy_ratio", model="text")
    )
    assert abs(running.metric("shadow_lead_ratio")) < running.metric("shadow_lead_uncertainty_ratio") < 0.05
    ran = cli("promote", "candidate", config=CONFIG)
    assert (ran.status, cli("status", config=CONFIG).err) == (0, "")
    assert running.metric("model_info", model="text", kind="margin", section="candidate") == 1
    assert running.post({"text": "ham1", "features": {"a": 1}})["model"] == "text"


def test_renaming_keeps_the_counts_and_the_ledger_in_a_model_and_its_shadow(classroom):
    engine, expected = classroom(**PAIR), classroom(**PAIR)
    engine.teach(row | {"by": row["id"]} for row in synthetic(50))
    expected.teach(row | {"by": row["id"], "label": row["label"].replace("ham", "good")} for row in synthetic(50))
    engine.do(RenameRequest(old="ham", new="good"))
    for each in (engine, expected):
        each.do(UndoRequest(by="m1"))
        each.send(id="m2", label="good")
    for name in PAIR:
        assert learned(engine.model(name)) == learned(expected.model(name))
        assert engine.model(name)["quality"] == expected.model(name)["quality"]


def test_a_file_that_is_run_again_does_not_bring_the_old_name_back(cli, tmp_path):
    feed = write_jsonl(tmp_path / "a.jsonl", synthetic(30))
    cli("run", feed)
    assert cli("rename", "ham", "good", "--model", "text").status == 0
    assert cli("learn", feed).out == "30 already known\n"


@pytest.mark.parametrize(
    ("action", "fault"),
    [
        (RenameRequest(model="text", old="ham", new="spam"), "already has"),
        (RenameRequest(model="text", old="eggs", new="toast"), "has no class"),
        (RenameRequest(model="text", old="ham", new=" "), "only spaces"),
        (RenameRequest(model="mail", old="ham", new="good"), "can't be renamed"),
        (RenameRequest(old="ham", new="good"), "more than one model"),
    ],
)
def test_a_renaming_that_cannot_work_changes_nothing(engine, action, fault):
    engine.teach(synthetic(10))
    engine.teach_mail(synthetic_mail(10))
    before = learned(engine.model()), learned(engine.model("mail"))
    with pytest.raises(Refusal, match=fault):
        engine.do(action)
    assert (learned(engine.model()), learned(engine.model("mail"))) == before


def test_the_shadow_of_a_stored_filter_is_a_filter_without_that_filters_section(classroom):
    engine = classroom(inbound={"kind": "filter"})
    engine.configure({"next": {"shadows": "inbound"}})
    assert engine.model("next")["kind"] == "filter"
