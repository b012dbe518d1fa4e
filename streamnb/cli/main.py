"""This is the command line's entry point, which puts the declared commands together."""

import gc
import io
import sys
from typing import Annotated

import typer
from typer import Option

from streamnb.cli.declarations import asking, changing, feeding
from streamnb.cli.output.terminal import say, start_logging
from streamnb.errors import Failure, Refusal

app = typer.Typer(
    help="Streaming Naive Bayes: scores, learns and clusters mail and live feeds.",
    epilog="Exit status: 0 when all is done, 1 when some messages were refused, 2 when it could not start.",
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for declared in (feeding, asking, changing):
    app.add_typer(declared.commands)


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
