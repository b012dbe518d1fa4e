"""A process loads each encoder once, and runs them all on two pools of threads: for batches, and for a few texts."""

import logging
import os
import re
import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from importlib.util import find_spec

import numpy as np
from xxhash import xxh3_128_digest

from streamnb.arrays.types import Vectors
from streamnb.errors import Failure
from streamnb.features.encoders.files import find_files
from streamnb.messages.contents import Content
from streamnb.messages.record import Record
from streamnb.messages.values.prose import with_prose_as_text
from streamnb.messages.values.vectors import LONGEST_VECTOR
from streamnb.reading.mail.parsed import ParsedMail
from streamnb.reading.text.parts import text_parts

log = logging.getLogger(__name__)

REMEMBERED = 10_000  # texts
FEW = 4  # so few texts don't queue behind a feed's batches
_WORD_BREAKS = re.compile(r"[_./-]+|(?<=[a-z])(?=[A-Z])")

_loaded: dict[str, "Encoder"] = {}  # by checksum
_loading = threading.Lock()


class Encoder:
    """An encoder gives the vector of what a text's author wrote. Any thread may use it.

    It remembers its latest texts by their hashes. So a text can be begun ahead of need, and is still encoded once.
    """

    def __init__(self, encode: Callable[[str], Vectors], checksum: str) -> None:
        self._encode, self.checksum = encode, checksum
        self.length = len(encode("a long text " * 100))
        self._latest: OrderedDict[bytes, Future[Vectors]] = OrderedDict()
        self._lock = threading.Lock()

    def begin(self, texts: Sequence[str]) -> list[Future[Vectors]]:
        """Have these texts encoded, and return at once."""
        pool, vectors = _pool(is_quick=len(texts) <= FEW), []
        with self._lock:
            for text in texts:
                if (key := xxh3_128_digest(text.encode(errors="replace"))) not in self._latest:
                    self._latest[key] = pool.submit(self._vector, text)
                self._latest.move_to_end(key)
                vectors.append(self._latest[key])
                if len(self._latest) > REMEMBERED:
                    self._latest.popitem(last=False)
        return vectors

    def vectors(self, texts: Sequence[str]) -> Vectors:
        """Return a row for each text, once they are all encoded. A blank text has no vector."""
        # The last is awaited first, since waking up for each would take the interpreter's lock from the workers.
        rows = [vector.result() for vector in reversed(self.begin(texts))]
        return np.array(rows[::-1], np.int8).reshape(len(texts), self.length)

    def name_vectors(self, labels: Sequence[str]) -> dict[str, Vectors]:
        """Return the vectors of these labels, each read as words: `card_lost` is "card lost"."""
        return dict(zip(labels, self.vectors([_WORD_BREAKS.sub(" ", label) for label in labels]), strict=True))

    def _vector(self, text: str) -> Vectors:
        own = text_parts(text).counted.strip()
        try:
            return self._encode(own) if own else np.zeros(self.length, np.int8)
        except Exception as error:  # its text may quote the message
            log.error("the encoder failed on a text with %s, so only its words count", type(error).__name__)
            return np.zeros(self.length, np.int8)


def encoded_text(content: Content) -> str:
    """Return the text of a content, which is empty if it has none."""
    if isinstance(content, Record):
        return with_prose_as_text(content).text or ""
    return content.visible.text if isinstance(content, ParsedMail) else content if isinstance(content, str) else ""


def is_installed() -> bool:
    return all(map(find_spec, ("onnxruntime", "tokenizers", "huggingface_hub")))


def loaded_encoder(checksum: str | None) -> Encoder | None:
    """Return the encoder with this checksum if this process has loaded it."""
    return _loaded.get(checksum or "")


def load_encoder(name: str, checksum: str | None = None) -> Encoder:
    """Return the encoder with this name, and fetch it if need be. Given a `checksum`, refuse other weights."""
    if loaded := loaded_encoder(checksum):
        return loaded
    if not is_installed():
        raise Failure(f"the encoder {name} needs the extra 'meaning': install streamnb[meaning]")
    with _loading:
        files = find_files(name)
        try:
            if (found := files.checksum()) != (checksum or found):
                fault = f"has other weights than the model was taught with (checksum {found}, and not {checksum})"
                raise Failure(f"the encoder {name} {fault}: bring those back, or give the new ones to a shadow")
            if found not in _loaded:
                from streamnb.features.encoders.network import Network

                encoder = Encoder(Network(files).encode, found)
                if not 1 < encoder.length <= LONGEST_VECTOR:
                    raise ValueError(f"its vectors have {encoder.length:,} numbers")
                _loaded[found] = encoder
        except Failure:
            raise
        except Exception as error:  # ONNX Runtime's and the tokenizer's have no other base
            reason = " ".join(f"{type(error).__name__}: {error}".split())[:300]
            advice = f"replace the files in {files.tokenizer.parent} by a whole sentence encoder"
            raise Failure(f"the encoder {name} can't be used ({reason}): {advice}") from None
    return _loaded[found]


@cache
def _pool(is_quick: bool) -> ThreadPoolExecutor:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return ThreadPoolExecutor(cores, "quick encoder" if is_quick else "encoder")


os.register_at_fork(after_in_child=_pool.cache_clear)  # a child has none of its parent's threads
