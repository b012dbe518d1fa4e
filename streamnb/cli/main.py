"""Every command is declared here with its flags, and its docstring is its help text.

A command imports what it needs only when it runs. That keeps `--help` quick, and lets a command that only talks to a
running daemon do without numpy.
"""

import gc
import io
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer
from typer import Argument, Option

from streamnb.cli.flags import (
    ByOption,
    ConfigOption,
    EncodingOption,
    Feedback,
    FormatOption,
    IdOption,
    InputsArgument,
    JsonOption,
    KafkaOption,
    ModelOfClassOption,
    ModelOption,
    OptionalInputsArgument,
    SinceOption,
    StateOption,
    UserOption,
    from_flags,
    input_options,
    parse_since,
)
from streamnb.cli.output.terminal import print_json, print_line, printable, say, start_logging
from streamnb.errors import Failure, Refusal

if TYPE_CHECKING:
    from streamnb.cli.config import Config
    from streamnb.engine.actions.requests import ActionRequest
    from streamnb.messages.message import Message
    from streamnb.transports.files.source import InputOptions

app = typer.Typer(
    help="Streaming Naive Bayes: scores, learns and clusters mail and live feeds.",
    epilog="Exit status: 0 when all is done, 1 when some messages were refused, 2 when it could not start.",
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"streamnb {version('streamnb')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    start_logging(structured=False)


def _load(path: Path | None, state: Path | None, **flags: Any) -> "Config":
    from streamnb.cli.config import load_config

    return load_config(path, {"state": state} | flags)


@app.command()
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
    settings = _load(config, state, listen=listen, kafka={"brokers": kafka}, spamd={"listen": spamd})
    if not inputs:
        from streamnb.cli.daemon import run_daemon

        return run_daemon(settings, model)
    _feed("run", settings, inputs, input_options(format, encoding), model)


@app.command()
def demo(listen: Annotated[str, Option(metavar="HOST:PORT", help="For the console.")] = "127.0.0.1:8470") -> None:
    """Open the console on a live feed of synthetic tickets. Nothing is kept."""
    from streamnb.cli.commands.demo import run_demo

    run_demo(listen)


@app.command()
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
        raise typer.Exit(import_site(_load(config, state), mailboxes, folder or [], edit, model, dry_run, json))
    if not inputs or dry_run or json or folder:
        raise Failure(
            "--dry-run, --folder and --json are for --mailboxes" if inputs else "give the inputs, or --mailboxes"
        )
    _feed("learn", _load(config, state), inputs, input_options(format, encoding), model, edit, attached)


@app.command()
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

    _feed("classify", _load(config, state), inputs, input_options(format, encoding), model, edit if user else None)


@app.command()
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

    _feed("forget", _load(config, state), inputs, input_options(format, encoding), model, edit)


@app.command()
def explain(
    inputs: OptionalInputsArgument = None,
    id: IdOption = None,
    top: Annotated[int, Option(min=1, help="Terms to list; JSON has them all.")] = 20,
    json: JsonOption = False,
    format: FormatOption = None,
    encoding: EncodingOption = None,
    config: ConfigOption = None,
    state: StateOption = None,
    model: ModelOption = None,
) -> None:
    """Show what counted for and against each prediction, or for a message of the history."""
    from streamnb.cli.commands.explain import explain_id, explain_inputs

    if bool(inputs) == (id is not None):
        raise Failure("give inputs or --id, but not both" if inputs else "give the inputs to explain, or --id")
    if id is not None:
        return explain_id(_load(config, state), id, model, None if json else top)
    raise typer.Exit(
        explain_inputs(
            _load(config, state), inputs or [], input_options(format, encoding), model, None if json else top
        )
    )


@app.command()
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
            _load(config, None, kafka={"brokers": kafka}), inputs or [], input_options(format, encoding), limit, json
        )
    )


@app.command()
def history(
    id: IdOption = None,
    search: Annotated[str | None, Option(metavar="TEXT", help="Words in the id, sender, subject or text.")] = None,
    user: Annotated[str | None, Option("--user", metavar="NAME", help="Only what was scored for this user.")] = None,
    verdict: Annotated[str | None, Option(metavar="V", help="Only with this verdict, or predicted label.")] = None,
    since: SinceOption = None,
    limit: Annotated[int | None, Option(metavar="N", min=1, help="[default: 50, and with --json all]")] = None,
    json: JsonOption = False,
    config: ConfigOption = None,
    state: StateOption = None,
    model: Annotated[str | None, Option(metavar="NAME", help="Only this model's.")] = None,
) -> None:
    """List what was scored, newest first."""
    from streamnb.cli.commands.history import list_history
    from streamnb.engine.history.query import HistoryQuery

    query = from_flags(
        HistoryQuery, id=id, search=search, user=user, verdict=verdict, since=parse_since(since), model=model
    )
    list_history(_load(config, state), query, limit, json)


