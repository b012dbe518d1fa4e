"""The command `explain` shows which terms counted for and against a prediction."""

import json
from typing import TYPE_CHECKING

from streamnb.cli.config import Config
from streamnb.cli.output.reports import print_explanation, print_next_mail, print_past_prediction
from streamnb.cli.output.terminal import say
from streamnb.cli.sessions.opening import open_session
from streamnb.cli.sessions.session import choose_model
from streamnb.errors import Failure, Refusal, Skipped

if TYPE_CHECKING:
    from streamnb.transports.files.source import InputOptions


def explain_inputs(
    config: Config, names: list[str], options: "InputOptions", model: str | None, top: int | None
) -> int:
    """Explain each message of the inputs, and return the exit status.

    It lists the `top` terms, or without `top` prints JSON lines.
    """
    from streamnb.cli.commands.column_types import StoredTypeMemory  # `explain --id` is quicker without these
    from streamnb.transports.files.inputs import Inputs

    types = StoredTypeMemory(may_learn=False)
    items, status = Inputs(config.layout(), options, lambda: print(end="", flush=True), types).read(names), 0
    with open_session(config, write=False) as session:
        choose_model(session.status(), model)
        types.use(session, model or config.model)
        for place, message in items:
            if isinstance(message, Skipped):
                continue
            if isinstance(message, Refusal):
                answer = {"error": str(message)}
            else:
                message.model = message.model or model or config.model
                answer = session.explain(message)
            if "error" in answer:
                say(f"{place}: {answer['error']}")
                status = 1
            elif top:
                print_explanation(place, answer, top)
            else:
                print(json.dumps({name: value for name, value in answer.items() if name != "outcome"}))
    return status


def explain_id(config: Config, id: str, model: str | None, top: int | None) -> None:
    """Explain a message of the history, both as it was scored then and as it would be now.

    Without `top` it prints JSON.
    """
    if not id:
        raise Failure("--id is empty")
    with open_session(config, write=False) as session:
        choose_model(session.status(), model)
        answer = session.explain_id(id, model)
    if top:
        print_past_prediction(answer["then"], top)
        print_explanation("now", answer, top)
        if "next_mail" in answer:
            print_next_mail(answer["next_mail"])
    else:
        print(json.dumps({name: value for name, value in answer.items() if name != "outcome"}))
