"""The command `history` lists the messages that were scored."""

from collections.abc import Iterator
from itertools import islice

from streamnb.cli.config import Config
from streamnb.cli.output.reports import print_history
from streamnb.cli.output.terminal import print_line, say
from streamnb.cli.sessions.opening import open_session
from streamnb.cli.sessions.session import Session
from streamnb.engine.history.query import LONGEST_PAGE, HistoryQuery
from streamnb.messages.outcomes import Answer

TABLE_ROWS = 50


def list_history(config: Config, query: HistoryQuery, limit: int | None, as_json: bool) -> None:
    """Print up to `limit` matching messages, newest first. Without a limit, JSON has all and a table `TABLE_ROWS`."""
    with open_session(config, write=False) as session:
        if as_json:
            for message in islice(_messages(session, query, limit or LONGEST_PAGE), limit):
                print_line(message)
            return
        limit = limit or TABLE_ROWS
        messages = list(islice(_messages(session, query, limit + 1), limit + 1))
    print_history(messages[:limit])
    if len(messages) > limit:
        say("there are more: give --limit, or narrow it with --search or --since")


def _messages(session: Session, query: HistoryQuery, wanted: int) -> Iterator[Answer]:
    """Yield the matching messages, asking for one page after another."""
    before = None
    while True:
        page = session.history(query.model_copy(update={"limit": min(wanted, LONGEST_PAGE), "before": before}))
        yield from page["messages"]
        if not (before := page["next"]):
            return