@app.command()
def review(
    limit: Annotated[int, Option(metavar="N", min=1, help="How many.")] = 20,
    json: JsonOption = False,
    config: ConfigOption = None,
    state: StateOption = None,
    model: Annotated[str | None, Option(metavar="NAME", help="Only this model's.")] = None,
) -> None:
    """List the unlabelled messages whose labels would teach most."""
    from streamnb.cli.output.reports import print_review
    from streamnb.cli.output.terminal import print_lines
    from streamnb.cli.sessions.opening import open_session
    from streamnb.engine.history.query import ReviewQuery

    request = from_flags(ReviewQuery, limit=limit, model=model)
    with open_session(_load(config, state), write=False) as session:
        (print_lines if json else print_review)(session.review(request)["messages"])


@app.command()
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
            _load(config, None), inputs, test or [], input_options(format, encoding), model, scenario, json, report
        )
    )


@app.command()
def status(
    json: JsonOption = False, config: ConfigOption = None, state: StateOption = None, model: ModelOption = None
) -> None:
    """Show the classes, digest and recent accuracy of each model that is in use."""
    from streamnb.cli.output.status import print_status
    from streamnb.cli.sessions.opening import open_session
    from streamnb.cli.sessions.session import choose_model

    with open_session(_load(config, state), write=False) as session:
        status = choose_model(session.status(), model)
    print_json(status) if json else print_status(status, with_unused=bool(model))


@app.command()
def clusters(
    cluster: Annotated[
        int | None, Option(metavar="ID", min=0, help="With --label and --model: the one to label.")
    ] = None,
    label: Annotated[str | None, Option(metavar="L", help="Teach that cluster's recent confident members.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what the label would teach.")] = False,
    by: ByOption = None,
    json: JsonOption = False,
    config: ConfigOption = None,
    state: StateOption = None,
    model: ModelOption = None,
) -> None:
    """Describe the classes that Autoclass found, or label one."""
    from streamnb.cli.output.reports import print_clusters, print_labelling
    from streamnb.cli.sessions.opening import open_session
    from streamnb.cli.sessions.session import choose_model
    from streamnb.engine.actions.requests import LabelClusterRequest

    if cluster is None and label is None and not dry_run:
        with open_session(_load(config, state), write=False) as session:
            (print_json if json else print_clusters)(choose_model(session.clusters(), model))
    elif cluster is None or not label or not model:
        raise Failure("labelling a cluster needs --model, --cluster and --label")
    else:
        request = from_flags(LabelClusterRequest, model=model, cluster=cluster, label=label, by=by, dry_run=dry_run)
        (print_json if json else print_labelling)(_act(_load(config, state), request, write=not dry_run))


@app.command()
def undo(
    by: Annotated[str | None, Option(metavar="WHO", help="The teacher. [default: everyone]")] = None,
    since: SinceOption = None,
    action: Annotated[str | None, Option(metavar="ID", help="One request, command or cluster's label.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only count.")] = False,
    json: JsonOption = False,
    config: ConfigOption = None,
    state: StateOption = None,
    model: ModelOption = None,
) -> None:
    """Take back the lessons of a teacher, of a time, or of one action."""
    from streamnb.engine.actions.requests import UndoRequest

    if by is None and not since and action is None:
        raise Failure("say what to undo: give --by, --since or --action")
    request = from_flags(UndoRequest, by=by, since=parse_since(since), action=action, model=model, dry_run=dry_run)
    answer = _act(_load(config, state), request, write=not dry_run)
    print_line(answer) if json else print(f"{answer['lessons']:,} lessons {'would be undone' if dry_run else 'undone'}")
    if "unchanged" in answer and not json:
        say(f"streamnb: {answer['unchanged']:,} of them keep their labels, which were also taught otherwise, or later")


@app.command()
def erase(
    address: Annotated[str | None, Option("--address", metavar="ADDRESS", help="All mail from this sender.")] = None,
    id: IdOption = None,
    user: Annotated[str | None, Option("--user", metavar="NAME", help="This user's opinions and history.")] = None,
    json: JsonOption = False,
    config: ConfigOption = None,
    state: StateOption = None,
) -> None:
    """Take back a sender's or a message's lessons, and remove their text from the state."""
    from streamnb.engine.actions.requests import EraseRequest

    if [address, id, user].count(None) != 2:
        raise Failure("give either --address or --id or --user")
    answer = _act(_load(config, state), from_flags(EraseRequest, address=address, id=id, user=user), needs_state=True)
    text = f"{answer['lessons']:,} lessons taken back, and {answer['messages']:,} messages erased from the history"
    print_line(answer) if json else print(text)


@app.command()
def opinions(
    user: UserOption = None, json: JsonOption = False, config: ConfigOption = None, state: StateOption = None
) -> None:
    """List users' own opinions of senders, newest first."""
    from streamnb.cli.output.reports import print_opinions
    from streamnb.cli.output.terminal import print_lines
    from streamnb.cli.sessions.opening import open_session

    with open_session(_load(config, state), write=False) as session:
        (print_lines if json else print_opinions)(session.opinions(user)["opinions"])


