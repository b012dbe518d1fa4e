"""A command goes through the daemon if one holds the state, and otherwise opens the state itself."""

from collections.abc import Iterator
from contextlib import contextmanager

from streamnb.cli.config import Config
from streamnb.cli.output.terminal import say
from streamnb.cli.sessions.remote import RemoteSession
from streamnb.cli.sessions.session import Session
from streamnb.cli.sockets import API_SOCKET, connect


@contextmanager
def open_session(config: Config, write: bool) -> Iterator[Session]:
    """Yield a session with the running daemon, or else a local one, which locks the state if it may `write`."""
    if daemon := connect(config.state / API_SOCKET):
        daemon.close()
        remote = RemoteSession(config)
        _warn_of_unused_settings(config, remote)
        yield remote
        return
    from streamnb.cli.sessions.local import open_local

    with open_local(config, write) as session:
        yield session


def _warn_of_unused_settings(config: Config, remote: RemoteSession) -> None:
    if config.models:
        running = {model["section"]: model for model in remote.status()["models"].values()}
        for name, keys in config.models.items():
            if name not in running or running[name]["settings"] | keys != running[name]["settings"]:
                say(f"streamnb: [models.{name}] is not in force: restart the daemon with this config")
