"""Facts about a function that several passes need."""

from plaingrad.analysis.buffers import Buffers, is_handle, may_overlap

__all__ = ["Buffers", "is_handle", "may_overlap"]
