"""A small but real ONNX encoder, and synthetic messages with a meaning, so that the quick tests need no network."""

import json
import random

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

TOPICS = {
    "billing": ["invoice", "refund", "charge", "payment", "money", "bill", "receipt", "price"],
    "delivery": ["parcel", "courier", "shipping", "package", "post", "lorry", "tracking", "crate"],
    "account": ["password", "login", "profile", "username", "locked", "signup", "reset", "token"],
    "weather": ["rain", "snow", "cloud", "storm", "sunny", "wind", "frost", "hail"],
}
FILLERS = [f"w{letter}" for letter in "abcdefghijklmnopqrst"]
LENGTH = 24


def write_encoder(folder, seed=0):
    """It looks each word up in a table, in which the words of one topic are close."""
    chance, topics = np.random.default_rng(seed), [[name, *words] for name, words in TOPICS.items()]
    words = ["[UNK]", *FILLERS, *(word for topic in topics for word in topic)]
    table = 0.4 * chance.normal(size=(len(words), LENGTH))
    table[1 + len(FILLERS) :] += np.repeat(chance.normal(size=(len(topics), LENGTH)), len(topics[0]), axis=0)
    graph = helper.make_graph(
        [helper.make_node("Gather", ["table", "input_ids"], ["last_hidden_state"])],
        "lookup",
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["texts", "tokens"])],
        [helper.make_tensor_value_info("last_hidden_state", TensorProto.FLOAT, ["texts", "tokens", LENGTH])],
        [numpy_helper.from_array(table.astype(np.float32), "table")],
    )
    folder.mkdir(exist_ok=True)
    onnx.save(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]), folder / "model.onnx"
    )
    vocabulary = {"type": "WordLevel", "vocab": {word: at for at, word in enumerate(words)}, "unk_token": "[UNK]"}
    blank = dict.fromkeys(("truncation", "padding", "normalizer", "post_processor", "decoder"))
    tokenizer = {"version": "1.0", "added_tokens": [], "pre_tokenizer": {"type": "Whitespace"}, "model": vocabulary}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer | blank))
    return str(folder)


def tickets(count, start=0, labels=("billing", "delivery", "account"), words=slice(None)):
    """Labelled texts, each a function of its number. `words` chooses among each topic's."""
    made = []
    for number in range(start, start + count):
        chance = random.Random(number)
        label = chance.choice(labels)
        text = " ".join(chance.choices(TOPICS[label][words], k=3) + chance.choices(FILLERS, k=3))
        made.append({"id": f"t{number}", "text": text, "label": label})
    return made


def embedded(count, start=0, labels="abc", length=16, noise=0.5):
    """Labelled messages that have only a vector, which is near that of their label."""
    made = []
    for number in range(start, start + count):
        label = random.Random(number).choice(labels)
        centre, offset = (np.random.default_rng(seed).normal(size=length) for seed in ([ord(label), 1], [number, 2]))
        made.append({"id": f"v{number}", "vector": (centre + noise * offset).tolist(), "label": label})
    return made
