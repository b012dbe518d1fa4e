"""A snapshot of any format is decoded to today's content here, one format after the other."""

from streamnb.arrays.types import Dump
from streamnb.journal import frames, snapshots
from streamnb.journal.version import FORMAT
from streamnb.migrations.format_1 import snapshots as format_1
from streamnb.migrations.format_2 import snapshots as format_2

_TO_THE_NEXT_FORMAT = {1: format_1.translate, 2: format_2.translate}


def decode(data: bytes) -> Dump:
    """Return what the fold loads."""
    version, state = snapshots.decode(data)
    try:
        for older in range(version, FORMAT):
            state = _TO_THE_NEXT_FORMAT[older](state)
    except frames.UNREADABLE:
        raise snapshots.DamagedSnapshot("its content can't be read") from None
    return state
