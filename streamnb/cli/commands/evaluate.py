"""The command `evaluate` reads the inputs, runs one or more models over them, and prints the figures."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from streamnb.cli.commands.feed import BATCH_BYTES, BATCH_MESSAGES
from streamnb.cli.commands.tally import CommandTally
from streamnb.cli.config import Config
from streamnb.cli.output.compiling import report_compiling
from streamnb.cli.output.terminal import copying_warnings, print_json, print_table, say, with_progress
from streamnb.cli.sessions.session import choose_model
from streamnb.errors import Failure, Refusal, Skipped
from streamnb.evaluation.figures import figures
from streamnb.evaluation.page import method, render
from streamnb.evaluation.remarks import Remarks
from streamnb.evaluation.tables import tables
from streamnb.evaluation.trials import EngineEvaluator, Evaluator, LogisticEvaluator, Scenario
from streamnb.features.encoders.encoder import is_installed
from streamnb.messages.layout import Layout
from streamnb.messages.message import DEFAULT_MODELS, Message
from streamnb.models.registry import kind_of, peers
from streamnb.models.settings import ENCODER_KEYS
from streamnb.transports.files.inputs import Inputs
from streamnb.transports.files.source import InputItem, InputOptions

log = logging.getLogger(__name__)

_OF_ONE_KIND = ("m", "extractor", "descriptions", *ENCODER_KEYS)
_WITH_ENCODER = " with encoder"


def evaluate_inputs(
    config: Config,
    train: list[str],
    test: list[str],
    options: InputOptions,
    model: str | None,
    scenario: Scenario,
    as_json: bool,
    page: Path | None,
) -> int:
    """Evaluate one model, and return the exit status.

    It is the model that is named, or else the one for the first message. With `test` inputs, the `train` inputs are
    only learned, and the figures are those of the test.
    """
    report_compiling()
    model = model or config.model
    choose_model({"models": config.all_models}, model)
    if page and not _is_replaceable(page, [*train, *test]):
        raise Failure(f"{page} exists, and a report replaces only an HTML page that is not an input")
    remarks = Remarks()
    with copying_warnings(remarks.warnings.append):
        inputs = Inputs(Layout(config.fields, columns=config.columns), options)
        evaluators = _evaluate(config, inputs, train, test, model, scenario, remarks)
    results = [figures(evaluator) for evaluator in evaluators]
    if page:
        text = render(evaluators, tables(results, for_all=True), method(train, test, scenario), remarks)
        try:
            page.write_text(text, "utf-8", "replace")
        except OSError as error:
            raise Failure(f"can't write {page}: {error.strerror}") from None
    if as_json:
        print_json(results[0] | {"refused": remarks.refused} | ({"compare": results} if scenario.compare else {}))
    for table in () if as_json else tables(results, for_all=False):
        print(table.title)
        print_table(table.header, table.rows)
        print(f"{table.note}\n" if table.note else "")
    return 1 if remarks.refused else 0


def _evaluate(
    config: Config,
    inputs: Inputs,
    train: list[str],
    test: list[str],
    model: str | None,
    scenario: Scenario,
    remarks: Remarks,
) -> list[Evaluator]:
    """Take the inputs through the evaluators, and return those. What is said of a message goes into `remarks` too."""
    evaluators, tally = list[Evaluator](), CommandTally()
    for learn, items in ((True, inputs.read(train)), (False, inputs.read(test))):
        for evaluator in evaluators if test else ():
            evaluator.start_test()
        for batch in _batches(with_progress(items)):
            answers: dict[int, dict[str, Any]] = {}
            messages: dict[int, Message] = {}
            for row, (_, message) in enumerate(batch):
                try:
                    if isinstance(message, Refusal):
                        raise message
                    evaluators = evaluators or _evaluators(config, message, model, scenario)
                    if message.model not in (None, name := evaluators[0].name):
                        raise Refusal("unknown_model", f"it is for the model {message.model!r}, and not for {name!r}")
                    message.model, messages[row] = name, message
                except Refusal as refusal:
                    answers[row] = {"error": str(refusal)}
            if messages:
                answers |= zip(messages, evaluators[0].see(list(messages.values()), learn), strict=True)
                taught = [row for row in messages if "outcome" in answers[row]]
                tally.add([messages[row] for row in taught], [answers[row] for row in taught])
                for evaluator in evaluators[1:]:
                    evaluator.see([message for row, message in messages.items() if "error" not in answers[row]], learn)
            for row, (place, _) in enumerate(batch):
                if remark := answers[row].get("error") or answers[row].get("warning"):
                    say(f"{place}: {remark}")
                    remarks.add(place, remark, is_refusal="error" in answers[row])
    if not evaluators or not evaluators[0].trials:
        raise Failure("nothing to evaluate: no message has both content and a label (a label field or column)")
    if not test and tally.is_sorted:
        log.warning("the input is sorted by class, so these figures mean little: shuffle it, or give --test")
    if len({trial.truth for trial in evaluators[0].trials}) == 1:
        log.warning("the input has only one class, so these figures say nothing of telling classes apart")
    return evaluators


def _batches(items: Iterable[InputItem]) -> Iterator[list[InputItem]]:
    batch, size = [], 0
    for item in items:
        if isinstance(item[1], Skipped):
            continue
        batch.append(item)
        size += item[1].size if isinstance(item[1], Message) else 0
        if len(batch) == BATCH_MESSAGES or size > BATCH_BYTES:
            yield batch
            batch, size = [], 0
    yield batch


def _is_replaceable(page: Path, inputs: list[str]) -> bool:
    """Return whether the report may be written over this path: only an HTML page that is no input may be lost.

    An index or a folder makes inputs of files that aren't named, so the file's content is checked too.
    """
    if not page.is_file():
        return True
    if any(os.path.exists(name) and page.samefile(name) for name in inputs):
        return False
    with page.open("rb") as file:
        start = file.read(100).lstrip().lower()
    return not start or start.startswith((b"<!doctype html", b"<html"))


def _evaluators(config: Config, first: Message, model: str | None, scenario: Scenario) -> list[Evaluator]:
    """Return the chosen model's evaluator, and for `--compare` those of the other kinds and the baselines."""
    name = model or first.model or DEFAULT_MODELS.get(str(first.kind))
    if name not in config.all_models:
        raise first.explained(
            Refusal("unknown_model", f"no model is named {name!r}" if name else "there is no content to score")
        )
    keys = config.all_models[name] | {"kind": kind_of(name, config.all_models), "shadows": None}
    chosen = EngineEvaluator(name, keys, scenario, has_vectors=first.vector is not None)
    if not scenario.compare:
        return [chosen]
    shared = {key: value for key, value in keys.items() if key not in _OF_ONE_KIND} | {"clusters": 0}
    if keys.get("encoder"):
        chosen.kind += _WITH_ENCODER
    by_kind = {chosen.kind: chosen}
    for kind in (kinds := peers(str(first.kind))):
        with suppress(Failure):  # this kind doesn't take the settings, which are a textbook model's
            by_kind[kind] = by_kind.get(kind) or EngineEvaluator(name, shared | {"kind": kind}, scenario)
    able = next((each for each in by_kind.values() if each.named_model.settings.takes_encoder), None)
    encoded = [] if keys.get("encoder") else _with_encoder(able, first)
    return [*by_kind.values(), *encoded, LogisticEvaluator(by_kind.get(kinds[0], chosen))]


def _with_encoder(margin: EngineEvaluator | None, first: Message) -> list[Evaluator]:
    """Return an evaluator of the same margin model with the default encoder, if there is text and that can be had."""
    if not margin or not (first.text or first.kind == "email") or first.vector is not None:
        return []
    if not is_installed():
        log.warning("with streamnb[meaning] installed, this also shows what an encoder would gain")
        return []
    try:
        keys = margin.named_model.settings.model_dump() | {"encoder": "minilm"}
        encoded = EngineEvaluator(margin.name, keys, margin.scenario)
    except Failure as failure:
        log.warning("no encoder is compared: %s", failure)
        return []
    encoded.kind += _WITH_ENCODER
    return [encoded]
