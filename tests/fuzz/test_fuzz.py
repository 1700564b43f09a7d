"""Random programs. By default a few seeded ones; `make fuzz MINUTES=30` draws fresh ones."""

import itertools
import os
import random
import time
from collections import Counter

import pytest
from fuzz.checks import CHECKS, check
from fuzz.programs import program_from, programs
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

MINUTES = float(os.environ.get("FUZZ_MINUTES", "0"))
PATIENT = settings(deadline=None, database=None, suppress_health_check=list(HealthCheck))


@pytest.mark.parametrize("name", CHECKS)
def test_seeded_programs(name):
    """Not through Hypothesis, whose draws change with its version and with the project's code."""
    choose = random.Random(name).choice
    drawn = (program_from(choose) for _ in itertools.count())
    short = itertools.islice((x for x in drawn if 4 <= len(x.body) <= 12), 3)
    compiled = [check(program, name) for program in short]
    assert any(compiled)


@pytest.mark.skipif(not MINUTES, reason="runs under `make fuzz`")
def test_fresh_programs():
    compiled, end = Counter(), time.monotonic() + 60 * MINUTES

    @settings(PATIENT, max_examples=50)
    @given(programs(), st.sampled_from(CHECKS))
    def agrees(program, name):
        compiled[check(program, name)] += 1

    while time.monotonic() < end:
        agrees()
    print(f"{compiled.total()} programs agreed, and {compiled[True]} of them compiled")
    assert compiled[True]
