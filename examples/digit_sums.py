"""Learn to add up handwritten digits, from nothing but the sums of sets of them.

A convolutional network looks at each image, and a DeepSet adds up what it finds. No image's own
label is ever shown. The model is judged on images that it has never seen.
"""

import numpy as np
from plots import figure
from sklearn.datasets import load_digits
from timing import Timed

import plaingrad as pg
from plaingrad import nn, optim

MOST_MEMBERS = 10


def make_model(rng):
    phi = nn.Chain(
        nn.Conv2d(1, 16, 3, padding="same", rng=rng),
        nn.relu,
        nn.MaxPool2d(2),
        nn.Conv2d(16, 32, 3, padding="same", rng=rng),
        nn.relu,
        nn.MaxPool2d(2),
        nn.Flatten(-3),
        nn.Dense(128, 128, rng=rng),
        nn.relu,
        nn.Dense(128, 64, rng=rng),
        nn.relu,
    )
    return nn.DeepSet(phi, rho=nn.Dense(64, 1, rng=rng))


def loss(model, sets, mask, sums):
    return nn.l1_loss(model(sets, mask)[..., 0], sums)


def split_digits(rng):
    """The images and digits to train on, and those that are held out."""
    data = load_digits()
    images = (data.images[:, None] / 8 - 0.6).astype(np.float32)
    return [(images[k], data.target[k]) for k in np.split(rng.permutation(len(images)), [1400])]


def draw_sets(rng, images, digits, count, members=MOST_MEMBERS):
    """Sets of unlike sizes, padded to one size. The mask tells which members are real."""
    chosen = rng.integers(len(images), size=(count, members))
    mask = np.arange(members) < rng.integers(1, members + 1, (count, 1))
    return images[chosen], mask, np.sum(digits[chosen] * mask, axis=1, dtype=np.float32)


def main(steps=3000, batch=32, members=MOST_MEMBERS):
    print(f"Learning the sums of sets of up to {members} handwritten digits")
    rng = np.random.default_rng(0)
    training, held_out = split_digits(rng)
    model = make_model(rng)
    optimiser = optim.Adam(optim.Warmup(optim.CosineDecay(5e-3, steps), 30))

    gradient, losses = Timed(pg.value_and_grad(loss, mode="native")), []
    for _ in range(steps):
        value, slopes = gradient(model, *draw_sets(rng, *training, batch, members))
        model = optimiser.step(model, slopes)
        losses.append(value)

    sets, mask, sums = draw_sets(rng, *held_out, 500, members)
    predicted = model(sets, mask)[:, 0]
    miss = np.mean(np.abs(predicted - sums))
    error = miss / np.mean(np.abs(sums - np.median(sums)))
    print(f"  on {len(sums)} sets of held-out images, it misses the sum by {miss:.2f} on average")
    print(f"  that is {error:.1%} of what the best constant guess misses by")
    gradient.report()

    with figure("digit_sums", columns=2) as (left, right):
        left.semilogy(losses, linewidth=0.5)
        left.set(xlabel="step", ylabel="mean error of the sum", title="Training")
        right.axline((0, 0), slope=1, color="grey", linewidth=0.8)
        right.plot(sums, predicted, ".", markersize=4, alpha=0.6)
        right.set(xlabel="true sum", ylabel="predicted sum", title="Sets of held-out images")
    return error


if __name__ == "__main__":
    main()
