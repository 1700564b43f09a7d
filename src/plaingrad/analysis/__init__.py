"""Facts about a function that several passes need."""

from plaingrad.analysis.buffers import Buffers, is_handle, may_overlap
from plaingrad.analysis.liveness import Liveness
from plaingrad.analysis.loops import Trips
from plaingrad.analysis.work import likely_steps

__all__ = ["Buffers", "Liveness", "Trips", "is_handle", "likely_steps", "may_overlap"]
