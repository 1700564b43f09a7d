"""Optimisers for any nest of parameters, with schedules and clipping. They step as PyTorch's do."""

from plaingrad.optim.clipping import clip_grad_norm, clip_grad_value, grad_norm
from plaingrad.optim.optimisers import SGD, Adam, AdamW
from plaingrad.optim.schedules import Constant, CosineDecay, ExponentialDecay, StepDecay, Warmup

__all__ = [
    "SGD",
    "Adam",
    "AdamW",
    "Constant",
    "CosineDecay",
    "ExponentialDecay",
    "StepDecay",
    "Warmup",
    "clip_grad_norm",
    "clip_grad_value",
    "grad_norm",
]
