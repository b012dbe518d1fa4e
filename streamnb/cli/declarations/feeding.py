"""These commands take messages, from files or as the daemon."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer
from typer import Option

from streamnb.cli.declarations.steps import load
from streamnb.cli.flags import (
    ByOption,
    ConfigOption,
    EncodingOption,
    Feedback,
    FormatOption,
    InputsArgument,
    JsonOption,
    KafkaOption,
    ModelOption,
    OptionalInputsArgument,
    StateOption,
    UserOption,
    input_options,
)
from streamnb.errors import Failure, Refusal

if TYPE_CHECKING:
    from streamnb.cli.config import Config
    from streamnb.messages.message import Message
    from streamnb.transports.files.source import InputOptions

commands = typer.Typer()


@commands.command()
def run(
    inputs: OptionalInputsArgument = None,
    kafka: KafkaOption = None,
    listen: Annotated[str | None, Option(metavar="HOST:PORT", help="Serve HTTP, metrics and the console.")] = None,
    spamd: Annotated[str | None, Option(metavar="HOST:PORT", help="Serve spamd, here or on a socket's path.")] = None,
    format: FormatOption = None,
    encoding: EncodingOption = None,
    config: ConfigOption = None,
    state: StateOption = None,
    model: ModelOption = None,
) -> None:
    """Score and learn the inputs, or be the daemon until SIGTERM."""
    if inputs and (kafka or listen or spamd):
        raise Failure("give inputs, or --kafka, --listen and --spamd for the daemon, but not both")
    settings = load(config, state, listen=listen, kafka={"brokers": kafka}, spamd={"listen": spamd})
    if not inputs:
        from streamnb.cli.daemon import run_daemon

        return run_daemon(settings, model)
    _feed("run", settings, inputs, input_options(format, encoding), model)


@commands.command()
def demo(listen: Annotated[str, Option(metavar="HOST:PORT", help="For the console.")] = "127.0.0.1:8470") -> None:
    """Open the console on a live feed of synthetic tickets. Nothing is kept."""
    from streamnb.cli.commands.demo import run_demo

    run_demo(listen)


@commands.command()
def learn(
    inputs: OptionalInputsArgument = None,
    label: Annotated[str | None, Option(metavar="L", help="For every message. [default: the input's own]")] = None,
    by: ByOption = None,
    user: UserOption = None,
    attached: Annotated[bool, Option("--attached", help="The mail attached to each input, not its wrapper.")] = False,
    sent: Annotated[bool, Option("--sent", help="The --user wrote these mails: let their replies through.")] = False,
    mailboxes: Annotated[Path | None, Option(metavar="ROOT", help="All mailboxes under ROOT. Junk is spam.")] = None,
    folder: Annotated[
        list[str] | None, Option(metavar="NAME=LABEL", help="With --mailboxes: take it as spam or ham, or skip it.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="With --mailboxes: only list them.")] = False,
    json: Annotated[bool, Option("--json", help="With --mailboxes: print JSON.")] = False,
    format: FormatOption = None,
    encoding: EncodingOption = None,
    config: ConfigOption = None,
    state: StateOption = None,
    model: ModelOption = None,
) -> None:
    """Learn the inputs, or a site's mailboxes."""
    from streamnb.messages.message import as_user

    def edit(message: "Message") -> None:
        message.label, message.by = message.label if label is None else label, by or message.by
        message.user = as_user(user) or message.user
        message.sent |= sent
        if message.label is None and not (message.forget or message.sent):
            raise Refusal("invalid", "no label: give --label, or a label field or column")

    if sent and (label or attached or mailboxes or not as_user(user)):
        raise Failure("--sent needs the --user who wrote the mail, and takes no --label, --attached or --mailboxes")
    if mailboxes:
        from streamnb.cli.commands.mailboxes import import_site

        if inputs or label or attached or format or encoding or user:
            raise Failure("--mailboxes takes no inputs, --label, --user, --attached, --format or --encoding")
        raise typer.Exit(import_site(load(config, state), mailboxes, folder or [], edit, model, dry_run, json))
    if not inputs or dry_run or json or folder:
        raise Failure(
            "--dry-run, --folder and --json are for --mailboxes" if inputs else "give the inputs, or --mailboxes"
        )
    _feed("learn", load(config, state), inputs, input_options(format, encoding), model, edit, attached)


