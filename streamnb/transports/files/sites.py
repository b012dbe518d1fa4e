"""All the mailboxes under one folder are found here, and each is labelled by its name, for `learn --mailboxes`."""

import random
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from streamnb.errors import Failure
from streamnb.messages.message import Message
from streamnb.transports.files.compression import SUFFIXES
from streamnb.transports.files.folders import is_mail_program_file, maildir_files, stored_as
from streamnb.transports.files.inputs import Inputs
from streamnb.transports.files.mailboxes import read_mail_file
from streamnb.transports.files.source import InputItem

OPEN_AT_ONCE = 50  # mailboxes of each label
_JUNK = (
    "junk, spam, junk e-mail, junk email, junk mail, junk-e-mail, bulk mail, spamverdacht, courrier indésirable, "
    "indésirables, pourriel, correo no deseado, posta indesiderata, ongewenste e-mail, lixo eletrônico, skräppost, "
    "спам, нежелательная почта, 迷惑メール, 垃圾邮件"
)
_SKIPPED = (
    "trash, bin, deleted, deleted items, deleted messages, draft, drafts, templates, outbox, unsent messages, "
    "papierkorb, gelöschte elemente, entwürfe, corbeille, éléments supprimés, brouillons, papelera, "
    "elementos eliminados, borradores, cestino, bozze, prullenbak, concepten, корзина, удаленные, черновики"
)
_LABELS = dict.fromkeys(_JUNK.split(", "), "spam") | dict.fromkeys(_SKIPPED.split(", "))
_STORES = ("mail", "imapmail")  # a name before one of these, or before Maildir, is a user's
_ENDINGS = re.compile(rf"(\.sbd|\.mbox|\.mbx|{'|'.join(map(re.escape, SUFFIXES))})+$")
_IMAP_UTF7 = re.compile(r"&([A-Za-z0-9+,]++)-")


class Mailbox(NamedTuple):
    """A mailbox is an mbox, or else a list of `files` with one mail each.

    `size` is its number of mails. A mailbox without a label is not learned.
    """

    path: Path
    label: str | None
    size: int
    files: list[str] | None


class MailboxTree:
    """The tree lists every mailbox under a root folder, and reads their mail in mixed order.

    `skipped` has the files that are no mail and the folders that can't be read, each with the reason.
    """

    def __init__(self, root: Path, inputs: Inputs) -> None:
        if not root.is_dir():
            raise Failure(f"--mailboxes takes a folder, and {root} is none")
        self.mailboxes: list[Mailbox] = []
        self.skipped: list[tuple[Path, str]] = []
        self._root, self._inputs = root, inputs
        self._visited: set[Path] = set()
        self._walk(root)

    @property
    def sizes(self) -> Counter[str]:
        """The number of mails with each label."""
        return sum((Counter({each.label: each.size}) for each in self.mailboxes if each.label), Counter())

    def interleaved(self) -> Iterator[InputItem]:
        """Yield all the labelled mail, with spam and ham evenly mixed from start to end.

        Each label's mail is drawn from many mailboxes at a time, and each mailbox gives its oldest first.
        """
        rng, left = random.Random(0), self.sizes
        streams = {label: self._of_label(label, rng) for label in left}
        while streams:
            (label,) = rng.choices(list(streams), [max(left[label], 1) for label in streams])
            left[label] -= 1
            if item := next(streams[label], None):
                yield item
            else:
                del streams[label]

    def _of_label(self, label: str, rng: random.Random) -> Iterator[InputItem]:
        waiting = [each for each in self.mailboxes if each.label == label]
        rng.shuffle(waiting)
        readers: list[Iterator[InputItem]] = []
        left: list[int] = []
        while waiting or readers:
            while waiting and len(readers) < OPEN_AT_ONCE:
                left.append(waiting[-1].size)
                readers.append(self._read(waiting.pop()))
            (at,) = rng.choices(range(len(readers)), left)
            left[at] = max(left[at] - 1, 1)
            if not (item := next(readers[at], None)):
                del readers[at], left[at]
                continue
            if isinstance(item[1], Message):
                item[1].label = label
            yield item

    def _read(self, mailbox: Mailbox) -> Iterator[InputItem]:
        if mailbox.files is None:
            return self._inputs.mbox(mailbox.path)
        return ((file, read_mail_file(file, must_be_mail=True)) for file in mailbox.files)

    def _walk(self, folder: Path) -> None:
        if folder.resolve() in self._visited:
            return
        self._visited.add(folder.resolve())
        try:
            maildir, paths = maildir_files(folder), sorted(folder.iterdir())
        except OSError as error:
            self.skipped.append((folder, str(error.strerror)))
            return
        files = [path for path in maildir or () if "T" not in path.name.partition(":2,")[2]]  # T: deleted
        for path in paths:
            if maildir is not None and path.name in ("cur", "new", "tmp"):
                continue
            if path.is_dir() and (path.name.startswith(".") or not is_mail_program_file(path)):
                self._walk(path)
            elif not is_mail_program_file(path) or stored_as(path) == "mbox":
                files += self._file(path)
        if files:
            self.mailboxes.append(Mailbox(folder, self._label(folder), len(files), list(map(str, files))))

    def _file(self, path: Path) -> list[Path]:
        """Sort out one file, and return it in a list if it is a single mail that belongs to its folder's mailbox.

        An mbox is a mailbox by itself, even if it has only one mail.
        """
        if (format := stored_as(path)) is None:
            self.skipped.append((path, "not mail in a Maildir, an mbox or an .eml or .emlx file"))
        elif format == "mbox" or (format == "eml" and self._label(path) != self._label(path.parent)):
            size = sum(1 for _ in self._inputs.mbox(path)) if format == "mbox" else 1
            if size:
                self.mailboxes.append(Mailbox(path, self._label(path), size, None if format == "mbox" else [str(path)]))
        elif format == "eml":
            return [path]
        return []

    def _label(self, path: Path) -> str | None:
        """Return the label of a mailbox: None for anything below Trash, spam below Junk, and otherwise ham."""
        label: str | None = "ham"
        parts = (self._root.resolve().name, *path.relative_to(self._root).parts)
        for depth, part in enumerate(parts, 1):
            name = _ENDINGS.sub("", _IMAP_UTF7.sub(_decoded, part).lower())
            if name == "maildir" or (name in _STORES and depth < len(parts)):
                label = "ham"
            for level in name.split(".") if name.startswith((".", "inbox.")) else [name]:
                label = label and _LABELS.get(level, label)
        return label


def _decoded(run: re.Match[str]) -> str:
    return f"+{run[1].replace(',', '/')}-".encode().decode("utf-7", "replace")
