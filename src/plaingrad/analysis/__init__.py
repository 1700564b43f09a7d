"""Facts about a function that several passes need."""

from plaingrad.analysis.buffers import Buffers, is_handle, may_overlap
from plaingrad.analysis.liveness import Liveness

__all__ = ["Buffers", "Liveness", "is_handle", "may_overlap"]
