"""Learn to add two digits modulo 7, each given as a noisy vector of scores.

The model is a plain dataclass, and so is its gradient. An argmax picks rows of an embedding.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from timing import Timed

import plaingrad as pg

DIGITS, EMBEDDING, HIDDEN = 7, 8, 32


@dataclass
class Dense:
    weight: np.ndarray
    bias: np.ndarray
    activation: Callable

    def __call__(self, x):
        return self.activation(x @ self.weight + self.bias)


@dataclass
class Model:
    embedding: np.ndarray
    layers: list[Dense]

    def __call__(self, scores):
        x = self.embedding[scores.argmax(axis=-1)].reshape(len(scores), -1)
        for layer in self.layers:
            x = layer(x)
        return x


def log_softmax(x):
    shifted = x - x.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def cross_entropy(model, scores, answers):
    return -np.mean(model(scores)[np.arange(len(answers)), answers])


def draw_sums(rng, count):
    digits = rng.integers(DIGITS, size=(count, 2))
    scores = np.eye(DIGITS)[digits] + rng.uniform(0, 0.9, (count, 2, DIGITS))
    return scores, digits.sum(axis=1) % DIGITS


def main():
    print(f"Training a dataclass with an argmax embedding to add modulo {DIGITS}")
    rng = np.random.default_rng(0)

    def dense(inputs, outputs, activation):
        weight = rng.normal(size=(inputs, outputs)) / np.sqrt(inputs)
        return Dense(weight, np.zeros(outputs), activation)

    layers = [dense(2 * EMBEDDING, HIDDEN, np.tanh), dense(HIDDEN, DIGITS, log_softmax)]
    model = Model(rng.normal(size=(DIGITS, EMBEDDING)), layers)

    gradient, rate = Timed(pg.grad(cross_entropy, mode="native")), 0.5
    for _ in range(1000):
        slopes = gradient(model, *draw_sums(rng, 64))
        model.embedding -= rate * slopes.embedding
        for layer, slope in zip(model.layers, slopes.layers, strict=True):
            layer.weight -= rate * slope.weight
            layer.bias -= rate * slope.bias

    scores, answers = draw_sums(rng, 1000)
    predicted = model(scores).argmax(axis=-1)
    print("         predicted  true")
    for k, (a, b) in enumerate(scores[:4].argmax(axis=-1)):
        print(f"  {a} + {b}  {predicted[k]:9}  {answers[k]:4}")
    error = np.mean(predicted != answers)
    print(f"  {1 - error:.1%} of {len(answers):,} new sums are right")
    gradient.report()
    return error


if __name__ == "__main__":
    main()
