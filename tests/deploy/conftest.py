import os
import tempfile
from pathlib import Path

import pytest

from tests.support import missing


@pytest.fixture
def folder():
    """The servers' own users can't enter pytest's folders."""
    if os.geteuid():
        missing("Postfix and Dovecot start only as root")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        os.chmod(name, 0o755)
        (Path(name) / "mail").mkdir()
        os.chown(Path(name) / "mail", 65534, 65534)
        yield Path(name)
