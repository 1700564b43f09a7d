"""Random programs. By default a few seeded ones; `make fuzz MINUTES=30` draws fresh ones."""

import os
import time
from collections import Counter

import pytest
from fuzz.checks import CHECKS, check
from fuzz.programs import programs
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

MINUTES = float(os.environ.get("FUZZ_MINUTES", "0"))
PATIENT = settings(deadline=None, database=None, suppress_health_check=list(HealthCheck))


@pytest.mark.parametrize("name", CHECKS)
def test_seeded_programs(name):
    compiled = []

    @settings(PATIENT, derandomize=True, max_examples=4)
    @given(programs())
    def agrees(program):
        compiled.append(check(program, name))

    agrees()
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
