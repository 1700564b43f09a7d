"""Each layer's values and gradients, held against PyTorch's."""

import dataclasses
import functools
import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from torch.nn import functional as F

import plaingrad as pg
from plaingrad import nn
from plaingrad.nests import Nest

WIDE = {"rng": 0, "dtype": np.float64}
BATCHES = [(), (1,), (2, 3), (0,)]


def noise(*shape, seed=1):
    return np.random.default_rng(seed).normal(size=shape)


def twin_of(layer, module):
    """The PyTorch module with the layer's weights, which must have the same names."""
    nest, suffix = Nest(layer), "_l0" * isinstance(layer, nn.LSTM)
    named = zip(nest.names, nest.leaves, strict=True)
    module.double().load_state_dict({name + suffix: torch.tensor(x) for name, x in named})
    return module


def assert_like_torch(layer, module, x, mode, ours=None, theirs=None):
    ours, theirs = ours or (lambda layer, x: layer(x)), theirs or (lambda module, x: module(x))
    tensor = torch.tensor(x, requires_grad=x.dtype.kind == "f")
    expected = theirs(twin_of(layer, module), tensor)
    assert_allclose(ours(layer, x), expected.detach(), atol=1e-12)
    direction = noise(*expected.shape, seed=2)
    (expected * torch.tensor(direction)).sum().backward()

    def loss(both):
        return np.sum(ours(*both) * direction)

    value, (slopes, by_input) = pg.value_and_grad(loss, mode=mode)((layer, x))
    assert_allclose(value, loss((layer, x)), atol=1e-11)
    for slope, parameter in zip(Nest(slopes).leaves, module.parameters(), strict=True):
        assert_allclose(slope, parameter.grad, atol=1e-11)
    if tensor.requires_grad:
        assert_allclose(by_input, tensor.grad, atol=1e-11)


def same(name, *args, shape, is_quick=False, **options):
    """Compiling is dear, so only some cases are compiled in a quick run."""
    for mode in "eager", "native":
        marks = [pytest.mark.slow] * (mode == "native" and not is_quick)
        label = f"{mode}-{name}{args}{options or ''}"
        yield pytest.param(name, args, options, shape, mode, marks=marks, id=label)


def make(name, args, options, **more):
    extra = {"dtype": more.get("dtype")} if name == "LayerNorm" else more
    return getattr(nn, name)(*args, **options, **({} if "Pool" in name else extra))


CASES = [
    *same("Dense", 3, 4, shape=(2, 3)),
    *same("Dense", 3, 1, bias=False, shape=(2, 3)),
    *same("Conv1d", 2, 3, 3, shape=(2, 2, 7)),
    *same("Conv1d", 4, 6, 3, 2, 2, 2, 2, shape=(2, 4, 9), is_quick=True),
    *same("Conv1d", 2, 3, 4, padding="same", bias=False, shape=(2, 2, 6)),
    *same("Conv2d", 2, 3, 1, padding="valid", shape=(2, 2, 3, 4)),
    *same("Conv2d", 4, 4, (2, 3), padding="same", dilation=(3, 2), groups=4, shape=(2, 4, 5, 6)),
    *same("Conv2d", 2, 3, (3, 2), stride=(2, 3), padding=(0, 2), shape=(2, 2, 6, 5)),
    *same("MaxPool1d", 3, 2, 1, shape=(2, 2, 8)),
    *same("MaxPool2d", 2, shape=(2, 2, 5, 4)),
    *same("MaxPool2d", (3, 2), (1, 2), 1, shape=(2, 2, 5, 4)),
    *same("AvgPool1d", 2, shape=(2, 2, 7)),
    *same("AvgPool2d", 3, 2, 1, shape=(2, 2, 5, 6), is_quick=True),
    *same("LayerNorm", 5, shape=(2, 5), is_quick=True),
    *same("LayerNorm", (3, 4), eps=0.1, bias=False, shape=(2, 3, 4)),
]


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize(("name", "args", "options", "shape", "mode"), CASES)
def test_layer_agrees_with_pytorch(name, args, options, shape, mode):
    layer = make(name, args, options, **WIDE)
    if name == "LayerNorm":
        layer = dataclasses.replace(layer, weight=noise(*layer.weight.shape))
    module = getattr(torch.nn, {"Dense": "Linear"}.get(name, name))(*args, **options)
    assert_like_torch(layer, module, noise(*shape), mode)


