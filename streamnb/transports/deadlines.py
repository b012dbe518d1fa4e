"""The connections that a listener is waiting on, so that silent clients can't use up its room."""

import asyncio


class Deadlines:
    """Each has a deadline. When the listener is full, the one that has waited longest gives way to a new one."""

    def __init__(self) -> None:
        self._deadlines: dict[asyncio.WriteTransport, asyncio.TimerHandle] = {}  # longest wait first

    def begin(self, connection: asyncio.WriteTransport, seconds: float) -> None:
        self.end(connection)
        self._deadlines[connection] = asyncio.get_running_loop().call_later(seconds, self._drop, connection)

    def end(self, connection: asyncio.WriteTransport) -> None:
        if deadline := self._deadlines.pop(connection, None):
            deadline.cancel()

    def drop_longest(self) -> bool:
        """Returns whether there was one."""
        if connection := next(iter(self._deadlines), None):
            self._drop(connection)
        return connection is not None

    def _drop(self, connection: asyncio.WriteTransport) -> None:
        self.end(connection)
        connection.abort()
