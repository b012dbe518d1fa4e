"""How right the models are on public corpora, with their defaults."""

import json
import random
from collections import Counter, defaultdict
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score, adjusted_rand_score, normalized_mutual_info_score, roc_auc_score

from benchmarks import learners, peers
from benchmarks.harness import command, corpus, engine, mails, main, scratch, seconds, spread, submit
from streamnb import SpamFilter
from streamnb.engine.actions.requests import MergeRequest
from streamnb.engine.engine import Engine
from streamnb.messages.message import Message
from tests import feeds, helpdesk, mail_users
from tests.disguises import DISGUISES, disguised, padding
from tests.everyday import everyday_mails
from tests.models.streams import blobs, burst, streamed, table
from tests.support import data, indexed, rows, write_jsonl

SEEDS = range(5)


def evaluate(*arguments: Any, config: str = "") -> dict[str, Any]:
    path = scratch() / "config.toml"
    path.write_text(config)
    figures: dict[str, Any] = json.loads(command("evaluate", *arguments, "--json", "--config", path))
    return figures


def ranking() -> None:
    """100 x (1 - ROC area), test-then-train from empty, beside bogofilter"""
    sets = {name: (corpus() / name, indexed(corpus() / name)) for name in ("index", "index.shuffled")}
    for name in ("enron1", "enron2", "enron3"):
        sets[name] = data(f"{name}.jsonl.gz"), [(row["label"], row["text"].encode()) for row in rows(name)]
    for name, (path, labelled) in sets.items():
        ours = evaluate(path, config='[models.text]\nkind = "filter"')["roc_area"]
        words, scores = scratch(), []
        for label, raw in labelled:
            scores.append(float(peers.bogofilter(words, "-TT", input=raw) or 0.52))  # its score for unknown mail
            peers.bogofilter(words, "-s" if label == "spam" else "-n", input=raw)
        theirs = roc_auc_score([label == "spam" for label, _ in labelled], scores)
        print(f"  {name:<16}streamnb {100 * (1 - ours):.3f}   bogofilter {100 * (1 - theirs):.3f}", flush=True)


def disguises() -> None:
    """spam caught, after learning the first 4,000 of the shuffled corpus; bogofilter at its own cut-off"""
    labelled, ours, words = indexed(corpus() / "index.shuffled"), SpamFilter(), scratch()
    for label, raw in labelled[:4000]:
        ours.learn_one(raw, label)
        peers.bogofilter(words, "-s" if label == "spam" else "-n", input=raw)
    hams = [raw for label, raw in labelled[4000:] if label == "ham"]
    for name in ("ham, junked", *DISGUISES):
        batch, folder = disguised(labelled[4000:], name) if name in DISGUISES else hams, scratch()
        for number, raw in enumerate(batch):
            (folder / str(number)).write_bytes(raw)
        said = peers.bogofilter(words, "-b", "-T", input="\n".join(map(str, folder.iterdir())).encode() + b"\n")
        caught = np.mean([ours.verdict_one(raw) == "spam" for raw in batch])
        print(f"  {name:<28}streamnb {caught:.1%}   bogofilter {said.count(b' S ') / len(batch):.1%}", flush=True)
    texts, chance, ours = rows("enron1"), random.Random(0), SpamFilter()
    chance.shuffle(texts)
    ours.learn_many([row["text"] for row in texts[:3500]], [row["label"] for row in texts[:3500]])
    ham, spam = ([row["text"] for row in texts[3500:] if row["label"] == label] for label in ("ham", "spam"))
    padded = [f"{padding(ham, chance)}\n{text}" for text in spam]
    caught, junked = (np.mean([ours.verdict_one(text) == "spam" for text in each]) for each in (padded, ham))
    print(f"  Enron 1, ham before, without headers: {caught:.1%} caught, and {junked:.2%} of ham junked")


def verdicts() -> None:
    """the SpamAssassin corpus in date order, after its first 1,000 messages"""
    running = engine(mail={"clusters": 0})
    results = submit(running, [Message("email", raw, label) for label, raw in mails()])
    counts = Counter(
        (label, result["verdict"]) for (label, _), result in zip(mails()[1000:], results[1000:], strict=True)
    )
    for label in ("ham", "spam"):
        row = {verdict: counts[label, verdict] for verdict in ("ham", "unsure", "spam")}
        print(
            f"  {label:<6}" + "   ".join(f"{verdict} {n} ({n / sum(row.values()):.2%})" for verdict, n in row.items())
        )


def unfamiliar() -> None:
    """the verdicts on model-written everyday mail, after the whole SpamAssassin corpus"""
    submit(running := engine(mail={}), [Message("email", raw, label) for label, raw in mails()])
    answers = running.wait(running.pipeline.classify([Message("email", raw) for raw in everyday_mails()])).answers()
    print(f"  {dict(Counter(answer['verdict'] for answer in answers))}")


