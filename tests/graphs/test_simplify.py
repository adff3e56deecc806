"""Each rewrite gives the expected layers and ONNX Runtime's values, and leaves its near misses alone."""

import math

import numpy as np
import pytest

from graphs.builder import Builder
from model_cases import run_onnxruntime
from one_node import normal


@pytest.fixture
def b():
    return Builder()


@pytest.fixture
def layers(b, case):
    """The layer types that remain of the graph with these outputs, once its values are found right."""

    def check(*outputs):
        saved = case(b.model(*outputs), b.feeds)
        for actual, expected in zip(saved.run(), run_onnxruntime(b.model(*outputs), b.feeds), strict=True):
            np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4, strict=True)
        return " ".join(saved.layer_types())

    return check


def conv(b, x=None, **attributes):
    return b.node("Conv", x or b.input(normal(1, 3, 6, 6), [0, 2, 3]), normal(4, 3, 3, 3), **attributes)


def batch_norm(b, x):
    return b.node("BatchNormalization", x, normal(4), normal(4), normal(4), abs(normal(4)) + 0.5)


def test_dead_layers_and_identities_go(b, layers):
    x = b.input(normal(3))
    b.node("Neg", b.node("Add", x, normal(3)))
    assert layers(b.node("Identity", b.node("Relu", b.node("Cast", b.node("Identity", x), to=1)))) == "relu"


def test_outputs_that_are_inputs_or_constants(b, layers):
    x = b.input(normal(3))
    assert layers(x, b.node("Identity", x), b.node("Add", [1.0], [2.0])) == ""


@pytest.mark.parametrize(("dynamic_axes", "expected"), [([], "reshape"), ([0], "shape slice concat reshape")])
def test_shape_arithmetic_folds_only_for_fixed_shapes(b, layers, dynamic_axes, expected):
    x = b.input(normal(2, 3, 4), dynamic_axes)
    sizes = b.node("Concat", b.node("Slice", b.node("Shape", x), [0], [1]), [-1], axis=0)
    assert layers(b.node("Reshape", x, sizes)) == expected


def test_folding_neither_blows_up_nor_dequantises(b, layers):
    weight = b.node("DequantizeLinear", np.ones(4, np.int8), 0.5)
    assert layers(weight, b.node("Expand", 1.0, [100, 100])) == "dequantize expand"


def test_batch_norm_and_arithmetic_fold_into_conv(b, layers):
    y = b.node("Mul", normal(4, 1, 1), batch_norm(b, conv(b)))
    assert layers(b.node("Div", b.node("Sub", y, normal(1, 4, 1, 1)), 3.0)) == "conv2"


@pytest.mark.parametrize("shape", [(4,), (4, 1), (1, 1, 4, 1, 1), (2, 4, 1, 1)])
def test_constant_along_another_axis_stays(b, layers, shape):
    assert layers(b.node("Mul", conv(b), normal(*shape))) == "conv2 mul"


