"""The report of `explain`, and its words."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from plaingrad.ir import Position
from plaingrad.reports.explaining.loops import Loop
from plaingrad.reports.listings import Block, Remark, Report, counted, listings


@dataclass
class Line:
    """What one line of source has become, over all the calls that reach it."""

    file: str
    function: str
    number: int
    text: str
    compiled: bool = False
    cause: str | None = None  # why it cannot be compiled
    loops: list[Loop] = field(default_factory=list)
    callbacks: list[str] = field(default_factory=list)  # what compiled code has Python do
    uses_blas: bool = False
    is_loop: bool = False  # whether it starts a `for` or a `while`
    kept_bytes: int = 0

    @property
    def lanes(self) -> int:
        """Of its widest loop, on the way there or back."""
        return max((loop.lanes for loop in self.loops), default=1)

    @property
    def vectorised(self) -> bool:
        return self.lanes > 1

    @property
    def threaded(self) -> bool:
        return any(loop.threaded for loop in self.loops)


@dataclass(repr=False)
class Explanation(Report):
    """What a call compiles to, as a whole and line by line."""

    subject: str
    compiled: bool  # whether this call runs as machine code
    cause: str | None = None  # why not
    advice: str = ""
    lines: list[Line] = field(default_factory=list)
    kept_bytes: int = 0
    checkpointed: bool = False  # whether loops run again to stay within PLAINGRAD_MEMORY
    has_code: bool = False  # other calls may run as machine code, even if this one does not
    has_way_back: bool = False

    @property
    def vectorised(self) -> bool:
        return any(line.vectorised for line in self.lines)

    @property
    def threaded(self) -> bool:
        return any(line.threaded for line in self.lines)

    def _headline(self) -> Remark:
        subject = self.subject.replace("the ", "The ", self.subject.startswith("the "))
        if not self.compiled:
            when = "compiles, but this call runs" if self.has_code else "runs"
            return Remark(f"{subject} {when} in Python: {self.cause}.", "bad")
        kept = f", and keeps {_size(self.kept_bytes)} for the way back" * self.has_way_back
        threads = "several threads" if self.threaded else "one thread"
        return Remark(f"{subject} runs as machine code on {threads}{kept}.", "good")

    def _blocks(self) -> Iterator[Block]:
        remarks = [
            (Position(x.file, x.function, x.number), [*self._remarks(x)]) for x in self.lines
        ]
        yield from listings(remarks, whole=True)
        if self.advice:
            yield self.advice
        if self.checkpointed:
            yield "To stay within PLAINGRAD_MEMORY, the way back runs parts of long loops again."

    def _remarks(self, line: Line) -> Iterator[Remark]:
        if line.cause and self.compiled:
            yield Remark(f"a call that comes here runs in Python: {line.cause}", "warning")
        elif line.cause:
            yield Remark("not compiled" + f": {line.cause}" * (line.cause != self.cause), "bad")
        elif not self.has_code:
            yield Remark("called from here")
        there, back = ([x for x in line.loops if x.way_back == way] for way in (False, True))
        if line.is_loop and not there and not line.cause:
            yield Remark("unrolled, or not needed")
        if there and _speeds(there) == _speeds(back):
            yield from (Remark(f"both ways {x.text}", x.tone) for x in _speeds(there))
        else:
            yield from _speeds(there)
            yield from (Remark(f"way back {x.text}", x.tone) for x in _speeds(back))
        if line.uses_blas:
            yield Remark("BLAS", "good")
        if line.callbacks:
            yield Remark(f"calls Python for {', '.join(line.callbacks)}", "warning")
        if line.kept_bytes:
            yield Remark(f"keeps {_size(line.kept_bytes)}", "warning")


def _speeds(loops: list[Loop]) -> list[Remark]:
    lanes = sorted({x.lanes for x in loops} - {1})
    found = [Remark(f"vectorised, {' or '.join(map(str, lanes))} lanes", "good")] * bool(lanes)
    found += [Remark("threaded", "good")] * any(x.threaded for x in loops)
    how = "partly not vectorised" if lanes else "not vectorised"
    obstacles = dict.fromkeys(x.obstacle for x in loops if x.obstacle)
    return found + [Remark(f"{how}: {x}") for x in obstacles]


def _size(count: int) -> str:
    for unit, size in ("GB", 10**9), ("MB", 10**6), ("kB", 10**3):
        if count >= size:
            return f"{float(f'{count / size:.3g}'):g} {unit}"
    return counted(count, "byte") if count else "no memory"
