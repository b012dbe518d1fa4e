"""These commands take lessons back, change classes and models, and move a state."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from streamnb.cli.declarations.steps import act, load
from streamnb.cli.flags import (
    ConfigOption,
    IdOption,
    JsonOption,
    KafkaOption,
    ModelOfClassOption,
    ModelOption,
    SinceOption,
    StateOption,
    from_flags,
    parse_since,
)
from streamnb.cli.output.terminal import print_line, printable, say
from streamnb.errors import Failure

commands = typer.Typer()


@commands.command()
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
    answer = act(load(config, state), request, write=not dry_run)
    print_line(answer) if json else print(f"{answer['lessons']:,} lessons {'would be undone' if dry_run else 'undone'}")
    if "unchanged" in answer and not json:
        say(f"streamnb: {answer['unchanged']:,} of them keep their labels, which were also taught otherwise, or later")


@commands.command()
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
    answer = act(load(config, state), from_flags(EraseRequest, address=address, id=id, user=user), needs_state=True)
    text = f"{answer['lessons']:,} lessons taken back, and {answer['messages']:,} messages erased from the history"
    print_line(answer) if json else print(text)


@commands.command()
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

    answer = act(load(config, state), from_flags(RenameRequest, old=old, new=new, model=model))
    text = f"{answer['old']} is now {answer['new']} in {answer['model']}, with {answer['lessons']:,} lessons"
    print_line(answer) if json else print(printable(text))


@commands.command()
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

    answer = act(load(config, state), from_flags(MergeRequest, old=old, into=into, model=model), needs_state=True)
    text = f"{answer['old']} is now part of {answer['into']} in {answer['model']}, with {answer['lessons']:,} lessons"
    print_line(answer) if json else print(printable(text))


@commands.command()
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

    answer = act(load(config, state), from_flags(RetireRequest, label=label, undo=undo, model=model), needs_state=True)
    now = "retired" if answer["retired"] else "in use"
    text = f"{answer['label']} is {now} in {answer['model']}, with {answer['lessons']:,} lessons"
    print_line(answer) if json else print(printable(text))


@commands.command()
def promote(
    name: Annotated[str, Argument(metavar="NAME", help="The shadow.")],
    force: Annotated[bool, Option("--force", help="Even if it is worse, or hasn't been compared enough.")] = False,
    json: JsonOption = False,
    config: ConfigOption = None,
    state: StateOption = None,
) -> None:
    """Have a shadow and its model change places. The same command changes them back."""
    from streamnb.engine.actions.requests import PromoteRequest

    answer = act(load(config, state), from_flags(PromoteRequest, model=name, force=force))
    text = f"{answer['model']} is now the model of [models.{answer['section']}]. The one before shadows it as {name}"
    print_line(answer) if json else print(text)


@commands.command()
def export(file: Path, config: ConfigOption = None, state: StateOption = None) -> None:
    """Write a backup, also of a running daemon."""
    from streamnb.cli.commands.backups import export_state

    print(f"exported position {export_state(load(config, state), file):,}")


@commands.command("import")
def import_(file: Path, kafka: KafkaOption = None, config: ConfigOption = None, state: StateOption = None) -> None:
    """Restore a backup to a new state folder, or to new Kafka topics."""
    from streamnb.cli.commands.backups import import_state

    print(f"imported position {import_state(load(config, state, kafka={'brokers': kafka}), file):,}")
