"""A seeded minute of the fuzzer. `make fuzz` draws fresh programs."""

import random
from collections import Counter

import pytest
from fuzz.checks import CHECKS, COMPILED, check
from fuzz.planted import BUGS, PACKAGE
from fuzz.programs import program_from


@pytest.mark.parametrize(("name", "share"), CHECKS.items())
def test_seeded_programs(name, share):
    """Not through Hypothesis, whose draws change with its version and with the project's code."""
    choose = random.Random(name).choice
    outcomes = Counter(check(program_from(choose), name) for _ in range(3 * share + 2))
    assert outcomes[COMPILED] > outcomes.total() / 2


@pytest.mark.parametrize("name", BUGS)
def test_each_planted_bug_has_one_place(name):
    file, right, _ = BUGS[name]
    assert (PACKAGE / file).read_text().count(right) == 1
