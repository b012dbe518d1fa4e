"""People who review at the same time get different messages, since each page claims the one that it shows."""

import time

from pydantic import Field

from streamnb.messages.message import LONGEST_NAMES
from streamnb.sections import Section

SECONDS = 30  # a page renews its claim for as long as it is visible
MOST_CLAIMS = 1000


class ClaimParameters(Section):
    """These query parameters name a browser's tab, and the message that it wants to show."""

    tab: str = Field(min_length=1, max_length=40)
    model: str = Field(max_length=LONGEST_NAMES["model"])
    key: str = Field(pattern="^[0-9a-f]{16}$")


class Claims:
    """Each tab has one claim at a time. They aren't shared, since each replica reviews its own history."""

    def __init__(self) -> None:
        self._by_tab: dict[str, tuple[str, float]] = {}  # the message's key, and when the claim ends

    def claim(self, tab: str, key: str) -> bool:
        """Give the tab this message in place of its last, unless another tab has it."""
        now = time.monotonic()
        others = [(each, claim) for each, claim in self._by_tab.items() if claim[1] > now and each != tab]
        self._by_tab = dict(others[-MOST_CLAIMS:])
        if any(claimed == key for claimed, _ in self._by_tab.values()):
            return False
        self._by_tab[tab] = key, now + SECONDS
        return True
