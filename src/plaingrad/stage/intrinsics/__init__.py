"""The functions that the stager carries out itself. Importing a module registers its own."""

from plaingrad.stage.intrinsics import builtins, copying, reflection, streams, variables  # noqa: F401
from plaingrad.stage.models import counters, files, object_arrays, queues, statistics  # noqa: F401
