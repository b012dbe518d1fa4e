"""The command `learn --mailboxes` learns a whole site's mail, and estimates how well the filter will do."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from streamnb.cli.commands.feed import FeedCommand, MessageEdit
from streamnb.cli.config import Config
from streamnb.cli.output.terminal import print_line, print_table, say
from streamnb.errors import Failure
from streamnb.messages.message import Message
from streamnb.messages.outcomes import Answer
from streamnb.transports.files.inputs import Inputs
from streamnb.transports.files.sites import Mailbox, MailboxTree
from streamnb.transports.files.source import InputItem, InputOptions

MOST_HELD_OUT, HELD_OUT_BYTES = 2000, 2**27
FEWEST_OF_EACH = 10
NAMED_FILES = 20


def import_site(
    config: Config, root: Path, folders: list[str], edit: MessageEdit, model: str | None, dry_run: bool, as_json: bool
) -> int:
    """Learn every mailbox under `root`, or only list them for a dry run. Return the exit status."""
    site = MailboxTree(root, Inputs(config.layout(), InputOptions()), folders)
    for path, reason in site.skipped[: None if dry_run else NAMED_FILES]:
        say(f"{path}: skipped: {reason}")
    if len(site.skipped) > NAMED_FILES and not dry_run:
        say(f"and {len(site.skipped) - NAMED_FILES:,} more, which --dry-run names")
    sizes = site.sizes
    if not sizes:
        raise Failure(f"there is no mail to learn under {root}")
    if dry_run:
        _list(site, as_json)
        return 0
    command = FeedCommand("learn", edit, as_json, needs_filter=True)
    holdout = _Holdout(command)
    items = chain(holdout.holding_out(site.interleaved(), sizes.total()), site.sent())
    status = command.run(config, items, model, sizes.total() + sum(e.size for e in site.mailboxes if e.role == "sent"))
    verdicts = holdout.verdicts()
    if as_json:
        print_line(command.tally.outcomes | {"held_out": {label: dict(counts) for label, counts in verdicts.items()}})
    else:
        print(_estimate(verdicts))
    return status


def _list(site: MailboxTree, as_json: bool) -> None:
    if as_json:
        for each in site.mailboxes:
            row = {"mailbox": str(each.path), "label": each.label or "skipped", "messages": each.size}
            print_line(row | ({"sent_by": each.writer} if each.role == "sent" else {}))
    else:
        print_table(("mailbox", "as", "messages"), [(str(e.path), _described(e), e.size) for e in site.mailboxes])
        print(f"{site.sizes['ham']:,} ham and {site.sizes['spam']:,} spam would be learned")


def _described(mailbox: Mailbox) -> str:
    return f"ham, sent by {mailbox.writer or 'its From'}" if mailbox.role == "sent" else mailbox.label or "skipped"


class _Holdout:
    """The last tenth of the mail is scored before any of it is learned, which gives the estimate.

    Copies of mail that was learned earlier don't count.
    """

    def __init__(self, command: FeedCommand) -> None:
        self._command = command
        self._scored: list[tuple[str, Answer]] = []

    def holding_out(self, items: Iterator[InputItem], total: int) -> Iterator[InputItem]:
        """Yield all the items, but pause before the last tenth to score it."""
        for _ in range(total - min(total // 10, MOST_HELD_OUT)):
            if item := next(items, None):
                yield item
        held: list[InputItem] = []
        size = 0
        while size < HELD_OUT_BYTES and (item := next(items, None)):
            held.append(item)
            size += item[1].size if isinstance(item[1], Message) else 0
        self._command.flush()
        messages = [message for _, message in held if isinstance(message, Message)]
        for message in messages:
            message.model = self._command.model
        answers = self._command.session.send(list(messages), None) if messages else []
        self._scored = [(str(message.label), answer) for message, answer in zip(messages, answers, strict=True)]
        self._command.learned = set()
        yield from chain(held, items)

    def verdicts(self) -> dict[str, Counter[str]]:
        """Count the verdicts on the held-out mail by true label. The result is empty unless there is enough of each."""
        distinct = {answer.get("id"): (label, answer) for label, answer in self._scored}
        verdicts = {"spam": Counter[str](), "ham": Counter[str]()}
        for id in (self._command.learned or set()) & distinct.keys():
            label, answer = distinct[id]
            verdicts[label][answer.get("verdict") or answer["label"]] += 1
        return verdicts if min(each.total() for each in verdicts.values()) >= FEWEST_OF_EACH else {}


def _estimate(verdicts: dict[str, Counter[str]]) -> str:
    if not verdicts:
        return (
            f"no estimate: the tenth that was held out has fewer than {FEWEST_OF_EACH} new messages of spam or of ham"
        )
    spam, ham = (
        f"{c['spam']:,} of {c.total():,} {label} ({c['spam'] / c.total():.1%})" for label, c in verdicts.items()
    )
    return f"held out before they were learned: {spam} caught, and {ham} junked. Tomorrow's spam is harder"
