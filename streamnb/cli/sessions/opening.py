"""A command goes through the daemon if one holds the state, and otherwise opens the state itself."""

from collections.abc import Iterator
from contextlib import contextmanager

from streamnb.cli.config import Config
from streamnb.cli.output.terminal import say
from streamnb.cli.sessions.remote import RemoteSession
from streamnb.cli.sessions.session import Session
from streamnb.cli.sockets import API_SOCKET, connect
from streamnb.messages.outcomes import Answer


@contextmanager
def open_session(config: Config, write: bool) -> Iterator[Session]:
    """Yield a session with the running daemon, or else a local one, which locks the state if it may `write`."""
    if daemon := connect(config.state / API_SOCKET):
        daemon.close()
        remote = RemoteSession(config)
        if config.models:
            _warn_of_unused_settings(config, remote.status()["models"], "restart the daemon with this config")
        yield remote
        return
    from streamnb.cli.sessions.local import open_local

    with open_local(config, write) as session:
        if config.models and not write:
            _warn_of_unused_settings(config, session.models(), "only a command that learns, or the daemon, applies it")
        yield session


def _warn_of_unused_settings(config: Config, models: dict[str, Answer], advice: str) -> None:
    in_force = {model["section"]: model["settings"] for model in models.values()}
    for name, keys in config.models.items():
        if name not in in_force or in_force[name] | keys != in_force[name]:
            say(f"streamnb: [models.{name}] is not in force: {advice}")
