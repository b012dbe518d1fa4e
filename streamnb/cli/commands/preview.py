"""The command `preview` shows what the config takes from the first few messages, and changes nothing."""

import json
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Any

from streamnb.cli.config import Config
from streamnb.cli.output.compiling import report_compiling
from streamnb.cli.output.terminal import print_line, printable
from streamnb.engine.engine import Engine
from streamnb.errors import Failure
from streamnb.messages.outcomes import Answer
from streamnb.transports.files.inputs import Inputs
from streamnb.transports.files.source import InputItem


def preview_inputs(config: Config, names: list[str], format: str | None, limit: int, as_json: bool) -> int:
    """Show the first messages of each input, or if none is named, of each input topic. Return the exit status."""
    if not names and not config.kafka.brokers:
        raise Failure("give inputs, or --kafka")
    inputs = Inputs(format, config.layout, config.columns, lambda: None)
    items = (item for name in names for item in islice(inputs.read([name]), limit))
    shown = []
    report_compiling()
    with closing(Engine(None, write=False, default_model=config.model)) as engine:
        engine.configure(_without_shadows_of_stored_models(config.all_models))
        for place, message in items if names else _from_topics(config, limit):
            shown.append(engine.views.preview(message))
            _show(place, shown[-1], as_json)
    if not shown:
        raise Failure("there are no messages")
    return int(any("error" in each for each in shown))


def _without_shadows_of_stored_models(models: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    return {name: keys for name, keys in models.items() if keys.get("shadows") in (None, *models)}


def _show(place: str, taken: Answer, as_json: bool) -> None:
    if as_json:
        print_line({"place": place} | taken)
        return
    print(printable(place))
    for name, value in taken.items():
        print(printable(f"  {name:<9}{json.dumps(value, ensure_ascii=False)[:300]}"))


def _from_topics(config: Config, limit: int) -> Iterator[InputItem]:
    from streamnb.transports.kafka.feed.first_records import first_records
    from streamnb.transports.kafka.feed.records import Reader, place_of

    reader = Reader(config.kafka, config.fields, config.output)
    return ((place_of(record), reader.message(record)) for record in first_records(config.kafka, limit))