@pytest.mark.parametrize(("name", "args", "options", "shape"), [x.values[:4] for x in CASES[::2]])
def test_layer_takes_any_batch_axes_and_keeps_float32(name, args, options, shape):
    layer = make(name, args, options)
    copies = [pickle.loads(pickle.dumps(layer)), dataclasses.replace(layer)]
    for batch in BATCHES:
        x = noise(*batch, *shape[1:]).astype(np.float32)
        y = layer(x)
        assert y.dtype == np.float32
        assert y.shape == (*batch, *layer(np.zeros(shape[1:])).shape)
        for index in np.ndindex(batch):
            assert_allclose(y[index], layer(x[index].tolist()), atol=1e-5)
        for copy in copies:
            assert_array_equal(copy(x), y)


@pytest.mark.parametrize("mode", ["native", "eager"])
def test_of_equal_elements_the_first_gets_the_gradient_of_a_max_pool(mode):
    x = np.round(noise(2, 2, 6, 6))
    assert_like_torch(nn.MaxPool2d(3, 2, 1), torch.nn.MaxPool2d(3, 2, 1), x, mode)


def test_max_pool_passes_on_nan_and_infinity():
    x = np.array([1, np.nan, -np.inf, -np.inf, np.inf, 0])
    assert_array_equal(nn.MaxPool1d(2)(x), [np.nan, -np.inf, np.inf])


@pytest.mark.parametrize("mode", ["native", "eager"])
def test_embedding_sums_over_repeats_and_leaves_its_padding(mode):
    layer, indices = nn.Embedding(5, 3, -1, **WIDE), np.array([[0, 4, 2], [2, 2, 1]])
    assert not layer(4).any()
    assert_like_torch(layer, torch.nn.Embedding(5, 3, -1), indices, mode)


@pytest.mark.parametrize("mode", ["native", "eager"])
def test_lstm_agrees_with_pytorch(mode):
    def ours(layer, x):
        first, state = layer(x[:, :2])
        rest, (h, c) = layer(x[:, 2:], state)
        return np.concatenate([first, rest, h[:, None], c[:, None]], axis=1)

    def theirs(module, x):
        outputs, (h, c) = module(x)
        return torch.cat([outputs, h[0, :, None], c[0, :, None]], dim=1)

    module = torch.nn.LSTM(3, 4, batch_first=True)
    assert_like_torch(nn.LSTM(3, 4, **WIDE), module, noise(2, 8, 3), mode, ours, theirs)


HIDDEN = np.array([[0, 0, 0, 1, 1], [0, 1, 0, 0, 0]], bool)
FUTURE = ~np.tri(5, dtype=bool)
BY_HEAD = noise(2, 2, 5, 5)


@pytest.mark.parametrize(
    "mode", ["eager", pytest.param("native", marks=pytest.mark.slow)], ids=lambda x: x
)
@pytest.mark.parametrize(
    ("queries", "masks", "torch_masks"),
    [
        (5, {}, {}),
        (5, {"is_causal": True}, {"attn_mask": FUTURE}),
        (3, {"key_padding_mask": HIDDEN}, None),
        (5, {"attn_mask": FUTURE, "key_padding_mask": HIDDEN}, None),
        (5, {"attn_mask": BY_HEAD}, {"attn_mask": BY_HEAD.reshape(4, 5, 5)}),
        (5, {"attn_mask": BY_HEAD[0]}, {"attn_mask": BY_HEAD[0].repeat(2, axis=0)}),
    ],
)
def test_attention_agrees_with_pytorch(queries, masks, torch_masks, mode):
    tensors = {name: torch.tensor(x) for name, x in (torch_masks or masks).items()}
    layer = dataclasses.replace(nn.MultiheadAttention(6, 2, **WIDE), in_proj_bias=noise(18))
    assert_like_torch(
        layer,
        torch.nn.MultiheadAttention(6, 2, batch_first=True),
        noise(2, 5, 6),
        mode,
        lambda layer, x: layer(x[:, :queries], 2 * x, x * x, **masks),
        lambda module, x: module(x[:, :queries], 2 * x, x * x, **tensors)[0],
    )


