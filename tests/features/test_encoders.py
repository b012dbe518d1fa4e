"""Finding, loading and running an encoder."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import threading

import numpy as np
import pytest

from streamnb.engine.actions.requests import PromoteRequest
from streamnb.engine.pipeline.batch import Origin
from streamnb.features.encoders import encoder as encoders
from streamnb.features.encoders.encoder import load_encoder
from streamnb.messages.message import Message
from tests.encoders import tickets, write_encoder
from tests.support import STREAMNB, free_port, write_jsonl


def cosine(a, b):
    return float(a @ b.astype(float) / np.linalg.norm(a) / np.linalg.norm(b))


def stops_with(ran, advice):
    return (ran.status, len(ran.err.splitlines()), advice in ran.err) == (2, 1, True)


def test_a_vector_is_that_of_what_the_author_wrote(encoder):
    texts = ["refund my money", "<p>refund my money</p>", "refund my money\n-- \nthe courier", " ", "refund \ud83d"]
    plain, marked_up, signed, blank, cut = load_encoder(encoder).vectors(texts)
    assert (plain == marked_up).all() and (plain == signed).all() and not blank.any() and cut.any()


def test_a_long_text_is_cut_after_128_tokens(encoder):
    shorter, full, longer = load_encoder(encoder).vectors([f"{'wa ' * n}{'refund ' * 9}" for n in (127, 128, 10**5)])
    assert (full == longer).all() and (shorter != full).any()


def test_an_encoder_that_pools_by_its_first_token(tmp_path):
    folder = write_encoder(tmp_path / "first", seed=5)
    (tmp_path / "first/1_Pooling").mkdir()
    (tmp_path / "first/1_Pooling/config.json").write_text(json.dumps({"pooling_mode_cls_token": True}))
    one, other = load_encoder(folder).vectors(["refund parcel", "refund storm"])
    assert (one == other).all()


@pytest.mark.parametrize(
    ("damage", "advice"),
    [
        (shutil.rmtree, "is no folder"),
        (lambda folder: (folder / "model.onnx").unlink(), "has no model.onnx"),
        (lambda folder: (folder / "tokenizer.json").unlink(), "has no tokenizer.json"),
        (lambda folder: os.truncate(folder / "model.onnx", 500), "replace the files"),
        (lambda folder: (folder / "tokenizer.json").write_text("{"), "replace the files"),
    ],
)
def test_a_broken_folder_stops_the_start_with_one_line(cli, tmp_path, damage, advice):
    config = f'models.text.encoder = "{write_encoder(tmp_path / "encoder")}"'
    damage(tmp_path / "encoder")
    assert stops_with(cli("run", "--listen", "127.0.0.1:0", config=config), advice)
    assert not (tmp_path / "state").exists()


def test_a_missing_extra_stops_the_start_with_one_line(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert stops_with(cli("run", "--listen", "127.0.0.1:0", config='models.text.encoder = "minilm"'), "[meaning]")


def test_other_weights_are_refused_but_another_place_is_not(cli, tmp_path, monkeypatch):
    feed, config = write_jsonl(tmp_path / "a.jsonl", tickets(20)), 'models.text.encoder = "./{}"'.format
    monkeypatch.chdir(tmp_path)
    write_encoder(tmp_path / "one")
    cli("learn", feed, config=config("one"))
    shutil.move(tmp_path / "one", tmp_path / "two")
    write_encoder(tmp_path / "one", seed=1)
    assert stops_with(cli("learn", feed, config=config("one")), "other weights")
    monkeypatch.setattr(encoders, "_loaded", {})  # as in a new process
    assert stops_with(cli("classify", feed), "other weights")
    assert stops_with(cli("run", "--listen", "127.0.0.1:0"), "other weights")
    assert cli("learn", feed, config=config("two")).status == 0
    assert cli("learn", feed, config="[models.text]").status == 0
    assert cli("status", "--json").json["models"]["text"]["settings"]["encoder"] == str(tmp_path / "two")


def test_other_work_goes_on_while_a_text_is_encoded_even_a_promotion(classroom, encoder, monkeypatch):
    engine, loaded = classroom(text={"encoder": encoder}, next={"shadows": "text"}), load_encoder(encoder)
    engine.teach(tickets(30))
    encode, may_end = loaded._encode, threading.Event()
    monkeypatch.setattr(loaded, "_encode", lambda text: may_end.wait(30) and encode(text))

    async def both():
        slow = asyncio.ensure_future(engine.pipeline.submit([Message("text", "a slow refund", "billing")], Origin()))
        await engine.pipeline.submit([Message("features", {"a": 1.0}, "b")], Origin())
        await engine.operator.act(PromoteRequest(model="next", force=True))
        was_waiting = not slow.done()
        may_end.set()
        return was_waiting, (await slow).answers()[0]["model"]

    assert engine.wait(both()) == (True, "text")
    assert (sum(engine.model()["classes"].values()), engine.model("next")["vector_lessons"]) == (31, 31)


def test_a_text_on_which_the_network_fails_is_learned_by_its_words(classroom, tmp_path, caplog):
    folder = write_encoder(tmp_path / "encoder")
    tokenizer = json.loads((tmp_path / "encoder/tokenizer.json").read_text())
    tokenizer["model"]["vocab"]["beyond"] = 5000
    (tmp_path / "encoder/tokenizer.json").write_text(json.dumps(tokenizer))
    engine = classroom(text={"encoder": folder})
    assert engine.teach({"text": text, "label": "a"} for text in ("beyond", "refund")) == ["learned"] * 2
    assert engine.model()["vector_lessons"] == 1 and "the encoder failed" in caplog.text


@pytest.mark.slow
def test_without_an_encoder_nothing_of_the_extra_is_imported(tmp_path):
    command = [
        sys.executable,
        "-X",
        "importtime",
        *STREAMNB[1:],
        "learn",
        write_jsonl(tmp_path / "a.jsonl", tickets(9)),
    ]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "numba" in imported and not any(name in imported for name in ("onnxruntime", "tokenizers", "huggingface"))


@pytest.mark.slow
def test_minilm_is_fetched_once_and_an_unreachable_hub_stops_the_start_with_one_line(tmp_path):
    (tmp_path / "config.toml").write_text('models.text.encoder = "minilm"')

    def start(**variables):
        environment = os.environ | {"HF_HUB_CACHE": str(tmp_path / "cache")} | variables
        command = [*STREAMNB, "learn", "-", "--config", tmp_path / "config.toml"]
        return subprocess.run(command, input=json.dumps(tickets(1)[0]), env=environment, capture_output=True, text=True)

    away = start(HF_ENDPOINT=(nowhere := f"http://127.0.0.1:{free_port()}"))
    assert (away.returncode, len(away.stderr.splitlines()), "give a folder" in away.stderr) == (2, 1, True)
    assert start().returncode == start(HF_ENDPOINT=nowhere).returncode == 0


@pytest.mark.slow
def test_minilm_knows_that_a_refund_is_money_back():
    refund, money_back, parcel = load_encoder("minilm").vectors(["a refund", "my money back", "a lost parcel"])
    assert cosine(refund, money_back) > cosine(refund, parcel) + 0.1
