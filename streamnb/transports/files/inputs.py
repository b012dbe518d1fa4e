"""A command's INPUT is opened by its name, its format is worked out, and its messages are read."""

import codecs
import os
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path

from streamnb.errors import Failure, Refusal
from streamnb.messages.layout import Layout
from streamnb.messages.message import Message
from streamnb.messages.parsing import LARGEST_MESSAGE
from streamnb.transports.files.arrays import spans_lines
from streamnb.transports.files.compression import READ_ERRORS, SUFFIXES
from streamnb.transports.files.encoding import as_utf8, checked_encoding, refuse_other_encoding
from streamnb.transports.files.folders import is_mail_program_file, maildir_files, stored_as
from streamnb.transports.files.lines import read_fasttext, read_framed, read_jsonl, read_libsvm
from streamnb.transports.files.mailboxes import (
    is_mail,
    place_of_mail,
    read_index,
    read_mail_file,
    without_apple_frame,
)
from streamnb.transports.files.mbox import read_mbox
from streamnb.transports.files.source import (
    InputItem,
    InputOptions,
    InputStream,
    NumberedItem,
    Unreadable,
    open_bytes,
    open_input,
    stable_name,
)
from streamnb.transports.files.tables.binary import MAGICS, read_parquet, read_workbook
from streamnb.transports.files.tables.grid import Grid, GridRow, read_grid
from streamnb.transports.files.tables.reader import TableReader, TypeMemory

TEXT_FORMATS = ("jsonl", "csv", "tsv", "libsvm", "fasttext")
FORMATS = (*TEXT_FORMATS, "xlsx", "parquet", "eml", "mbox", "maildir", "index", "registry-json")
_SUFFIXES = {name: name for name in FORMATS} | {
    "json": "jsonl",
    "ndjson": "jsonl",
    "svm": "libsvm",
    **dict.fromkeys(("xlsm", "xlsb", "xls", "ods"), "xlsx"),
    "mbx": "mbox",
    "emlx": "eml",
}
_LIBSVM = re.compile(rb"[^\s,;]+([ \t]+[^\s:,;]+:[-+.\deE]+)+\s*(#.*)?")

Reopening = Callable[[], AbstractContextManager[InputStream]]  # opens an input once more


class Inputs:
    """This class reads the messages of files, folders and standard input, in any of `FORMATS`.

    Without a `format`, each file's is guessed from its name, and then from its content. `on_idle` is called
    while a pipe has nothing to give.
    """

    def __init__(
        self,
        layout: Layout,
        options: InputOptions,
        on_idle: Callable[[], None] = lambda: None,
        memory: TypeMemory | None = None,
    ) -> None:
        self.format, self.encoding = options.format and options.format.lower(), checked_encoding(options.encoding)
        self.layout, self.on_idle, self.tables = layout, on_idle, TableReader(layout, memory)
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
        has_begun = False
        try:
            for item in self._folder(Path(name)) if os.path.isdir(name) else self._file(name, format):
                has_begun = True
                yield item
        except (Unreadable, *READ_ERRORS) as error:
            cause = getattr(error, "strerror", None) or str(error)
            if alone and not has_begun:
                raise Failure(f"{name}: {cause}") from None
            yield name, Refusal("malformed", f"the rest can't be read: {cause}" if has_begun else cause)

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
            format = format or self.format or _by_name(name) or _binary_or_mail(source)
            if format in ("csv", "tsv"):  # people rename workbooks
                format = MAGICS.get(source.stream.peek(4)[:4], format)
            if format in (None, *TEXT_FORMATS):
                source = as_utf8(source, self.encoding)
                format = format or _by_content(source, name)
            again: Reopening = partial(self._reopened, name, format)
            if not stable:  # a table's start stands in for it. Any other feed must never be refused whole
                again = partial(open_bytes, source.start() if format in ("csv", "tsv") else b"")
            if format in TEXT_FORMATS:
                with again() as copy:
                    refuse_other_encoding(copy, damaged_lines=int(format == "jsonl"))
            status = os.stat(name) if stable else None
            one_mail = status and format in ("eml", "maildir") and place_of_mail(status)
            for row, message in self._rows(source, format, again):
                if status and isinstance(message, Message):
                    message.place, message.written = one_mail or f"{stable}:{row}", message.written or status.st_mtime
                yield f"{source.name}:{row}", message

    @contextmanager
    def _reopened(self, name: str, format: str) -> Iterator[InputStream]:
        with open_input(name, self.on_idle) as source:
            yield as_utf8(source, self.encoding) if format in TEXT_FORMATS else source

    def _grid(self, source: InputStream, format: str) -> Grid:
        if format in TEXT_FORMATS:
            return read_grid(source, "," if format == "csv" else "\t", self.tables.roles.marks)
        return read_parquet(source) if format == "parquet" else read_workbook(source, self.tables.roles.marks)

    def _table(self, source: InputStream, format: str, again: Reopening) -> Iterator[NumberedItem]:
        def rows_again() -> Iterator[GridRow]:
            with again() as copy:
                yield from self._grid(copy, format).rows if copy.stream.peek(1) else ()

        return self.tables.read(self._grid(source, format), rows_again, source.live and format in TEXT_FORMATS)

    def _rows(self, source: InputStream, format: str, again: Reopening) -> Iterator[NumberedItem]:
        match format:
            case "jsonl":
                return read_jsonl(source, self.layout)
            case "registry-json":
                return read_framed(source, self.layout)
            case "csv" | "tsv" | "xlsx" | "parquet":
                return self._table(source, format, again)
            case "fasttext":
                return read_fasttext(source)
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


def _start_of(source: InputStream) -> tuple[bytes, bytes]:
    """Return the input's first bytes, and the first line of those."""
    start = source.stream.peek(4096)[:4096].removeprefix(codecs.BOM_UTF8).lstrip().replace(b"\r", b"\n")
    return start, start.partition(b"\n")[0]


def _binary_or_mail(source: InputStream) -> str | None:
    """Recognise the formats to which no encoding applies, by their first bytes."""
    start, line = _start_of(source)
    if line.startswith(b"From "):
        return "mbox"
    if not line.startswith((b"{", b"[", b"__label__")) and is_mail(source.stream.peek(4096)):
        return "eml"
    return MAGICS.get(start[:4])


def _by_content(source: InputStream, name: str) -> str:
    """Guess a text file's format from its first bytes.

    Standard input is JSON Lines unless it is plainly fastText's, so that one bad first line can't mislead.
    """
    start, line = _start_of(source)
    if not line.startswith((b"{", b"[")) and any(word.startswith(b"__label__") for word in line.split()):
        return "fasttext"
    if name == "-" or not line or start.startswith(b"{") or b"\n{" in start or spans_lines(source):
        return "jsonl"
    if _LIBSVM.fullmatch(line if line != start else line.rpartition(b" ")[0]):
        return "libsvm"
    if b"\0" not in start and os.path.isfile(Path(name).parent / os.fsdecode(line.split(None, 1)[-1].strip())):
        return "index"
    if b"\0" not in start and re.search(rb"[,;\t]", start):
        return "csv"
    raise Unreadable(f"can't tell the format: give --format, one of {', '.join(FORMATS)}")