def test_a_query_that_sees_no_key_gets_nothing_and_no_nan():
    layer, x = nn.MultiheadAttention(4, 2, bias=False, **WIDE), noise(2, 3, 4)
    hidden = np.array([[True] * 3, [False] * 3])

    def loss(x):
        return np.sum(layer(x, key_padding_mask=hidden, is_causal=True) ** 2)

    value, slope = pg.value_and_grad(loss, mode="native")(x)
    assert_allclose(value, np.sum(layer(x[1], is_causal=True) ** 2))
    assert not slope[0].any()
    assert np.all(np.isfinite(slope[1]) & (slope[1] != 0))


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("kind", [nn.LSTM, nn.MultiheadAttention])
def test_sequence_layers_take_any_batch_axes_and_keep_float32(kind, bias):
    def outputs(layer, x):
        return layer(x)[0] if kind is nn.LSTM else layer(x)

    layer = kind(4, 2, bias=bias, rng=0)
    copy = dataclasses.replace(pickle.loads(pickle.dumps(layer)))
    assert Nest(copy).names == Nest(layer).names
    assert len(Nest(layer).names) == (4 if bias else 2)
    for batch in BATCHES:
        x = noise(*batch, 3, 4).astype(np.float32)
        y = outputs(layer, x)
        assert (y.dtype, y.shape[:-1]) == (np.float32, (*batch, 3))
        for index in np.ndindex(batch):
            assert_allclose(y[index], outputs(copy, x[index]), atol=1e-6)


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("Dense", (20, 3000)),
        ("Conv2d", (8, 3000, 3, 1, 0, 1, 2)),
        ("Embedding", (200, 30)),
        ("LayerNorm", (5,)),
        ("LSTM", (20, 100)),
        ("MultiheadAttention", (64, 4)),
    ],
)
def test_first_weights_are_distributed_as_in_pytorch(name, args):
    torch.manual_seed(0)
    module = getattr(torch.nn, {"Dense": "Linear"}.get(name, name))(*args)
    leaves = Nest(make(name, args, {}, rng=0)).leaves
    for ours, theirs in zip(leaves, module.state_dict().values(), strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, np.float32)
        quartiles = [np.quantile(x, [0.1, 0.5, 0.9]) for x in (ours, theirs.numpy())]
        assert_allclose(*quartiles, atol=0.25 * theirs.numpy().std())


def test_a_seed_repeats_and_a_generator_moves_on():
    rng = np.random.default_rng(3)
    first, second = nn.Dense(2, 2, rng=rng), nn.Dense(2, 2, rng=rng)
    assert_array_equal(first.weight, nn.Dense(2, 2, rng=3).weight)
    assert np.all(first.weight != second.weight)


def test_a_layer_is_made_of_given_arrays_also_inside_a_gradient():
    assert_array_equal(nn.Dense(weight=[[1, 2]], bias=[3])([1, 1]), [6])
    assert_array_equal(nn.Conv1d(weight=[[[1, -1]]])([[1, 4, 9]]), [[-3, -5]])
    layer = nn.Dense(2, 1, **WIDE)

    def loss(weight):
        return dataclasses.replace(layer, weight=weight)(np.array([3.0, 4.0]))[0]

    assert_array_equal(pg.grad(loss, mode="native")(np.ones((1, 2))), [[3, 4]])