def users() -> None:
    """one careless user after 3,000 lessons, five honest ones after 1,000, and five who report only spam after 2,000"""
    for name in ("index", "index.shuffled"):
        labelled = indexed(corpus() / name)
        for personal in (True, False):
            print(f"  {name}, personal = {str(personal).lower()}")
            junking, rescuing = (
                mail_users.careless(engine(mail={"personal": personal}), labelled, e) for e in ("spam", "ham")
            )
            print(f"    500 hams reported: {junking.junked:.2%} of the others' ham junked")
            print(f"    200 spams rescued: {rescuing.caught:.1%} caught, from {rescuing.caught_before:.1%}")
            for title, flags in (("honest", (1000, ["ham", "spam"])), ("only spam", (2000, ["spam"]))):
                errors, junked, missed = mail_users.honest(engine(mail={"personal": personal}), labelled, *flags)
                print(
                    f"    {title}: {errors} errors, {junked:.2%} of ham junked, {missed:.1%} of spam missed", flush=True
                )


def feedback() -> None:
    """the SpamAssassin corpus in date order and shuffled, with fewer or later labels"""
    for flags in ("--feedback all", "--feedback mistakes-and-unsure", "--feedback mistakes", "--delay 100"):
        for name in ("index", "index.shuffled"):
            figures = evaluate(corpus() / name, *flags.split())
            print(
                f"  {flags:<32}{name:<16}100 x (1 - ROC area) {100 * (1 - figures['roc_area']):.3f}"
                f"   calibration error {figures['calibration_error']:.4f}   log-loss {figures['log_loss']:.3f}"
            )


def text() -> None:
    """held-out accuracy and log-loss. The peers get word pairs, and the best of their settings on the test set"""
    for name in ("banking77", "20news"):
        train, test = rows(f"{name}-train"), rows(f"{name}-test")
        few = write_jsonl(scratch() / "few.jsonl", train[:200])
        for kind in ("margin", "multinomial"):
            config, held_out = (
                f'[models.text]\nkind = "{kind}"\nclusters = 0',
                ("--test", data(f"{name}-test.jsonl.gz")),
            )
            whole, start = (evaluate(path, *held_out, config=config) for path in (data(f"{name}-train.jsonl.gz"), few))
            figures = f"log-loss {whole['log_loss']:.3f}, calibration error {whole['calibration_error']:.3f}"
            print(f"  {name:<12}{kind:<28}{whole['accuracy']:.4f}   {figures}; with 200 labels {start['accuracy']:.3f}")
        for peer, (predict, settings) in learners.PEERS.items():
            tried = {
                each: accuracy_score([row["label"] for row in test], predict(train, test, each)) for each in settings
            }
            print(
                f"  {name:<12}{peer:<28}{max(tried.values()):.4f}   with {max(tried, key=tried.__getitem__)}",
                flush=True,
            )


def help_desk() -> None:
    """held-out accuracy on Banking77 as a help desk stores it; and SMS whose label depends on an attribute too"""
    train, test = rows("banking77-train"), rows("banking77-test")
    files = {"clean": [data("banking77-train.jsonl.gz"), data("banking77-test.jsonl.gz")]}
    for name, dress in helpdesk.DRESSES.items():
        files[name] = [write_jsonl(scratch() / "t.jsonl", helpdesk.dressed(part, dress)) for part in (train, test)]
    files["a help desk's CSV"] = [helpdesk.write_export(scratch() / "t.csv", part) for part in (train, test)]
    for name, (lessons, held_out) in files.items():
        print(f"  {name:<28}{evaluate(lessons, '--test', held_out)['accuracy']:.4f}", flush=True)
    gold = helpdesk.with_gold_customers(rows("sms"))
    for name, feed in ("its tier", gold), ("five more", helpdesk.dressed(gold, helpdesk.with_useless_attributes)):
        accuracy = evaluate(write_jsonl(scratch() / "t.jsonl", feed))["accuracy"]
        print(f"  SMS with {name:<19}{accuracy:.4f}, test-then-train", flush=True)


def streams() -> None:
    """test-then-train accuracy, beside the textbook model"""
    tables = ["adult.csv.gz", "iris.csv", "wine.csv", "mushroom.csv", "house-votes.csv"]
    sets = {"sms.jsonl.gz": "multinomial", "banking77-train.jsonl.gz": "multinomial"}
    for name, textbook in (sets | {f"tables/{name}": "mixed" for name in tables}).items():
        ours, theirs = (
            evaluate(data(name), "--model", "one", config=f'[models.one]\nkind = "{kind}"\nclusters = 0')["accuracy"]
            for kind in ("margin", textbook)
        )
        print(f"  {name:<28}margin {ours:.4f}   {textbook} {theirs:.4f}", flush=True)
    swapped = {"ham": "spam", "spam": "ham"}
    feed = [
        (row["text"], row["label"] if n < 3000 else swapped[row["label"]]) for n, row in enumerate(rows("sms")[:4000])
    ]
    for kind in ("margin", "multinomial"):
        answers = submit(engine(text={"kind": kind, "half_life": 200}), [Message("text", *pair) for pair in feed])
        wrong = [answer["label"] != label for answer, (_, label) in zip(answers, feed, strict=True)][3000:]
        print(f"  SMS, half-life 200, {kind}: {sum(wrong)} errors in 1,000 after a swap, {sum(wrong[800:])} after 800")


