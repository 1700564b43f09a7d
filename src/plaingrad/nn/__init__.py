"""Layers that are plain dataclasses in plain NumPy, with activations, losses and files.

Weights have PyTorch's layouts, names and initial distributions. A layer with weights is made from
its sizes, with `rng` (a seed or a `np.random.Generator`) and `dtype` (by default float32), or from
arrays that are given by their fields' names. Beside given weights, a bias starts as zeros.
"""

from plaingrad.nn.activations import (
    elu,
    gelu,
    leaky_relu,
    log_sigmoid,
    log_softmax,
    relu,
    sigmoid,
    silu,
    softmax,
    softplus,
    tanh,
)
from plaingrad.nn.containers import Chain, DeepSet
from plaingrad.nn.files import load, save
from plaingrad.nn.layers import Dense, Dropout, Embedding, Flatten, LayerNorm
from plaingrad.nn.losses import (
    binary_cross_entropy_with_logits,
    cross_entropy,
    huber_loss,
    l1_loss,
    mse_loss,
    nll_loss,
)
from plaingrad.nn.modes import eval_mode, train_mode
from plaingrad.nn.sequences import LSTM, MultiheadAttention
from plaingrad.nn.windows import AvgPool1d, AvgPool2d, Conv1d, Conv2d, MaxPool1d, MaxPool2d

__all__ = [
    "LSTM",
    "AvgPool1d",
    "AvgPool2d",
    "Chain",
    "Conv1d",
    "Conv2d",
    "DeepSet",
    "Dense",
    "Dropout",
    "Embedding",
    "Flatten",
    "LayerNorm",
    "MaxPool1d",
    "MaxPool2d",
    "MultiheadAttention",
    "binary_cross_entropy_with_logits",
    "cross_entropy",
    "elu",
    "eval_mode",
    "gelu",
    "huber_loss",
    "l1_loss",
    "leaky_relu",
    "load",
    "log_sigmoid",
    "log_softmax",
    "mse_loss",
    "nll_loss",
    "relu",
    "save",
    "sigmoid",
    "silu",
    "softmax",
    "softplus",
    "tanh",
    "train_mode",
]