@pytest.mark.parametrize("mode", ["eager", pytest.param("native", marks=pytest.mark.slow)])
@pytest.mark.parametrize("reduce", ["sum", "mean", "max"])
def test_a_masked_deep_set_is_that_of_the_members_alone(reduce, mode):
    model = nn.DeepSet(nn.Chain(nn.Dense(2, 3, **WIDE), np.tanh), nn.Dense(3, 1, **WIDE), reduce)
    mask = np.array([[1, 1, 1, 1], [0, 1, 0, 1], [0, 0, 0, 0]], bool)
    sets = np.where(mask[..., None], noise(3, 4, 2), np.nan)

    def one_by_one(model):
        pooled = [getattr(np, reduce)(model.phi(sets[k, mask[k]]), axis=0) for k in (0, 1)]
        return np.sum(model.rho(np.array([*pooled, np.zeros(3)])) ** 2)

    found = pg.value_and_grad(lambda model: np.sum(model(sets, mask) ** 2), mode=mode)(model)
    expected = pg.value_and_grad(one_by_one, mode="eager")(model)
    for ours, plain in zip(Nest(found).leaves, Nest(expected).leaves, strict=True):
        assert_allclose(ours, plain, atol=1e-13)
    assert_allclose(model(sets[0, ::-1]), model(sets, mask)[0])


def test_flatten_and_chain():
    x = noise(2, 3, 4, 5)
    for dims in (), (-3,), (0, 1), (2, -2):
        assert_array_equal(nn.Flatten(*dims)(x), torch.nn.Flatten(*dims)(torch.tensor(x)))
    chain = nn.Chain([np.abs, functools.partial(nn.softmax, axis=0), nn.Flatten()])
    assert_allclose(chain(x), F.softmax(torch.tensor(x).abs(), 0).flatten(1))
    assert (len(chain), chain[0]) == (3, np.abs)
    assert_array_equal(dataclasses.replace(chain[:1])(x), np.abs(x))


@pytest.mark.parametrize("mode", ["native", "eager"])
def test_dropout_draws_once_a_call_as_it_does_in_python(mode):
    model, plain = (nn.Chain(nn.Dropout(0.25, rng=5)) for _ in range(2))
    x = np.ones(4000, np.float32)
    gradient = pg.grad(lambda both: np.sum(both[0](both[1])), mode=mode)
    slopes = [gradient((model, x))[1] for _ in range(2)]
    assert_array_equal(slopes, [plain(x), plain(x)])
    assert (slopes[0] != slopes[1]).any()
    assert_array_equal(np.unique(slopes), np.float32([0, 4 / 3]))
    assert abs(np.mean(slopes) - 1) < 0.03
    assert_array_equal(gradient((nn.eval_mode(model), x))[1], x)


def test_modes_reach_every_layer_and_leave_the_old_model():
    @dataclasses.dataclass(frozen=True)
    class Own:
        inner: dict
        training: bool = True
        is_other: bool = True

    model = Own({"attention": nn.MultiheadAttention(4, 2, dropout=0.5, rng=0)})
    quiet, x = nn.eval_mode(model), noise(3, 4)
    assert (model.training, quiet.training, quiet.is_other) == (True, False, True)
    assert_array_equal(quiet.inner["attention"](x), nn.MultiheadAttention(4, 2, rng=0)(x))
    for noisy in model, nn.train_mode(quiet):
        assert np.all(noisy.inner["attention"](x) != quiet.inner["attention"](x))
    assert not nn.Dropout(1)(x).any()
    assert_array_equal(nn.Dropout(0)(x), x)


@pytest.mark.slow
def test_one_loss_compiles_for_models_and_batches_of_changing_sizes():
    """Integers and shapes that are seen to change become run-time values."""

    def loss(model, x):
        return np.sum(model(x) ** 2)

    for size, batch in (2, 3), (2, 5), (3, 4):
        model = nn.Chain(
            nn.Conv2d(size, 2 * size, size, size - 1, size, size - 1, size, **WIDE),
            nn.MaxPool2d(size),
            nn.Flatten(-size),
            nn.Flatten(1),
            lambda x: x[:, :6].reshape(-1, 1, 6),
            nn.MultiheadAttention(6, size, **WIDE),
        )
        x = noise(batch, size, 7, 6)
        found, expected = (pg.grad(loss, mode=mode)(model, x) for mode in ("native", "eager"))
        for ours, plain in zip(Nest(found).leaves, Nest(expected).leaves, strict=True):
            assert_allclose(ours, plain, atol=1e-12)