def sure() -> None:
    """test-then-train with the default precision of 0.95"""
    for name in ("banking77-train", "20news-train"):
        feed = rows(name)
        answers = submit(engine(text={}), [Message("text", row["text"], row["label"]) for row in feed])
        right = [answer["label"] == row["label"] for answer, row in zip(answers, feed, strict=True) if answer["sure"]]
        late = np.mean([answer["sure"] for answer in answers[2 * len(feed) // 3 :]])
        print(f"  {name:<18}{np.mean(right):.2%} of the sure are right, and {late:.1%} of the last third is sure")


def order() -> None:
    """held out, after mixed and sorted lessons: the accuracy, the share that is sure, and the accuracy of that"""
    for name in ("banking77", "20news"):
        train, test = rows(f"{name}-train"), rows(f"{name}-test")
        for title, feed in (("mixed", train), ("sorted", feeds.by_class(train))):
            feeds.send(running := engine(text={}), feed)
            answers = feeds.classify(running, test)
            rights, sure = np.array(feeds.are_right(answers, test)), np.array([each["sure"] for each in answers])
            print(
                f"  {name:<12}{title:<8}{rights.mean():.3f}   {sure.mean():.3f}   {rights[sure].mean():.3f}", flush=True
            )
    lessons, new = (indexed(corpus() / "index.shuffled")[part] for part in (slice(3000), slice(3000, None)))
    for first in ("mixed", "spam", "ham"):
        ordered, running = sorted(lessons, key=lambda pair: pair[0] != first), engine(mail={})
        submit(running, [Message("email", raw, label) for label, raw in ordered])
        scores = [answer["score"] for answer in submit(running, [Message("email", raw) for _, raw in new])]
        error = 1 - roc_auc_score([label == "spam" for label, _ in new], scores)
        print(f"  3,000 mails, {first} first: 100 x (1 - ROC area) {100 * error:.3f}", flush=True)


def changes() -> None:
    """held out on Banking77: a merge beside the merged labels from the start, and a seeded shadow beside its model"""

    def accuracy(running: Engine, test: list[dict[str, Any]], model: str = "text") -> float:
        return float(np.mean(feeds.are_right(feeds.classify(running, [row | {"model": model} for row in test]), test)))

    train, test = rows("banking77-train"), rows("banking77-test")
    for ledger in (None, 100):
        gaps = []
        for seed in SEEDS:
            classes = random.Random(seed).sample(sorted({row["label"] for row in train}), 20)
            lessons, new = ([row for row in each if row["label"] in classes] for each in (train, test))
            (merged := engine()).configure({}, ledger)
            feeds.send(merged, lessons)
            (pair, *_) = merged.views.models()["text"]["quality"]["confused"]
            merged.wait(merged.operator.act(MergeRequest(old=pair["first"], into=pair["second"])))
            lessons, new = (feeds.relabelled(each, pair["first"], pair["second"]) for each in (lessons, new))
            feeds.send(taught := engine(), lessons)
            gaps.append(100 * (accuracy(merged, new) - accuracy(taught, new)))
        print(
            f"  the most confused two of 20 classes, ledger_entries {ledger}: {spread(gaps, '+.2f')} points", flush=True
        )
    for share in (1.0, 0.1):
        chance = random.Random(0)
        feeds.send(running := engine(), [row if chance.random() < share else row | {"label": None} for row in train])
        running.configure({"candidate": {"shadows": "text"}})
        took = seconds(running.wait, running.seeder.run())
        both = f"{accuracy(running, test, 'candidate'):.3f} beside {accuracy(running, test):.3f}"
        print(f"  a shadow, with {share:.0%} of the labels: {both}, seeded in {took:.1f} s", flush=True)


def unknown() -> None:
    """the share that is sure after learning twelve of Banking77's classes, over five draws of them"""
    shares: defaultdict[str, list[float]] = defaultdict(list)
    for seed in SEEDS:
        train, test = feeds.some_classes("banking77", seed)
        feeds.send(running := engine(text={}), train)
        others = [row for row in rows("banking77-test") if row not in test]
        for name, feed in {"own": test, "other queues": others, "SMS": rows("sms"), "noise": feeds.noise(1000)}.items():
            shares[name].append(float(np.mean([answer["sure"] for answer in feeds.classify(running, feed)])))
    print("".join(f"  {name} {spread(each, '.1%')}" for name, each in shares.items()))


def flags() -> None:
    """Adult with its rarer class thinned to 5% and a budget of 0.02: the second half, test-then-train, five draws"""
    shares: defaultdict[str, list[float]] = defaultdict(list)
    for seed in SEEDS:
        feed, rare = feeds.thinned_adult(seed)
        answers = feeds.send(engine(records={"positive": rare, "false_positive_budget": 0.02}), feed)[len(feed) // 2 :]
        are_rare = np.array([each["label"] == rare for each in feed[len(feed) // 2 :]])
        flagged = np.array([each["flagged"] for each in answers])
        shares["negatives flagged"].append(flagged[~are_rare].mean())
        shares["positives flagged"].append(flagged[are_rare].mean())
        shares["sure positives right"].append(are_rare[[e["sure"] and e["label"] == rare for e in answers]].mean())
    print("".join(f"  {name} {spread(each, '.1%')}" for name, each in shares.items()))


def drift() -> None:
    """30 feeds of twelve classes that drift, and 30 that are steady, of which every other is labelled through review"""
    for name in ("tickets", "banking77", "20news"):
        delays = [feeds.labels_until_named(engine(text={}), feeds.steady(name, seed), seed) for seed in range(30)]
        noticed = [delay for delay in delays if delay <= 150]
        print(f"  {name:<12}{len(noticed)} noticed within 150 labels, after {spread(noticed, '.0f')}", flush=True)
        for how, seeds in (("all", range(0, 30, 2)), ("review", range(1, 30, 2)), ("mistakes", range(15))):
            alarms, errors = np.array(
                [feeds.steady_trial(engine(text={}), feeds.steady(name, s), how) for s in seeds]
            ).T
            print(
                f"    {how:<10}{alarms.sum():.0f} alarms; the estimate is off by {spread(abs(errors), '.1%')}",
                flush=True,
            )


def few_labels() -> None:
    """held-out accuracy when a share of the feed has labels: without clusters, with them, and with `review` too"""
    for name in ("20news", "banking77"):
        for share in (0.02, 0.1, 0.2, 1):
            flags = data(f"{name}-train.jsonl.gz"), "--test", data(f"{name}-test.jsonl.gz"), "--label-share", share
            figures = [evaluate(*flags, config="[models.text]\nclusters = 0"), evaluate(*flags)]
            figures += [evaluate(*flags, "--feedback", "review")] if share < 1 else []
            print(f"  {name:<12}{share:>5.0%}" + "".join(f"{each['accuracy']:>9.3f}" for each in figures), flush=True)


def clusters() -> None:
    """agreement with the labels after one pass, over five seeds"""

    def report(name: str, xs: list[Any], labels: Any, classes: int | str, kind: str) -> None:
        found = [streamed(xs, classes, kind=kind, seed=seed).predict_many(xs) for seed in SEEDS]
        nmi, ari = (
            [score(labels, each) for each in found] for score in (normalized_mutual_info_score, adjusted_rand_score)
        )
        used = spread([len(set(each)) for each in found], ".0f")
        print(f"  {name}, {classes}: NMI {spread(nmi, '.3f')}, ARI {spread(ari, '.3f')}, classes {used}", flush=True)

    for name, classes in (("20news", 20), ("20news", "auto"), ("banking77", 77), ("banking77", "auto")):
        posts = rows(f"{name}-train") + rows(f"{name}-test")
        report(name, [post["text"] for post in posts], [post["label"] for post in posts], classes, "multinomial")
    for name in ("mushroom", "house-votes"):
        report(name, *table(name), 2, "mixed")
    for name in ("iris", "wine"):
        report(name, *table(name, float), "auto", "mixed")
    for count in (1, 3):
        report(f"{count} tilted blobs", *blobs(count, seed=0), "auto", "mixed")


def bursts() -> None:
    """each newsgroup as 200 new posts among 2,000 of six others: in one class, and their share of it; five seeds"""
    posts = rows("20news-train") + rows("20news-test")
    subjects = sorted({post["label"] for post in posts})
    for subject in subjects:
        found = [burst(posts, subject, seed) for seed in SEEDS]
        print(f"  {subject:<26}" + "  ".join(f"{share:.0%}" for share in np.median(found, axis=0)), flush=True)


if __name__ == "__main__":
    main(
        ranking,
        disguises,
        verdicts,
        unfamiliar,
        users,
        feedback,
        text,
        help_desk,
        streams,
        sure,
        order,
        changes,
        unknown,
        flags,
        drift,
        few_labels,
        clusters,
        bursts,
    )
