"""Shows that the fuzzer can fail: plants one bug at a time in a copy of the compiler, and counts
the programs that it takes to find it. `make fuzz-proof` runs this."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

TESTS = Path(__file__).parents[1]
PACKAGE = TESTS.parent / "src" / "plaingrad"
MOST_PROGRAMS = 3000

# What goes wrong: the file, its right text, and the wrong text.
BUGS = {
    "storing a constant leaves the old tangent": (
        "derive/jvp.py",
        "elif op is ops.WRITE or node.operands[-1] in self.tangents:",
        "elif node.operands[-1] in self.tangents:",
    ),
    "the way back reads memory that has changed since": (
        "derive/keeping.py",
        "return is_lasting and not self.primal.buffers.is_written_after(node, buffer)",
        "return is_lasting",
    ),
    "an inner loop reuses its place on the tape": (
        "derive/split.py",
        "self.slot(outer) * self[loop.operands[0]] + index",
        "index",
    ),
    "a branch forgets the cotangents from after it": (
        "derive/transpose.py",
        "self.cotangents |= before",
        "pass",
    ),
    "a store is forwarded past one that overlaps it": (
        "optimize/forwarding.py",
        "if not may_overlap(r, region)}",
        "if r != region}",
    ),
    "a loop's stores are hoisted over as if it ran once": (
        "analysis/buffers.py",
        "if block.owner.op in (LOOP, RECURSION):",
        "if block.owner.op is RECURSION:",
    ),
    "an overlapping assignment is made in place": (
        "optimize/lower.py",
        "        elif is_at_risk:\n",
        "        elif False:\n",
    ),
    "the second arm of a branch sees the registers of the first": (
        "optimize/promote.py",
        "self.state |= self.threaded[node]",
        "pass",
    ),
    "a small product transposes its second factor": (
        "optimize/scalarise.py",
        "np.swapaxes(b, -1, -2)",
        "(b if b.shape[-1] == b.shape[-2] else np.swapaxes(b, -1, -2))",
    ),
    "a recurrence shares a vector": (
        "analysis/loops.py",
        "def meetings(self, distance: int = 1)",
        "def meetings(self, distance: int = 2)",
    ),
}

SEARCH = f"""
from fuzz.run import fuzz
seen = []
def announce(text):
    seen.append(text)
    print(text, flush=True)
fuzz(lambda: len(seen) >= {MOST_PROGRAMS}, lambda *_: None, announce, 0, on_fault="stop")
"""
REPEAT = "from fuzz.checks import check; from fuzz.programs import Program; "


def _python(code, source):
    settings = {"PYTHONPATH": f"{source}{os.pathsep}{TESTS}", "PLAINGRAD_CACHE_DIR": ""}
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)


def programs_to_find(file, right, wrong):
    """None if it is not found. The verifier is off, so it takes a program that shows the bug."""
    with tempfile.TemporaryDirectory() as folder:
        path = shutil.copytree(PACKAGE, Path(folder, "plaingrad")) / file
        path.write_text(path.read_text().replace(right, wrong))
        search = _python(SEARCH, folder)
    if not search.returncode:
        return None
    tried = list(dict.fromkeys(search.stdout.splitlines()))
    without_bug = _python(REPEAT + tried[-1], PACKAGE.parent)
    assert not without_bug.returncode, f"{tried[-1]} fails anyway:\n{without_bug.stderr}"
    return len(tried)


def main():
    missed = 0
    for name, bug in BUGS.items():
        count = programs_to_find(*bug)
        missed += not count
        print(f"{name}: {f'found by program {count}' if count else 'NOT FOUND'}", flush=True)
    return missed


if __name__ == "__main__":
    sys.exit(main())
