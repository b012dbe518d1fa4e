"""The spam filter ranks, calibrates and explains mail, also with few or one-sided labels."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from streamnb import SpamFilter
from streamnb.messages.message import Message
from tests.disguises import DISGUISES, disguised
from tests.everyday import everyday_mails
from tests.support import data, indexed, mail, synthetic_mail

NO_CLUSTERS = '[models.mail]\nclusters = 0\n[models.text]\nkind = "filter"\nclusters = 0'


def error(figures):
    return 100 * (1 - figures["roc_area"])


@pytest.mark.accuracy
@pytest.mark.parametrize(("name", "most"), [("enron1", 0.10), ("enron2", 0.03), ("enron3", 0.045)])
def test_ranking_on_enron(cli, name, most):
    assert error(cli("evaluate", data(f"{name}.jsonl.gz"), "--json", config=NO_CLUSTERS).json) <= most


@pytest.mark.parametrize(
    ("index", "feedback", "most"),
    [
        ("index", "all", 0.07),
        ("index.shuffled", "all", 0.04),
        ("index", "mistakes-and-unsure", 0.15),
        ("index.shuffled", "mistakes-and-unsure", 0.1),
    ],
)
def test_ranking_and_calibration_on_real_mail(cli, corpus, index, feedback, most):
    figures = cli("evaluate", corpus / index, "--feedback", feedback, "--json", config=NO_CLUSTERS).json
    assert error(figures) <= most
    assert figures["calibration_error"] < 0.02
    assert figures["log_loss"] <= 0.05


def test_from_empty_with_labels_only_for_mistakes_it_learns_both_classes(cli, corpus):
    figures = cli("evaluate", corpus / "index.shuffled", "--feedback", "mistakes", "--json", config=NO_CLUSTERS).json
    assert error(figures) <= 0.5


def test_disguised_spam_is_caught(corpus):
    labelled, model = indexed(corpus / "index.shuffled"), SpamFilter()
    model.learn_many([raw for _, raw in labelled[:4000]], [label for label, _ in labelled[:4000]])
    caught = {
        name: np.mean([model.verdict_one(raw) == "spam" for raw in disguised(labelled[4000:], name)])
        for name in DISGUISES
    }
    assert min(caught.values()) >= 0.9, caught
    assert np.mean([model.verdict_one(raw) == "spam" for label, raw in labelled[4000:] if label == "ham"]) <= 0.003


def test_everyday_mail_that_is_unlike_the_corpus_is_not_junked_until_it_is_taught_as_spam(corpus):
    labelled, model = indexed(corpus / "index"), SpamFilter()
    model.learn_many([raw for _, raw in labelled], [label for label, _ in labelled])
    assert sum(model.verdict_one(raw) == "spam" for raw in everyday_mails()) <= 1
    model.learn_one(everyday_mails()[1], "spam")
    assert model.verdict_one(everyday_mails()[2]) == "spam"


def test_a_padded_spam_is_explained_by_its_pitch(engine):
    engine.teach_mail(synthetic_mail(600))
    ham, spam = (
        [raw.decode().split("\n\n")[1] for each, raw in synthetic_mail(300, 600) if each == label]
        for label in ("ham", "spam")
    )
    padded = Message("email", mail("".join(ham[:100] + spam[:15])))
    answer = engine.wait(engine.views.explain(padded))
    terms = answer["explanation"]["terms"]
    assert (answer["verdict"], sum(weight for _, weight in terms)) == ("spam", pytest.approx(answer["score"]))
    assert "spam" in terms[0][0]


def test_the_cut_off_follows_the_budget(classroom, corpus):
    labelled, rates = indexed(corpus / "index"), {}
    spam = np.array([label == "spam" for label, _ in labelled[1000:]])
    for budget in (0.002, 0.0002):
        results = classroom(mail={"clusters": 0, "false_positive_budget": budget}).teach_mail(labelled)[1000:]
        called = np.array([result["verdict"] == "spam" for result in results])
        rates[budget] = called[~spam].mean(), 1 - called[spam].mean()
    assert rates[0.0002][0] < rates[0.002][0] <= 0.001
    assert rates[0.002][1] <= 0.10


def test_bootstrapping_in_two_blocks_is_as_good_as_interleaving(cli, corpus, tmp_path):
    lines = [line.replace(" ", f" {corpus}/") for line in (corpus / "index.shuffled").read_text().splitlines(True)]
    first, second = lines[:3023], lines[3023:]

    def trained_on(state, *parts):
        for part in (*parts, second):
            (tmp_path / "index").write_text("".join(part))
            ran = cli(
                "classify" if part is second else "learn", tmp_path / "index", "--state", state, config=NO_CLUSTERS
            )
        return 1 - roc_auc_score([line.startswith("spam") for line in second], [line["score"] for line in ran.lines])

    blocks = [[line for line in first if line.startswith(label)] for label in ("spam", "ham")]
    assert trained_on(tmp_path / "blocks", *blocks) <= 1.5 * trained_on(tmp_path / "mixed", first)


def test_with_one_class_scarce_it_is_unsure_and_says_which(engine):
    spam, ham = ([pair for pair in synthetic_mail(2100) if pair[0] == label] for label in ("spam", "ham"))
    for lessons in (spam[:1000], ham[:20]):
        engine.teach_mail(lessons)
        assert engine.send(email=mail("w1 w2 w3"))["verdict"] == engine.send(email=spam[0][1])["verdict"] == "unsure"
        assert not engine.model("mail")["ready"]
        assert engine.model("mail")["note"].startswith("short of ham")


def test_labels_only_for_mistakes_leave_the_probabilities_useful(classroom, corpus):
    engine, labelled = classroom(mail={"clusters": 0}), indexed(corpus / "index.shuffled")
    engine.teach_mail(labelled[:500])
    losses = []
    for label, raw in labelled[500:]:
        prediction = engine.send(email=raw)
        losses.append(-np.log(prediction["probabilities"][label]))
        if (prediction["verdict"] == "spam") != (label == "spam"):
            engine.send(id=prediction["id"], label=label)
    assert np.mean(losses) < 0.06
    digest = engine.model("mail")["digest"]
    engine.answers({"email": raw} for _, raw in synthetic_mail(200))
    assert engine.model("mail")["digest"] == digest  # mail that nobody reported is never counted


def test_endless_new_words_stay_under_the_cap(classroom):
    engine = classroom(mail={"max_features": 2000})
    engine.teach_mail((("ham", "spam")[i % 2], mail(" ".join(f"new{i}x{j}" for j in range(50)))) for i in range(200))
    assert 1500 < engine.model("mail")["vocabulary"] <= 2000
