"""All the mailboxes under one folder are found here, and each is labelled by its name, for `learn --mailboxes`."""

import os
import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from copy import copy
from pathlib import Path
from typing import NamedTuple

from streamnb.errors import Failure
from streamnb.messages.message import LONGEST_NAMES, Message
from streamnb.reading.mail.parsed import ParsedMail
from streamnb.transports.files.folder_names import FolderRole
from streamnb.transports.files.folder_roles import FolderPlace, FolderRoles, owner_of, with_keywords
from streamnb.transports.files.folders import is_mail_program_file, maildir_files, maildir_keywords, stored_as
from streamnb.transports.files.inputs import Inputs
from streamnb.transports.files.mailboxes import read_mail_file
from streamnb.transports.files.source import InputItem

OPEN_AT_ONCE = 50  # mailboxes of each label
_LABELS = {"ham": "ham", "sent": "ham", "spam": "spam", "skip": None}


class Mailbox(NamedTuple):
    """A mailbox is the `size` mails of one role in an mbox, or else in a list of `files` with one mail each.

    A mail's own marks may give it another role than its folder has.
    """

    path: Path
    folder_role: FolderRole
    role: FolderRole
    size: int
    files: list[str] | None

    @property
    def label(self) -> str | None:
        """What its mail is learned as, if it is learned."""
        return _LABELS[self.role]

    @property
    def writer(self) -> str | None:
        """The user who sent its mail, if the path says so."""
        return owner_of(self.path) if self.role == self.folder_role == "sent" else None


class MailboxTree:
    """The tree lists every mailbox under a root folder, and reads their mail in mixed order.

    `overrides` are the values of `--folder`. `skipped` has the files that are no mail and the folders that can't be
    read, each with the reason.
    """

    def __init__(self, root: Path, inputs: Inputs, overrides: Sequence[str] = ()) -> None:
        if not root.is_dir():
            raise Failure(f"--mailboxes takes a folder, and {root} is none")
        self.mailboxes: list[Mailbox] = []
        self.skipped: list[tuple[Path, str]] = []
        self._inputs, self._roles = inputs, FolderRoles(overrides)
        self._visited: set[Path] = set()
        self._walk(root, self._roles.enter(FolderPlace(), root.resolve().name))
        if name := next(iter(self._roles.unused.values()), None):
            raise Failure(f"--folder: no folder under {root} is named {name!r}; --dry-run without it lists them")

    @property
    def sizes(self) -> Counter[str]:
        """The number of mails with each label."""
        return sum((Counter({each.label: each.size}) for each in self.mailboxes if each.label), Counter())

    def sent(self) -> Iterator[InputItem]:
        """Yield the mail that users have sent, without a label: as its folder's user's, and as its From address's."""
        for mailbox in (each for each in self.mailboxes if each.role == "sent"):
            writer = mailbox.writer
            for place, message in self._read(mailbox):
                if isinstance(message, Message):
                    sender = ParsedMail(message.content).sender[: LONGEST_NAMES["user"]]
                    by_login = {user.partition("@")[0]: user for user in (sender, writer) if user}
                    for user in by_login.values():
                        own = copy(message)
                        own.sent, own.user = True, user
                        yield place, own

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
            return (item for item, role in self._mbox(mailbox.path, mailbox.folder_role) if role == mailbox.role)
        return ((file, read_mail_file(file, must_be_mail=True)) for file in mailbox.files)

    def _mbox(self, path: Path, role: FolderRole) -> Iterator[tuple[InputItem, FolderRole]]:
        for item in self._inputs.mbox(path):
            yield item, self._roles.of_mbox_mail(item[1].content, role) if isinstance(item[1], Message) else role

    def _walk(self, folder: Path, place: FolderPlace) -> None:
        if folder.resolve() in self._visited:
            return
        self._visited.add(folder.resolve())
        try:
            maildir, paths = maildir_files(folder), sorted(folder.iterdir())
            keywords = maildir_keywords(folder, maildir or [])
            has_subfolders = any(path.name[0] == "." and (path / "cur").is_dir() for path in paths)
            if has_subfolders and not folder.name.startswith("."):
                place = self._roles.of_users_folder(place)
        except OSError as error:
            self.skipped.append((folder, str(error.strerror)))
            return
        files = defaultdict[FolderRole, list[str]](list)
        for path, own in zip(maildir or (), keywords, strict=True):
            files[with_keywords(place.role, own)].append(str(path))
        for path in paths:
            if maildir is not None and path.name in ("cur", "new", "tmp"):
                continue
            if path.is_dir() and (path.name.startswith(".") or not is_mail_program_file(path)):
                self._walk(path, self._roles.enter(place, path.name, os.path.isdir(path / "cur")))
            elif not is_mail_program_file(path) or stored_as(path) == "mbox":
                files[place.role] += self._file(path, place)
        self.mailboxes += [Mailbox(folder, place.role, role, len(own), own) for role, own in files.items() if own]

    def _file(self, path: Path, place: FolderPlace) -> list[str]:
        """Sort out one file, and return it in a list if it is a single mail that belongs to its folder's mailbox.

        An mbox is a mailbox by itself, even if it has only one mail.
        """
        format = stored_as(path)
        role = self._roles.enter(place, path.name, is_mailbox=format == "mbox").role
        if format is None:
            self.skipped.append((path, "not mail in a Maildir, an mbox or an .eml or .emlx file"))
        elif format == "mbox":
            sizes = Counter(own for _, own in self._mbox(path, role))
            self.mailboxes += [Mailbox(path, role, own, size, None) for own, size in sizes.items()]
        elif format == "eml" and role != place.role:
            self.mailboxes.append(Mailbox(path, role, role, 1, [str(path)]))
        elif format == "eml":
            return [str(path)]
        return []
