"""These commands say what the models have learned and decided."""

from typing import Annotated

import typer
from typer import Option

from streamnb.cli.declarations.steps import act, load
from streamnb.cli.flags import (
    ByOption,
    ConfigOption,
    EncodingOption,
    FormatOption,
    IdOption,
    JsonOption,
    ModelOption,
    OptionalInputsArgument,
    SinceOption,
    StateOption,
    UserOption,
    from_flags,
    input_options,
    parse_since,
)
from streamnb.cli.output.terminal import print_json
from streamnb.errors import Failure

commands = typer.Typer()


@commands.command()
def status(
    json: JsonOption = False, config: ConfigOption = None, state: StateOption = None, model: ModelOption = None
) -> None:
    """Show the classes, digest and recent accuracy of each model that is in use."""
    from streamnb.cli.output.status import print_status
    from streamnb.cli.sessions.opening import open_session
    from streamnb.cli.sessions.session import choose_model

    with open_session(load(config, state), write=False) as session:
        status = choose_model(session.status(), model)
    print_json(status) if json else print_status(status, with_unused=bool(model))


@commands.command()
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
        return explain_id(load(config, state), id, model, None if json else top)
    raise typer.Exit(
        explain_inputs(load(config, state), inputs or [], input_options(format, encoding), model, None if json else top)
    )


@commands.command()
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
    list_history(load(config, state), query, limit, json)


@commands.command()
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
    with open_session(load(config, state), write=False) as session:
        (print_lines if json else print_review)(session.review(request)["messages"])


@commands.command()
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
        with open_session(load(config, state), write=False) as session:
            (print_json if json else print_clusters)(choose_model(session.clusters(), model))
    elif cluster is None or not label or not model:
        raise Failure("labelling a cluster needs --model, --cluster and --label")
    else:
        request = from_flags(LabelClusterRequest, model=model, cluster=cluster, label=label, by=by, dry_run=dry_run)
        (print_json if json else print_labelling)(act(load(config, state), request, write=not dry_run))


@commands.command()
def opinions(
    user: UserOption = None, json: JsonOption = False, config: ConfigOption = None, state: StateOption = None
) -> None:
    """List users' own opinions of senders, newest first."""
    from streamnb.cli.output.reports import print_opinions
    from streamnb.cli.output.terminal import print_lines
    from streamnb.cli.sessions.opening import open_session

    with open_session(load(config, state), write=False) as session:
        (print_lines if json else print_opinions)(session.opinions(user)["opinions"])


@commands.command()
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
    with open_session(load(config, state), write=False) as session:
        (print_lines if json else print_teachers)(session.teachers(query)["teachers"])


@commands.command("config")
def show_config(config: ConfigOption = None, state: StateOption = None) -> None:
    """Check the config, and print the settings in force with secrets masked."""
    from streamnb.cli.sessions.local import settings_in_force

    print_json(settings_in_force(load(config, state)))
