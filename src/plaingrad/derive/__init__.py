"""Derivatives, as passes from IR to IR. What they give can be differentiated again."""

from plaingrad.derive.jvp import jvp
from plaingrad.derive.pooling import pool_buffers
from plaingrad.derive.split import OVER_BUDGET, Split, split
from plaingrad.derive.transpose import transpose

__all__ = ["OVER_BUDGET", "Split", "jvp", "pool_buffers", "split", "transpose"]