ONES = np.ones((2, 3, 4))


@pytest.mark.parametrize("mode", [None, "native", "eager"])
@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (nn.Dense(5, 2), ValueError, r"Dense takes .*\(\.\.\., 5\), not \(2, 3, 4\)"),
        (nn.Conv2d(3, 2, 1), ValueError, r"Conv2d takes .*3, height, width\), not \(2, 3, 4\)"),
        (nn.Conv1d(3, 2, 3, dilation=2), ValueError, "spans 5 does not fit .* length of 4"),
        (nn.MaxPool2d(4), ValueError, "height of 3"),
        (nn.LayerNorm(1), ValueError, r"\(\.\.\., 1\), not"),
        (nn.LSTM(3, 2), ValueError, r"steps, 3\), not"),
        (nn.Flatten(-4), ValueError, "cannot merge the axes from -4"),
        (nn.Embedding(3, 2), TypeError, "index must be an integer, not float64"),
        (functools.partial(nn.LSTM(4, 2), state=(ONES, ONES)), ValueError, r"shape \(2, 2\)"),
        (functools.partial(nn.DeepSet(np.sin), mask=ONES[0]), ValueError, r"mask .* \(2, 3\)"),
        (functools.partial(nn.MultiheadAttention(4), attn_mask=ONES), ValueError, "does not fit"),
        (functools.partial(nn.MultiheadAttention(4), attn_mask=[[1]]), TypeError, "booleans"),
    ],
)
def test_a_wrong_input_is_named(call, error, message, mode):
    with pytest.raises(error, match=message):
        pg.grad(lambda x: np.sum(call(x)), mode=mode)(ONES) if mode else call(ONES)


@pytest.mark.parametrize("mode", ["native", "eager"])
def test_an_index_out_of_range_is_named(mode):
    gradient = pg.grad(lambda layer, indices: layer(indices).sum(), mode=mode)
    for index in -1, 3:
        with pytest.raises(IndexError, match=f"index {index} is out of range.* 0 to 2"):
            gradient(nn.Embedding(3, 2), np.array([0, index]))


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: nn.Dense(3), TypeError, "out_features must be an integer"),
        (lambda: nn.Dense(3, 0), ValueError, "out_features must be at least 1"),
        (lambda: nn.Dense(3, 2, np.random.default_rng()), TypeError, "rng=generator"),
        (lambda: nn.Dense(3, 2, dtype=int), TypeError, "float32 or float64"),
        (lambda: nn.Dense(3, 2, weight=ONES[0]), TypeError, "not both"),
        (lambda: nn.Dense(ONES[0], ONES[0, 0]), TypeError, "weight="),
        (lambda: nn.Dense(weight=ONES), ValueError, r"\(out_features, in_features\)"),
        (lambda: nn.Dense(weight=ONES[0], bias=[1]), ValueError, r"bias .* shape \(3,\)"),
        (lambda: nn.Conv2d(3, 4, 3, groups=2), ValueError, "3 input channels"),
        (lambda: nn.Conv2d(4, 3, 3, groups=2), ValueError, "3 output channels"),
        (lambda: nn.Conv2d(1, 1, 3, 2, "same"), ValueError, "stride of 1"),
        (lambda: nn.Conv2d(1, 1, 3, padding="full"), ValueError, "'same' or 'valid'"),
        (lambda: nn.Conv1d(1, 1, (3, 3)), ValueError, "tuple of 1"),
        (lambda: nn.MaxPool1d(2, padding=2), ValueError, "at most half"),
        (lambda: nn.MultiheadAttention(6, 4), ValueError, "6 does not divide into 4 heads"),
        (lambda: nn.Dropout(1.5), ValueError, "probability"),
        (lambda: nn.Chain(nn.relu, nn.Flatten), TypeError, "item 1 .* the class Flatten"),
        (lambda: nn.DeepSet(nn.relu, reduce="min"), ValueError, "'sum', 'mean' or 'max'"),
    ],
)
def test_a_wrong_argument_is_named(make, error, message):
    with pytest.raises(error, match=message):
        make()
