"""A command's INPUT is opened by its name, its format is worked out, and its messages are read."""

import codecs
import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from streamnb.errors import Failure, Refusal
from streamnb.messages.layout import Layout
from streamnb.messages.message import Message
from streamnb.messages.parsing import LARGEST_MESSAGE
from streamnb.transports.files.arrays import spans_lines
from streamnb.transports.files.compression import READ_ERRORS, SUFFIXES
from streamnb.transports.files.folders import is_mail_program_file, maildir_files, stored_as
from streamnb.transports.files.lines import read_framed, read_jsonl, read_libsvm
from streamnb.transports.files.mailboxes import (
    is_mail,
    place_of_mail,
    read_index,
    read_mail_file,
    without_apple_frame,
)
from streamnb.transports.files.mbox import read_mbox
from streamnb.transports.files.source import InputItem, InputStream, NumberedItem, Unreadable, open_input, stable_name
from streamnb.transports.files.tables import TableReader

FORMATS = ("jsonl", "csv", "tsv", "libsvm", "eml", "mbox", "maildir", "index", "registry-json")
_SUFFIXES = {name: name for name in FORMATS} | {
    "json": "jsonl",
    "ndjson": "jsonl",
    "svm": "libsvm",
    "mbx": "mbox",
    "emlx": "eml",
}
_LIBSVM = re.compile(rb"[^\s,;]+([ \t]+[^\s:,;]+:[-+.\deE]+)+\s*(#.*)?")


class Inputs:
    """This class reads the messages of files, folders and standard input, in any of `FORMATS`.

    Without a `format`, each file's is guessed from its name, and then from its content. `columns` has the declared
    types of a table's columns, and `on_idle` is called while a pipe has nothing to give.
    """

    def __init__(
        self, format: str | None, layout: Layout, columns: Mapping[str, str], on_idle: Callable[[], None]
    ) -> None:
        self.format, self.layout, self.on_idle = format and format.lower(), layout, on_idle
        self.tables = TableReader(layout, columns)
        if self.format not in (None, *FORMATS):
            raise Failure(f"--format must be one of {', '.join(FORMATS)}")

    def read(self, names: list[str]) -> Iterator[InputItem]:
        """Return the items of all the named inputs, in order. The name "-" is standard input.

        An input that can't be read at all is a failure if it is the only one, and otherwise a refusal.
        """
        for name in names:
            if name != "-" and not os.access(name, os.R_OK):
                raise Failure(
                    f"can't read {name}: {'permission denied' if os.path.exists(name) else 'no such file or folder'}"
                )
        items = (item for name in names for item in self._input(name, alone=len(names) == 1))
        return map(self._with_top, items) if self.layout.top else items

    def _with_top(self, item: InputItem) -> InputItem:
        if isinstance(item[1], Message):
            item[1].top = self.layout.top
        return item

    def mbox(self, path: Path) -> Iterator[InputItem]:
        """Read one file as an mbox, whatever its name."""
        return self._input(str(path), alone=False, format="mbox")

    def _input(self, name: str, alone: bool, format: str | None = None) -> Iterator[InputItem]:
        try:
            for item in self._folder(Path(name)) if os.path.isdir(name) else self._file(name, format):
                alone = False
                yield item
        except (Unreadable, *READ_ERRORS) as error:
            cause = getattr(error, "strerror", None) or str(error)
            if alone:
                raise Failure(f"{name}: {cause}") from None
            yield name, Refusal("malformed", f"the rest can't be read: {cause}")

    def _folder(self, folder: Path) -> Iterator[InputItem]:
        """Read a folder's files.

        Of a Maildir, only `cur` and `new` are read, since its other folders, such as Junk, hold another class.
        """
        maildir = maildir_files(folder)
        paths = [folder / "index"] if (folder / "index").is_file() else sorted(folder.iterdir())
        for path in paths if maildir is None else maildir:
            format = "eml" if maildir is not None else self.format or _by_name(path.name)
            if is_mail_program_file(path):
                continue
            if path.is_dir() or format not in (None, "eml", "maildir"):
                yield from self._input(str(path), alone=False)
            elif format or (format := stored_as(path)) in ("eml", None):
                yield str(path), read_mail_file(str(path), must_be_mail=self.format != "eml")
            elif format == "mbox":
                yield from self.mbox(path)

    def _file(self, name: str, format: str | None) -> Iterator[InputItem]:
        with open_input(name, self.on_idle) as source:
            stable = None if name == "-" or source.live else stable_name(name)
            format = format or self.format or _by_name(name) or _by_content(source, name)
            status = os.stat(name) if stable else None
            one_mail = status and format in ("eml", "maildir") and place_of_mail(status)
            for row, message in self._rows(source, format):
                if status and isinstance(message, Message):
                    message.place, message.written = one_mail or f"{stable}:{row}", message.written or status.st_mtime
                yield f"{source.name}:{row}", message

    def _rows(self, source: InputStream, format: str) -> Iterator[NumberedItem]:
        match format:
            case "jsonl":
                return read_jsonl(source, self.layout)
            case "registry-json":
                return read_framed(source, self.layout)
            case "csv" | "tsv":
                return self.tables.read(source, "," if format == "csv" else "\t")
            case "libsvm":
                return read_libsvm(source)
            case "mbox":
                return read_mbox(source)
            case "index":
                return read_index(source)
        data = source.stream.read(LARGEST_MESSAGE + 1)
        return iter([(1, Message("email", without_apple_frame(data) if source.name.endswith(".emlx") else data))])


def _by_name(name: str) -> str | None:
    path = Path(name.lower())
    path = path.with_suffix("") if path.suffix in SUFFIXES else path
    return _SUFFIXES.get(path.suffix[1:]) or ("index" if path.stem == "index" and path.suffix != ".html" else None)


def _by_content(source: InputStream, name: str) -> str:
    """Guess the format from the first bytes.

    Standard input is JSON Lines unless it is plainly mail, so that one bad first line can't lead to a wrong guess.
    """
    start = source.stream.peek(4096)[:4096].removeprefix(codecs.BOM_UTF8).lstrip()
    line = start.partition(b"\n")[0]
    if line.startswith(b"From "):
        return "mbox"
    if not line.startswith((b"{", b"[")) and is_mail(source.stream.peek(4096)):
        return "eml"
    if name == "-" or not line or start.startswith(b"{") or b"\n{" in start or spans_lines(source):
        return "jsonl"
    if _LIBSVM.fullmatch(line if line != start else line.rpartition(b" ")[0]):
        return "libsvm"
    if b"\0" not in start and os.path.isfile(Path(name).parent / os.fsdecode(line.split(None, 1)[-1].strip())):
        return "index"
    if b"\0" not in start and re.search(rb"[,;\t]", start):
        return "csv"
    raise Unreadable(f"can't tell the format: give --format, one of {', '.join(FORMATS)}")
