import subprocess
import sys

MODULE = """
from typing import NamedTuple
from streamnb.arrays.kernels import kernel

class {name}(NamedTuple):
    value: int

@kernel
def doubled(pair):
    return 2 * pair.value

print(doubled({name}(21)))
"""


def test_the_cache_of_an_earlier_version_is_not_read_when_a_type_has_been_renamed(tmp_path):
    for name in ("Before", "After"):
        (tmp_path / "example.py").write_text(MODULE.format(name=name))
        assert subprocess.check_output([sys.executable, "-c", "import example"], cwd=tmp_path) == b"42\n"
    assert len(list(tmp_path.rglob("*.nbi"))) == 2
