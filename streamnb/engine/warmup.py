"""Compile the kernels, or load them from numba's cache, before the first real message has to wait for that."""

from collections.abc import Iterable
from typing import Any

from streamnb.engine.engine import Engine
from streamnb.engine.message import Message
from streamnb.engine.settings import DEFAULT_ALPHA
from streamnb.engine.store import Store


def warm_up(kinds: Iterable[str] = tuple(DEFAULT_ALPHA)) -> None:
    engine = Engine(Store(None, write=True))
    if entry := engine.configuration({kind: {"kind": kind} for kind in kinds}, None):
        engine.append(entry)
    for name, model in engine.fold.models.items():
        for i in range(45):
            content: tuple[str, Any] = "email", b"Content-Type: text/html\n\n<p>message %d</p>" % (i % 2)
            if model.takes_records:
                content = "features", {"number": float(i), "category": bool(i % 2)}
            message = Message(*content, ("ham", "spam")[i % 2], str(i))
            message.model = name
            engine.process([message])
        engine.explain(message)
        message.forget = True
        engine.process([message])
    engine.status()
    engine.store.close()


if __name__ == "__main__":
    warm_up()
