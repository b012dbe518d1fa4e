"""A command reads a table's columns as its model learned them, whatever this file's cells happen to be."""

from streamnb.cli.sessions.session import Session
from streamnb.engine.actions.requests import ColumnTypesRequest
from streamnb.messages.values.declared import ColumnType
from streamnb.transports.files.tables.reader import TypeMemory


class StoredTypeMemory(TypeMemory):
    """This memory is the state's. Give it the session before any table is read."""

    def __init__(self, may_learn: bool) -> None:
        self._may_learn = may_learn
        self._session: Session
        self._model: str | None = None

    def use(self, session: Session, model: str | None) -> None:
        self._session, self._model = session, model

    def recall(self, names: list[str]) -> dict[str, ColumnType]:
        answer = self._session.act(ColumnTypesRequest(model=self._model, columns=names))
        return {name: ColumnType(*each) for name, each in answer["types"].items()}

    def remember(self, names: list[str], types: dict[str, ColumnType]) -> None:
        if self._may_learn:
            self._session.act(ColumnTypesRequest(model=self._model, columns=names, types=types))