@app.command()
def teachers(
    since: SinceOption = None,
    json: JsonOption = False,
    config: ConfigOption = None,
    state: StateOption = None,
    model: Annotated[str | None, Option(metavar="NAME", help="Only this model's.")] = None,
) -> None:
    """List who taught how much, and how often against a confident score."""
    from streamnb.cli.output.reports import print_teachers
    from streamnb.cli.output.terminal import print_lines
    from streamnb.cli.sessions.opening import open_session
    from streamnb.engine.history.query import TeachersQuery

    query = from_flags(TeachersQuery, since=parse_since(since), model=model)
    with open_session(_load(config, state), write=False) as session:
        (print_lines if json else print_teachers)(session.teachers(query)["teachers"])


@app.command()
def promote(
    name: Annotated[str, Argument(metavar="NAME", help="The shadow.")],
    force: Annotated[bool, Option("--force", help="Even if it is worse, or hasn't been compared enough.")] = False,
    json: JsonOption = False,
    config: ConfigOption = None,
    state: StateOption = None,
) -> None:
    """Have a shadow and its model change places. The same command changes them back."""
    from streamnb.engine.actions.requests import PromoteRequest

    answer = _act(_load(config, state), from_flags(PromoteRequest, model=name, force=force))
    text = f"the model of [models.{answer['section']}] now serves as {answer['model']}, with the other as {name}"
    print_line(answer) if json else print(text)


@app.command()
def rename(
    old: Annotated[str, Argument(metavar="OLD")],
    new: Annotated[str, Argument(metavar="NEW")],
    json: JsonOption = False,
    config: ConfigOption = None,
    state: StateOption = None,
    model: ModelOfClassOption = None,
) -> None:
    """Rename a class, in a model and its shadows."""
    from streamnb.engine.actions.requests import RenameRequest

    answer = _act(_load(config, state), from_flags(RenameRequest, old=old, new=new, model=model))
    text = f"{answer['old']} is now {answer['new']} in {answer['model']}, with {answer['lessons']:,} lessons"
    print_line(answer) if json else print(printable(text))


@app.command()
def merge(
    old: Annotated[str, Argument(metavar="OLD")],
    into: Annotated[str, Argument(metavar="INTO")],
    json: JsonOption = False,
    config: ConfigOption = None,
    state: StateOption = None,
    model: ModelOfClassOption = None,
) -> None:
    """Make two classes one, in a model and its shadows. This can't be undone."""
    from streamnb.engine.actions.requests import MergeRequest

    answer = _act(_load(config, state), from_flags(MergeRequest, old=old, into=into, model=model), needs_state=True)
    text = f"{answer['old']} is now part of {answer['into']} in {answer['model']}, with {answer['lessons']:,} lessons"
    print_line(answer) if json else print(printable(text))


@app.command()
def retire(
    label: Annotated[str, Argument(metavar="CLASS")],
    undo: Annotated[bool, Option("--undo", help="Bring it back, with all its lessons.")] = False,
    json: JsonOption = False,
    config: ConfigOption = None,
    state: StateOption = None,
    model: ModelOfClassOption = None,
) -> None:
    """Stop predicting a class, and refuse its labels."""
    from streamnb.engine.actions.requests import RetireRequest

    answer = _act(
        _load(config, state), from_flags(RetireRequest, label=label, undo=undo, model=model), needs_state=True
    )
    now = "retired" if answer["retired"] else "in use"
    text = f"{answer['label']} is {now} in {answer['model']}, with {answer['lessons']:,} lessons"
    print_line(answer) if json else print(printable(text))


@app.command()
def export(file: Path, config: ConfigOption = None, state: StateOption = None) -> None:
    """Write a backup, also of a running daemon."""
    from streamnb.cli.commands.backups import export_state

    print(f"exported position {export_state(_load(config, state), file):,}")


@app.command("import")
def import_(file: Path, kafka: KafkaOption = None, config: ConfigOption = None, state: StateOption = None) -> None:
    """Restore a backup to a new state folder, or to new Kafka topics."""
    from streamnb.cli.commands.backups import import_state

    print(f"imported position {import_state(_load(config, state, kafka={'brokers': kafka}), file):,}")


@app.command("config")
def show_config(config: ConfigOption = None, state: StateOption = None) -> None:
    """Check the config, and print the settings in force with secrets masked."""
    from streamnb.cli.sessions.local import settings_in_force

    print_json(settings_in_force(_load(config, state)))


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


def _act(config: "Config", action: "ActionRequest", write: bool = True, needs_state: bool = False) -> dict[str, Any]:
    """Carry out one action, through the daemon if it runs, and return the answer."""
    from streamnb.cli.sessions.opening import open_session

    if needs_state and not (config.state / "journal.sqlite").exists():
        raise Failure(f"there is no state in {config.state}")
    with open_session(config, write) as session:
        answer = session.act(action)
    if "warning" in answer:
        say(f"streamnb: {answer['warning']}")
    return answer


def main() -> None:
    """Run the command line. An expected error is printed as one line, and gives the exit status 2."""
    gc.set_threshold(50_000)  # messages make many objects and no cycles
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a locale that lacks a message's characters
    try:
        app(prog_name="streamnb")
    except (Failure, Refusal, OSError) as failure:
        say(f"streamnb: {failure}")
        sys.exit(2)
