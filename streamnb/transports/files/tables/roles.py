"""Each column of a table gets a role: a field such as the label, an attribute, a part of the text, or none.

The content is in the columns that `[fields]` names. Without those, it is in the columns of prose, and unless one of
them is called `text`, in all the others that are no field.
"""

import logging
from collections.abc import Iterable, Mapping

from streamnb.messages.layout import Layout
from streamnb.messages.path_check import nearest
from streamnb.messages.paths import is_under
from streamnb.messages.values.names import kind_by_name
from streamnb.messages.values.typed import is_missing
from streamnb.messages.values.vectors import is_meant_as_vector
from streamnb.reading.text.sentences import is_sentence
from streamnb.transports.files.source import Unreadable

log = logging.getLogger(__name__)

PROSE_SHARE = 0.3  # of a column's cells, since many questions are only a few words

NamesByIndex = dict[int, str]  # of some of a table's columns


class ColumnRoles:
    """`fields` has the field that each name of a column stands for, and `marks` are the names that show a header."""

    def __init__(self, layout: Layout) -> None:
        names = ("label", "text", "id", "by", *layout.paths.keys() & {"user", "model", "vector"})
        used = [name for name in names if name not in layout.unused]
        self.fields = {path.lower(): name for name in used for path in layout.paths.get(name, [name])}
        self.marks = [name for name, field in self.fields.items() if field in ("label", "text")]
        self.infers_text = not ({"text", "features"} & layout.paths.keys() or "text" in layout.unused)
        self._layout = layout

    def find_vector(self, header: list[str], rows: Iterable[list[str]]) -> None:
        """Take a column called `vector` as that field if any of its table's first rows has one there."""
        if "vector" not in self._layout.paths.keys() | self._layout.unused | self._layout.types.keys():
            self.fields.pop("vector", None)
            at = header.index("vector") if "vector" in header else None
            if at is not None and any(is_meant_as_vector(row[at]) for row in rows if at < len(row)):
                self.fields["vector"] = "vector"

    def _warn_of_vectors(self, names: NamesByIndex, cells: Mapping[int, list[str]]) -> None:
        for at, name in names.items():
            cell = next(filter(None, cells[at]), "")
            if (
                name not in self._layout.types
                and is_meant_as_vector(cell)
                and len(cell.replace(",", " ").split()) >= 16
            ):
                log.warning("the column %r seems to hold embeddings: name it as vector in [fields]", name[:40])

    def check(self, header: list[str]) -> None:
        """Refuse a table that lacks one of a list of columns. A single one may be for other files, and is named."""
        for field in ("text", "features"):
            for path in self._layout.paths.get(field, ()):
                if not any(is_under(name, path.lower()) for name in header):
                    fault = f"the header has no column {path!r}, which [fields] names{nearest(path, header)}"
                    if isinstance(self._layout.given[field], list):
                        raise Unreadable(fault)
                    if self.others(header):
                        log.warning("%s", fault)

    def others(self, header: list[str]) -> NamesByIndex:
        """Return the columns that are no field."""
        return {at: name for at, name in enumerate(header) if name not in ("", "__deleted", *self.fields)}

    def prose(self, header: list[str], cells: Mapping[int, list[str]]) -> set[int]:
        """Find the other columns that hold prose. Short texts need a name such as Subject, or to be the only column."""
        others = self.others(header)
        self._warn_of_vectors(others, cells)
        free = others.keys() - self._named_attributes(header).keys()
        candidates = [at for at in free if self.infers_text and others[at] not in self._layout.types]
        found = {at for at in candidates if _holds_prose(cells[at])}
        if not self._takes_all(header):
            return found
        titled = [at for at in candidates if len(others) == 1 or kind_by_name(others[at]) == "text"]
        return found | {at for at in titled if found or any(" " in cell for cell in cells[at])}

    def content(self, header: list[str], prose: set[int]) -> NamesByIndex:
        """Return the other columns that count, under their attributes' names, and warn of the rest."""
        others = self.others(header)
        if self._takes_all(header):
            return others
        content = {at: others[at] for at in prose} | self._named_attributes(header)
        ignored = (name for name, kind in self._layout.types.items() if kind == "ignore")
        meant = {*map(str.lower, self._layout.keep), *ignored}
        if unused := [name[:40] for at, name in others.items() if at not in content and name not in meant]:
            advice = 'name them as text or features in [fields], or as "ignore" in [columns]'
            log.warning("these columns are unused: %s; %s", ", ".join(unused[:20]), advice)
        return dict(sorted(content.items()))

    def _takes_all(self, header: list[str]) -> bool:
        return not self._named_attributes(header) and "text" not in map(self.fields.get, header)

    def _named_attributes(self, header: list[str]) -> NamesByIndex:
        """Find the columns at the paths of `features`. As in JSON, a single object keeps its own keys."""
        given, others = self._layout.given.get("features"), self.others(header).items()
        if isinstance(given, list):
            return {at: name for at, name in others if any(is_under(name, path.lower()) for path in given)}
        prefix = f"{(given or 'features').lower()}."
        named = {at: name for at, name in others if name.startswith(prefix) or (given and name == given.lower())}
        return {at: name.removeprefix(prefix) for at, name in named.items()}


def _holds_prose(cells: list[str]) -> bool:
    given = [cell for cell in cells if not is_missing(cell) and not cell.startswith(('["', "['", '{"', "[{"))]
    return bool(given) and sum(map(is_sentence, given)) >= PROSE_SHARE * len(given)
