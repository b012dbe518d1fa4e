"""For `preview`, a check watches the objects that a layout reads, and finds the paths that match nothing in them."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from streamnb.messages.layout import Layout
from streamnb.messages.paths import is_under, paths_in

MOST_PATHS = 5000  # are remembered, to find the nearest


class PathCheck:
    """A path is matched once any object has it, even as null. In a table its letter case doesn't count."""

    def __init__(self, layout: Layout) -> None:
        self._wanted = {path: field for field, paths in layout.paths.items() for path in paths}
        self._seen: set[str] = set()
        layout.on_object = self._observe

    @property
    def is_satisfied(self) -> bool:
        return not self._wanted

    def faults(self) -> list[str]:
        """Return a line for each path that has matched nothing, provided that there was anything to match."""
        wanted = self._wanted.items() if self._seen else ()
        return [f"[fields] {field}: {path!r} matches nothing{nearest(path, self._seen)}" for path, field in wanted]

    def _observe(self, value: dict[str, Any], is_header: bool) -> None:
        for path in paths_in(value) if self._wanted else ():
            if len(self._seen) < MOST_PATHS:
                self._seen.add(path)
            for wanted in list(self._wanted):
                if is_under(path, wanted.lower() if is_header else wanted):
                    del self._wanted[wanted]


def nearest(path: str, paths: Iterable[str]) -> str:
    """Return the end of a sentence that names the path which was probably meant. One with the same last key wins."""
    by_case = {each.lower(): each for each in sorted(paths) if each}
    same_key = [each for each in by_case if each.rpartition(".")[2] == path.lower().rpartition(".")[2]]
    found = get_close_matches(path.lower(), same_key or by_case, 1, 0.0)
    return f"; the nearest is {by_case[found[0]][:200]!r}" if found else ""