@pytest.mark.parametrize("group", [1, 2])
def test_batch_norm_folds_into_conv_transpose(b, layers, group):
    y = b.node("ConvTranspose", b.input(normal(1, 6, 3, 3)), normal(6, 4 // group, 2, 2), group=group)
    assert layers(batch_norm(b, y)) == "conv_transpose"


@pytest.mark.parametrize(("shape", "expected"), [((1, 4, 1, 1), "dense permute"), ((4, 1), "dense permute mul")])
def test_scale_folds_into_dense_through_a_permutation(b, layers, shape, expected):
    y = b.node("Add", b.node("MatMul", b.input(normal(1, 4, 4, 5), [1]), normal(5, 4)), normal(4))
    y = b.node("Transpose", y, perm=[0, 3, 1, 2])
    assert layers(b.node("Mul", y, normal(*shape))) == expected


def test_infinite_scale_stays(b, layers):
    assert layers(b.node("Mul", conv(b), math.inf)) == "conv2 mul"


def test_shared_weight_is_not_changed(b, layers):
    x, weight = b.input(normal(1, 3, 6, 6)), b.constant(normal(4, 3, 1, 1))
    assert layers(batch_norm(b, b.node("Conv", x, weight)), b.node("Conv", x, weight)) == "conv2 conv2"


@pytest.mark.parametrize(
    ("pads", "value", "expected"),
    [
        ([0, 0, 1, 2, 0, 0, 0, 3], 0.0, "conv2"),
        ([0, 0, 1, 2, 0, 0, 0, 3], 1.0, "pad conv2"),
        ([0, 0, -1, 2, 0, 0, 0, 3], 0.0, "pad conv2"),
        ([1, 0, 1, 2, 0, 0, 0, 3], 0.0, "pad conv2"),
    ],
)
def test_pad(b, layers, pads, value, expected):
    padded = b.node("Pad", b.input(normal(1, 3, 6, 6), [2]), pads, value)
    assert layers(conv(b, padded, pads=[1, 0, 0, 1])) == expected


@pytest.mark.parametrize(
    ("units", "bias", "expected"), [(4, (4,), "dense"), (4, (4, 1), "dense add"), (1, (4,), "dense add")]
)
def test_matmul_becomes_dense(b, layers, units, bias, expected):
    product = b.node("MatMul", b.input(normal(2, 4, 5), [0, 1]), normal(5, units))
    assert layers(b.node("Mul", b.node("Add", normal(*bias), product), 0.5)).removesuffix(" mul") == expected


def test_tied_weights_are_stored_once(b, case):
    weight = b.constant(normal(7, 5))
    embedded = b.node("Gather", weight, b.input(np.array([1, 2])))
    model = b.model(b.node("MatMul", embedded, b.node("Transpose", weight)))
    assert case(model, b.feeds).main_net()["weight_values"] == 35


@pytest.mark.parametrize("dynamic_axes", [[], [0, 1]])
@pytest.mark.parametrize("kind", ["layer_norm", "rms_norm"])
def test_norms(b, layers, kind, dynamic_axes):
    x = b.input(normal(2, 3, 8), dynamic_axes)
    if kind == "layer_norm":
        x = b.node("Sub", x, b.node("ReduceMean", x, axes=[-1]))
    root = b.node("Sqrt", b.node("Add", b.node("ReduceMean", b.node("Pow", x, 2.0), axes=[2]), 1e-5))
    if kind == "layer_norm":
        y = b.node("Add", b.node("Mul", b.node("Div", x, root), normal(8)), normal(8))
    else:
        y = b.node("Mul", normal(8), b.node("Mul", x, b.node("Div", 1.0, root)))
    assert layers(y) == kind


def erf_gelu(b, x, half=0.5):
    return b.node("Mul", b.node("Mul", x, b.node("Add", b.node("Erf", b.node("Div", x, math.sqrt(2))), 1.0)), half)


def tanh_gelu(b, x, inner):
    return b.node("Mul", b.node("Mul", 0.5, x), b.node("Add", 1.0, b.node("Tanh", inner)))


def new_gelu(b, x):
    inner = b.node("Add", x, b.node("Mul", b.node("Pow", x, 3.0), 0.044715))
    return tanh_gelu(b, x, b.node("Mul", inner, math.sqrt(2 / math.pi)))


def fast_gelu(b, x):
    factor = b.node("Add", 1.0, b.node("Mul", b.node("Mul", 0.044715, x), x))
    return tanh_gelu(b, x, b.node("Mul", b.node("Mul", x, 0.7978845608), factor))


@pytest.mark.parametrize(
    ("write", "expected"),
    [
        (erf_gelu, "gelu"),
        (new_gelu, "gelu"),
        (fast_gelu, "gelu"),
        (lambda b, x: erf_gelu(b, x, 0.51), "div erf add mul mul"),
        (lambda b, x: erf_gelu(b, x, [[[0.5]]]), "div erf add mul mul"),
        (lambda b, x: b.node("Mul", b.node("Sigmoid", x), x), "silu"),
        (lambda b, x: b.node("Mul", x, b.node("HardSigmoid", x, alpha=1 / 6)), "hard_swish"),
        (lambda b, x: b.node("Mul", x, b.node("HardSigmoid", x)), "hard_sigmoid mul"),
        (
            lambda b, x: b.node("Div", b.node("Mul", x, b.node("Clip", b.node("Add", x, 3.0), 0.0, 6.0)), 6.0),
            "hard_swish",
        ),
    ],
)
def test_activations(b, layers, write, expected):
    assert layers(write(b, b.input(3 * normal(4, 8), [0]))) == expected
