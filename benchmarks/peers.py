"""The peers, each used in its ordinary fast way. As a program: `peers {copy,river} BROKER IN OUT FORMAT`."""

import email
import json
import re
import subprocess
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from kafka import KafkaConsumer, KafkaProducer
from river import feature_extraction, naive_bayes


def mail_text(raw: bytes) -> str:
    message = email.message_from_bytes(raw)
    parts = [part.get_payload(decode=True) for part in message.walk() if part.get_content_maintype() == "text"]
    return " ".join([str(message["subject"]), *(part.decode("latin-1") for part in parts if isinstance(part, bytes))])


class River:
    """River's usual pipeline tokenises twice, to score and to learn. Without it a text is tokenised once."""

    def __init__(self, pipeline: bool = False) -> None:
        words, bayes = feature_extraction.BagOfWords(), naive_bayes.MultinomialNB()
        self.transform, self.model = (str, words | bayes) if pipeline else (words.transform_one, bayes)

    def see(self, text: str, label: str | None) -> dict[str, float]:
        x = self.transform(text)
        probabilities: dict[str, float] = self.model.predict_proba_one(x)
        if label:
            self.model.learn_one(x, label)
        return probabilities


def scikit_learn(batches: Iterable[tuple[list[str], list[str]]]) -> None:
    from sklearn.feature_extraction.text import HashingVectorizer
    from sklearn.naive_bayes import MultinomialNB

    words, model = HashingVectorizer(n_features=2**18, alternate_sign=False, norm=None), MultinomialNB()
    for number, (texts, labels) in enumerate(batches):
        x = words.transform(texts)
        if number:
            model.predict(x)
        model.partial_fit(x, labels, classes=["ham", "spam"])


def vowpal_wabbit(batches: Iterable[tuple[list[str], list[str]]], folder: Path) -> None:
    """Its native driver reads a file, which is several times faster than its Python calls."""
    from vowpalwabbit import Workspace

    with (folder / "examples").open("w") as file:
        for texts, labels in batches:
            file.writelines(
                f"{1 if label == 'spam' else -1} | {text.lower().replace(':', ' ').replace('|', ' ')}\n"
                for text, label in zip(texts, labels, strict=True)
            )
    Workspace(f"-d {folder}/examples -p {folder}/predictions --loss_function logistic --quiet").finish()


def vowpal_wabbit_with_grams(messages: list[tuple[str, str]], folder: Path) -> Callable[[], None]:
    """One against all, on words, their pairs and their letter 4-grams. It can't make the last itself."""
    from vowpalwabbit import Workspace

    classes = {label: number for number, label in enumerate(sorted({label for _, label in messages}), 1)}
    with (folder / "examples").open("w") as file:
        for text, label in messages:
            words = re.findall(r"\w+", text.lower())
            grams = dict.fromkeys(f"^{word}$"[at : at + 4] for word in words for at in range(len(word) - 1))
            file.write(f"{classes[label]} |w {' '.join(words)} |g {' '.join(grams)}\n")
    flags = f"-d {folder}/examples -p {folder}/predictions --oaa {len(classes)} --ngram w2 -b 22 --quiet"
    return lambda: Workspace(flags).finish()


def bogofilter(words: Path, *flags: str, input: bytes) -> bytes:
    ran = subprocess.run(["bogofilter", "-C", "-d", words, *flags], input=input, capture_output=True)
    if ran.returncode > 2 and b"Can't open" not in ran.stderr:  # 0 to 2 are verdicts; a new word list is missing
        raise RuntimeError(ran.stderr.decode())
    return ran.stdout


def kafka_loop(work: str, broker: str, source: str, target: str, format: str) -> None:
    """No transactions and no stored model. The clients are tuned like streamnb's."""
    common: dict[str, Any] = {"bootstrap_servers": broker, "metrics_enabled": False}
    consumer = KafkaConsumer(source, group_id=target, auto_offset_reset="earliest", max_poll_records=4000, **common)
    producer, river = KafkaProducer(batch_size=2**18, linger_ms=20, **common), River()
    while True:
        for records in consumer.poll(100).values():
            for record in records:
                value = record.value
                if work == "river" and format == "email":
                    label = dict(record.headers).get("label", b"").decode()
                    value = json.dumps(river.see(mail_text(value), label)).encode()
                elif work == "river":
                    message = json.loads(value)
                    value = json.dumps(river.see(message["text"], message.get("label"))).encode()
                producer.send(target, value, record.key, partition=record.partition)


if __name__ == "__main__":
    kafka_loop(*sys.argv[1:])
