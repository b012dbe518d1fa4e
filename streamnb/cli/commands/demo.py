"""The command `demo` runs a daemon on a temporary state, and feeds it the synthetic tickets at a pace to watch."""

import sys
import threading
import time
import webbrowser
from contextlib import suppress
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from streamnb.cli.config import Config
from streamnb.cli.daemon import run_daemon
from streamnb.cli.output.terminal import say
from streamnb.cli.sessions.remote import RemoteSession
from streamnb.cli.sessions.session import TeachingCommand
from streamnb.cli.tickets import TICKETS, tickets
from streamnb.engine.actions.requests import new_action_id
from streamnb.errors import Failure
from streamnb.messages.message import from_object

AT_ONCE, PAUSE_SECONDS = 10, 0.25


def run_demo(listen: str) -> None:
    with TemporaryDirectory() as folder:
        config = Config(state=Path(folder), listen=listen)
        threading.Thread(target=_feed, args=(RemoteSession(config), listen), daemon=True).start()
        run_daemon(config, None, logs_json=False)


def _feed(daemon: RemoteSession, listen: str) -> None:
    """Wait for the daemon, open the console, and send the tickets. This runs on a thread of its own."""
    while not daemon.is_ready():
        time.sleep(PAUSE_SECONDS)
    host, _, port = listen.rpartition(":")
    address = f"http://{host or '127.0.0.1'}:{port}/"
    say(f"The console is at {address}. {TICKETS:,} synthetic tickets are arriving, a third of them with labels.")
    say("Watch the model get better, and sure of more. Half way a new subject begins, and it is less sure.")
    if sys.stderr.isatty():
        threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
    feed = (from_object(ticket, {}) for ticket in tickets())
    with suppress(Failure):  # the daemon was stopped
        while batch := list(islice(feed, AT_ONCE)):
            daemon.send(batch, TeachingCommand(new_action_id(), is_feed=True))
            time.sleep(PAUSE_SECONDS)
        say("That was the last. Label the new subject under Clusters, or try Review. Ctrl-C ends the demo.")