@commands.command()
def classify(
    inputs: InputsArgument,
    user: UserOption = None,
    format: FormatOption = None,
    encoding: EncodingOption = None,
    config: ConfigOption = None,
    state: StateOption = None,
    model: ModelOption = None,
) -> None:
    """Print predictions and change nothing."""
    from streamnb.messages.message import as_user

    def edit(message: "Message") -> None:
        message.user = as_user(user)

    _feed("classify", load(config, state), inputs, input_options(format, encoding), model, edit if user else None)


@commands.command()
def forget(
    inputs: InputsArgument,
    by: ByOption = None,
    user: UserOption = None,
    format: FormatOption = None,
    encoding: EncodingOption = None,
    config: ConfigOption = None,
    state: StateOption = None,
    model: ModelOption = None,
) -> None:
    """Take back what the inputs taught."""
    from streamnb.messages.message import as_user

    def edit(message: "Message") -> None:
        message.forget, message.label, message.by = True, None, by
        message.user = as_user(user) or message.user

    _feed("forget", load(config, state), inputs, input_options(format, encoding), model, edit)


@commands.command()
def preview(
    inputs: OptionalInputsArgument = None,
    kafka: KafkaOption = None,
    limit: Annotated[int, Option(metavar="N", min=1, help="Of each input or topic.")] = 5,
    json: JsonOption = False,
    format: FormatOption = None,
    encoding: EncodingOption = None,
    config: ConfigOption = None,
) -> None:
    """Show what the config takes from the first messages of a file, or of the input topics. Changes nothing."""
    from streamnb.cli.commands.preview import preview_inputs

    raise typer.Exit(
        preview_inputs(
            load(config, None, kafka={"brokers": kafka}), inputs or [], input_options(format, encoding), limit, json
        )
    )


@commands.command()
def evaluate(
    inputs: InputsArgument,
    test: Annotated[
        list[str] | None, Option(metavar="FILE", help="Learn the inputs, and report on this instead.")
    ] = None,
    delay: Annotated[int, Option(metavar="N", min=0, help="Labels come N messages late.")] = 0,
    feedback: Annotated[Feedback, Option(help="Which labels come.")] = Feedback.ALL,
    label_share: Annotated[float, Option(metavar="S", help="Only this share of them, such as 0.02.")] = 1.0,
    compare: Annotated[bool, Option("--compare", help="Add the other kinds and logistic regression.")] = False,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Write a page with the curves.")] = None,
    json: JsonOption = False,
    format: FormatOption = None,
    encoding: EncodingOption = None,
    config: ConfigOption = None,
    model: ModelOption = None,
) -> None:
    """Test, then train, on each message in turn. Touches no state."""
    from streamnb.cli.commands.evaluate import evaluate_inputs
    from streamnb.evaluation.trials import Scenario

    if not 0 < label_share <= 1:
        raise Failure("--label-share must be above 0 and at most 1, such as 0.02 for one message in fifty")
    if feedback is Feedback.REVIEW and (label_share == 1 or delay or compare):
        raise Failure("--feedback review needs --label-share, and takes neither --delay nor --compare")
    scenario = Scenario(delay, feedback.value, compare, label_share)
    raise typer.Exit(
        evaluate_inputs(
            load(config, None), inputs, test or [], input_options(format, encoding), model, scenario, json, report
        )
    )


def _feed(
    command: str,
    config: "Config",
    names: list[str],
    options: "InputOptions",
    model: str | None,
    edit: Callable[["Message"], None] | None = None,
    attached: bool = False,
) -> NoReturn:
    """Send the named inputs through a session, and exit with the command's status."""
    from streamnb.cli.commands.feed import FeedCommand, attached_mail

    feed = FeedCommand(command, edit)
    items = feed.read(config, names, options)
    raise typer.Exit(feed.run(config, attached_mail(items) if attached else items, model))
