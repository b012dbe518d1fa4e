"""The commands `export` and `import` write a backup of the state, and restore one."""

from contextlib import closing
from pathlib import Path
from typing import BinaryIO

from streamnb.cli.config import Config
from streamnb.engine.storage.backups import Backup, export
from streamnb.engine.storage.state import State
from streamnb.errors import Failure
from streamnb.journal.disk import replacing
from streamnb.journal.exports import MAGIC


def export_state(config: Config, path: Path) -> int:
    """Write a backup to `path`, and return the journal position that it holds.

    A reader sees one moment of the state, so a daemon can go on working meanwhile.
    """
    with closing(State(config.state, write=False)) as state:
        if not state.fold.position:
            raise Failure(f"there is no state in {config.state} to export")
        try:
            if path.exists() and (path.resolve().parent == config.state.resolve() or not _is_replaceable(path)):
                raise Failure(f"{path} exists, and an export replaces only another export")
            with replacing(path) as file:
                _write_and_verify(state, file)
        except OSError as error:
            raise Failure(f"can't write {path}: {error.strerror}") from None
        return state.fold.position


def _write_and_verify(state: State, file: BinaryIO) -> None:
    """Write the backup, and read it as `import` would, before it replaces the last good one."""
    try:
        export(state, file)
        state.store.release()
        file.seek(0)
        Backup(file)
    except Failure as failure:
        raise Failure(
            f"nothing was exported, since the state in {state.store.folder} is not whole: {failure}"
        ) from None


def _is_replaceable(path: Path) -> bool:
    """Return whether the path is an earlier export, or an empty file such as mktemp makes."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(MAGIC)) in (MAGIC, b"")


def import_state(config: Config, path: Path) -> int:
    """Restore a backup to new Kafka topics if brokers are configured, or else to a new folder. Return its position."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise Failure(f"can't read {path}: {error.strerror}") from None
    with file:
        backup = Backup(file)
        del backup.fold  # the state reads it again
        if config.kafka.brokers:
            from streamnb.transports.kafka.journal.importing import import_to_kafka

            import_to_kafka(backup, config.kafka)
            return backup.position
        with closing(State(config.state, write=True)) as state:
            if not state.is_blank or state.is_replica:
                raise Failure(f"{config.state} already holds a state: import into a new folder")
            state.restore(backup.snapshot, backup.entries(), notes={})
        return backup.position
