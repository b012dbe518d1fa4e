"""A listener sets deadlines for the clients that it waits on, so that silent ones can't use up its connections."""

import asyncio


class Deadlines:
    """Each connection that is waited on has a deadline, at which it is dropped.

    When the listener is full, the connection that has waited longest gives way to a new one.
    """

    def __init__(self) -> None:
        self._deadlines: dict[asyncio.WriteTransport, asyncio.TimerHandle] = {}  # longest wait first

    def begin(self, connection: asyncio.WriteTransport, seconds: float) -> None:
        """Start to wait for the client, in place of any earlier deadline of this connection."""
        self.end(connection)
        self._deadlines[connection] = asyncio.get_running_loop().call_later(seconds, self._drop, connection)

    def end(self, connection: asyncio.WriteTransport) -> None:
        if deadline := self._deadlines.pop(connection, None):
            deadline.cancel()

    def drop_longest(self) -> bool:
        """Drop the connection that has waited longest, and return whether there was one."""
        if connection := next(iter(self._deadlines), None):
            self._drop(connection)
        return connection is not None

    def _drop(self, connection: asyncio.WriteTransport) -> None:
        self.end(connection)
        connection.abort()
