"""A seeded minute of the fuzzer. `make fuzz` draws fresh programs."""

import random
from collections import Counter

import pytest
from fuzz.checks import CHECKS, COMPILED, Trial, check
from fuzz.planted import BUGS, PACKAGE
from fuzz.programs import Program, program_from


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


@pytest.mark.parametrize(("gain", "is_noisy"), [(0.5, False), (12, True)])
def test_chaos_that_no_argument_enters_is_noise(gain, is_noisy):
    body = ["t = 1.0", "for _ in range(50):", f"    t += np.sin({gain} * t)", "a += t"]
    assert Trial(Program(body)).is_noisy() == is_noisy
