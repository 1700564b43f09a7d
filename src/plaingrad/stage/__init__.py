"""From Python source to IR, by interpreting the function on tracers."""

from plaingrad.stage import intrinsics  # noqa: F401
from plaingrad.stage.arrays import History
from plaingrad.stage.program import Call, Staged, stage

__all__ = ["Call", "History", "Staged", "stage"]
