"""The arguments and options that several commands share are declared here, and their values are parsed."""

import re
from datetime import datetime, timedelta
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from typer import Argument, Option

from streamnb.errors import Failure

if TYPE_CHECKING:
    from pydantic import BaseModel

    from streamnb.transports.files.source import InputOptions

_INPUTS = "-, JSON Lines, a table, LibSVM, fastText, .eml, mbox, a Maildir or folder, or an index; also compressed."
InputsArgument = Annotated[list[str], Argument(metavar="INPUT...", help=_INPUTS)]
ConfigOption = Annotated[
    Path | None, Option("--config", metavar="FILE", envvar="STREAMNB_CONFIG", help="A TOML config.")
]
StateOption = Annotated[Path | None, Option(metavar="DIR", help="The state folder. [default: ~/.local/state/streamnb]")]
ModelOfClassOption = Annotated[str | None, Option(metavar="NAME", help="[default: the one that has the class]")]
ModelOption = Annotated[str | None, Option(metavar="NAME", help="The model. [default: by the kind of content]")]
FormatOption = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="jsonl, csv, tsv, xlsx, parquet, libsvm, fasttext, eml, mbox, maildir, index or registry-json.",
    ),
]
EncodingOption = Annotated[str | None, Option(metavar="NAME", help="Of text files, such as cp1252. [default: UTF-8]")]
KafkaOption = Annotated[str | None, Option(metavar="HOST:PORT", help="Kafka brokers, with commas between.")]
JsonOption = Annotated[bool, Option("--json", help="Print JSON.")]
ByOption = Annotated[str | None, Option(metavar="WHO", help="The teacher, for undo.")]
UserOption = Annotated[
    str | None, Option("--user", metavar="NAME", help="The mail's user, who may have opinions of their own.")
]
IdOption = Annotated[str | None, Option("--id", metavar="ID", help="A message's id, or a mail's Message-ID.")]
SinceOption = Annotated[str | None, Option(metavar="WHEN", help="2026-03-01T09:00, or an age: 30m, 2h, 7d.")]

OptionalInputsArgument = Annotated[list[str] | None, Argument(metavar="[INPUT]...", help=_INPUTS)]

_Fields = TypeVar("_Fields", bound="BaseModel")


class Feedback(StrEnum):
    """The option `--feedback` of `evaluate` says which messages get their labels."""

    ALL = "all"
    MISTAKES = "mistakes"
    UNSURE = "mistakes-and-unsure"
    REVIEW = "review"


def from_flags(kind: type[_Fields], **flags: Any) -> _Fields:
    """Build a request or a query from the flags that were given. A bad value is a failure that names its flag."""
    from pydantic import ValidationError

    try:
        return kind(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        raise Failure(f"--{error.errors()[0]['loc'][0]}: {error.errors()[0]['msg']}") from None


def input_options(format: str | None, encoding: str | None) -> "InputOptions":
    from streamnb.transports.files.source import InputOptions

    return InputOptions(format, encoding)


def parse_since(text: str | None) -> datetime | None:
    """Parse `--since`, which is a time or an age. A time without a zone is local."""
    if not text:
        return None
    try:
        if age := re.fullmatch(r"(\d+) ?([smhdw])", text.lower()):
            seconds = int(age[1]) * {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}[age[2]]
            return datetime.now().astimezone() - timedelta(seconds=seconds)
        return datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError):
        raise Failure(f"--since {text!r} is neither a time such as 2026-03-01T09:00 nor an age such as 2h") from None
