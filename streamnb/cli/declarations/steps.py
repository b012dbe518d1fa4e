"""Most commands begin by loading the config, and many go on to carry out one action."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from streamnb.cli.output.terminal import say
from streamnb.errors import Failure

if TYPE_CHECKING:
    from streamnb.cli.config import Config
    from streamnb.engine.actions.requests import ActionRequest


def load(path: Path | None, state: Path | None, **flags: Any) -> "Config":
    from streamnb.cli.config import load_config

    return load_config(path, {"state": state} | flags)


def act(config: "Config", action: "ActionRequest", write: bool = True, needs_state: bool = False) -> dict[str, Any]:
    """Carry out one action, through the daemon if it runs, and return the answer."""
    from streamnb.cli.sessions.opening import open_session

    if needs_state and not (config.state / "journal.sqlite").exists():
        raise Failure(f"there is no state in {config.state}")
    with open_session(config, write) as session:
        answer = session.act(action)
    if "warning" in answer:
        say(f"streamnb: {answer['warning']}")
    return answer
