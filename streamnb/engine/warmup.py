"""Warming up compiles the kernels, or loads them from numba's cache, before a real message has to wait for that."""

from collections.abc import Iterable
from contextlib import closing
from typing import Any

from streamnb.engine.engine import Engine
from streamnb.engine.pipeline.batch import Origin
from streamnb.features.extractors import extractor_named
from streamnb.messages.message import Message
from streamnb.models.registry import KINDS, settings_of


def warm_up(kinds: Iterable[str] = tuple(KINDS), with_vectors: bool = True) -> None:
    """Take a few messages through a temporary model of each of these kinds, and some vectors through a margin model."""
    with closing(Engine(None, write=True)) as engine:
        reads = {kind: extractor_named(settings_of({"kind": kind}).extractor).reads for kind in kinds}
        contents = [(kind, content) for kind in reads for content in ("features", "email") if content in reads[kind]]
        engine.configure({f"{kind}-{content}": {"kind": kind} for kind, content in contents}, ledger_entries=40)
        for kind, content in contents:
            messages = [_message(f"{kind}-{content}", content == "features", number) for number in range(45)]
            engine.wait(engine.pipeline.submit(messages, Origin()))
            if "text" in reads[kind]:
                engine.wait(engine.pipeline.submit([_signed_text(f"{kind}-{content}")], Origin()))
            last = messages[-1]
            engine.wait(engine.views.explain(last))
            for last.label, last.forget in (("spam", False), (None, True)):
                engine.wait(engine.pipeline.submit([last], Origin()))
        if with_vectors:
            _warm_up_vectors(engine)
        engine.views.status()


def _warm_up_vectors(engine: Engine) -> None:
    messages = [Message("vector", "", ("ham", "spam", None)[number % 3], str(number)) for number in range(45)]
    for number, message in enumerate(messages):
        message.vector = [number % 2, number % 3, 1]
    engine.wait(engine.pipeline.submit(messages, Origin()))
    engine.wait(engine.views.explain(messages[0]))
    messages[0].forget = True
    engine.wait(engine.pipeline.submit(messages[:1], Origin()))


def _message(model: str, is_record: bool, number: int) -> Message:
    content: tuple[str, Any] = "email", b"Content-Type: text/html\n\n<p>message %d</p>" % (number % 2)
    if is_record:
        content = "features", {"number": float(number), "another": float(number % 7), "category": bool(number % 2)}
    message = Message(*content, ("ham", "spam")[number % 2], str(number))
    message.model = model
    return message


def _signed_text(model: str) -> Message:
    message = Message("text", "message\n-- \nsignature", "ham")
    message.model = model
    return message


if __name__ == "__main__":
    warm_up()
