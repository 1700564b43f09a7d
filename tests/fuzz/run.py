"""Fuzzes with fresh programs until it finds a fault, which it shrinks. `make fuzz` runs this."""

import argparse
import faulthandler
import gc
import itertools
import multiprocessing
import os
import sys
import time
import traceback
from collections import Counter

import pytest
from fuzz.checks import CHECKS, COMPILED, NOISY, RAISED, REFUSED, UNSTABLE, check
from fuzz.programs import programs
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

BATCH = 500
LONGEST_SOURCE = 2**14
FAILED = "failed"


def fuzz(is_done, record, announce=lambda text: None, first_seed=None, on_fault="shrink"):
    """`record(key, outcome)` gets each program once. `on_fault` is "shrink" or "stop", which raise
    what the first finding raises, or "go on"."""
    seen, findings = set(), []
    phases = [Phase.generate, Phase.shrink] if on_fault == "shrink" else [Phase.generate]

    @settings(
        max_examples=BATCH,
        phases=phases,
        deadline=None,
        database=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    @given(st.sampled_from(list(Counter(CHECKS).elements())), programs())
    def agrees(name, program):
        key = hash(tuple(program.body))
        # Hypothesis likes to vary one example, and the same text again shows little.
        if (key in seen or is_done()) and not findings:
            return
        text = f"check({program!r}, {name!r})"
        announce(text)
        try:
            outcome = check(program, name)
        except (Exception, pytest.fail.Exception):
            if on_fault == "shrink" and not findings:
                print(f"Shrinking {text}", flush=True)
            if on_fault != "go on":
                findings.append(key)
                raise
            traceback.print_exc(limit=-3)
            outcome = FAILED
        if not findings:
            if on_fault != "stop" and outcome in (FAILED, NOISY, REFUSED):
                print(f"{outcome.capitalize()}: {text}", flush=True)
            seen.add(key)
            record(key, outcome)

    for batch in itertools.count():
        if is_done():
            return
        (agrees if first_seed is None else seed(first_seed + batch)(agrees))()


def _work(stop, outcomes, current, on_fault):
    def announce(text):
        current.value = text.encode()[: LONGEST_SOURCE - 1]

    faulthandler.enable()
    gc.freeze()
    fuzz(stop.is_set, lambda *both: outcomes.put(both), announce, on_fault=on_fault)


def _agreed(outcomes):
    return sum(outcome not in (UNSTABLE, NOISY, FAILED) for outcome in outcomes.values())


def _summary(outcomes):
    counts, agreed = Counter(outcomes.values()), _agreed(outcomes)
    compiled = (counts[COMPILED] + counts[RAISED]) / max(agreed, 1)
    return (
        f"{agreed} programs agreed, of which {compiled:.1%} compiled ({counts[REFUSED]} did not) "
        f"and {counts[RAISED]} raised as NumPy does; {counts[UNSTABLE]} more were too unstable, "
        f"{counts[NOISY]} differed where rounding explains it, and {counts[FAILED]} failed"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--programs", type=int, help="run until this many have agreed")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--on-fault", choices=["shrink", "go on"], default="shrink")
    options = parser.parse_args()
    # Workers must give one text the same hash, and leave the user's compiled code alone.
    os.environ |= {"PYTHONHASHSEED": "0", "PLAINGRAD_CACHE_DIR": "", "OPENBLAS_NUM_THREADS": "1"}
    context = multiprocessing.get_context("spawn")
    stop, queue = context.Event(), context.SimpleQueue()
    texts = [context.Array("c", LONGEST_SOURCE) for _ in range(options.jobs)]
    workers = [
        context.Process(target=_work, args=(stop, queue, x, options.on_fault), daemon=True)
        for x in texts
    ]
    for worker in workers:
        worker.start()
    outcomes, end = {}, time.monotonic() + 60 * options.minutes
    while all(worker.is_alive() for worker in workers):
        time.sleep(1)
        before = len(outcomes) // 500
        while not queue.empty():
            outcomes.setdefault(*queue.get())
        if len(outcomes) // 500 > before:
            print(_summary(outcomes), flush=True)
        if _agreed(outcomes) >= options.programs if options.programs else time.monotonic() > end:
            break
    stop.set()
    for worker, text in zip(workers, texts, strict=True):
        worker.join()
        if worker.exitcode < 0:
            print(f"Signal {-worker.exitcode} ended the process in\n{text.value.decode()}")
    print(_summary(outcomes))
    return any(worker.exitcode for worker in workers) or FAILED in outcomes.values()


if __name__ == "__main__":
    sys.exit(main())
