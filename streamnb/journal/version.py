"""Entries, snapshots, exports and the state folder all carry the version of one format."""

from streamnb.errors import Failure

FORMAT = 3


def refuse_newer(version: int, what: str) -> None:
    """Fail if `what`, such as "a snapshot", has a format that is still to come."""
    if version > FORMAT:
        raise Failure(f"{what} has version {version}, and this release reads {FORMAT}: upgrade streamnb")
