"""The command `preview` shows what the config takes from the first few messages, and changes nothing."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Any

from streamnb.cli.config import Config
from streamnb.cli.output.compiling import report_compiling
from streamnb.cli.output.terminal import print_line, printable, say
from streamnb.engine.engine import Engine
from streamnb.errors import Failure
from streamnb.messages.outcomes import Answer
from streamnb.messages.path_check import PathCheck
from streamnb.models.settings import ENCODER_KEYS
from streamnb.transports.files.inputs import Inputs
from streamnb.transports.files.source import InputItem, InputOptions

SEARCHED = 1000  # messages of each input or topic are read for a path that those before didn't have
LONGEST_LINE = 300


def preview_inputs(config: Config, names: list[str], options: InputOptions, limit: int, as_json: bool) -> int:
    """Show the first messages of each input, or if none is named, of each input topic. Return the exit status."""
    if not names and not config.kafka.brokers:
        raise Failure("give inputs, or --kafka")
    checks: list[PathCheck] = []
    items = _from_files(config, names, options, limit, checks) if names else _from_topics(config, limit, checks)
    shown = []
    report_compiling()
    with closing(Engine(None, write=False, default_model=config.model)) as engine:
        engine.configure(_previewed(config.all_models))
        try:
            for place, message in items:
                shown.append(engine.wait(engine.views.preview(message)))
                _show(place, shown[-1], as_json)
        except Failure:  # as for a table that lacks a column
            if not any(check.faults() for check in checks):
                raise
    faults = [fault for check in checks for fault in check.faults()]
    if not (shown or faults):
        raise Failure("there are no messages")
    for fault in faults:
        say(f"streamnb: {fault}")
    return int(bool(faults) or any("error" in each for each in shown))


def _previewed(models: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """Leave out the shadows of stored models, and the encoders, which a preview has no need to fetch."""
    return {
        name: {key: value for key, value in keys.items() if key not in (*ENCODER_KEYS, "descriptions")}
        for name, keys in models.items()
        if keys.get("shadows") in (None, *models)
    }


def _show(place: str, taken: Answer, as_json: bool) -> None:
    if as_json:
        print_line({"place": place} | taken)
        return
    print(printable(place))
    for name, value in taken.items():
        line = json.dumps(value, ensure_ascii=False)
        is_cut = len(line) > LONGEST_LINE and name not in ("types", "features")
        print(printable(f"  {name:<9}{line[:LONGEST_LINE]}..." if is_cut else f"  {name:<9}{line}"))


def _from_files(
    config: Config, names: list[str], options: InputOptions, limit: int, checks: list[PathCheck]
) -> Iterator[InputItem]:
    """The paths are checked over all the inputs together, since one may have the messages and another their labels."""
    inputs = Inputs(layout := config.layout(), options)
    checks.append(check := PathCheck(layout))
    for name in names:
        items = inputs.read([name])
        yield from islice(items, limit)
        for _ in range(0 if name == "-" else SEARCHED):
            if check.is_satisfied or next(items, None) is None:
                break


def _from_topics(config: Config, limit: int, checks: list[PathCheck]) -> Iterator[InputItem]:
    from streamnb.transports.kafka.feed.first_records import first_records
    from streamnb.transports.kafka.feed.records import Reader, place_of

    reader, counts = Reader(config.kafka, config.layout), Counter[str]()
    checks.extend(map(PathCheck, set(reader.layouts.values())))
    for record in first_records(
        config.kafka, max(limit, SEARCHED if any(each.paths for each in reader.layouts.values()) else 0)
    ):
        counts[record.topic] += 1
        if counts[record.topic] <= limit:
            yield place_of(record), reader.message(record)
        elif not all(check.is_satisfied for check in checks):
            reader.message(record)
