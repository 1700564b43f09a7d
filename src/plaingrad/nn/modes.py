"""Training and evaluation."""

from __future__ import annotations

from typing import TypeVar, cast

from plaingrad.nests import with_flags

Model = TypeVar("Model")


def eval_mode(model: Model) -> Model:
    """A copy in which each boolean named `training` is false, so that dropout does nothing.

    It shares its arrays with `model`. A layer of your own needs only a field of that name.
    """
    return cast(Model, with_flags(model, "training", False))


def train_mode(model: Model) -> Model:
    """A copy in which each boolean named `training` is true, as it is in a new layer."""
    return cast(Model, with_flags(model, "training", True))
