import logging

import pytest

from tests.parsers import PARSERS, mutated


@pytest.mark.parametrize("name", PARSERS)
def test_mutated_input_is_read_or_refused_and_never_raises_anything_else(name, caplog):
    caplog.set_level(logging.ERROR)
    check, sample = PARSERS[name]
    for seed in range(400):
        check(mutated(sample, seed, repeats=20))
