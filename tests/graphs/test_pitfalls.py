"""Mistakes that engines have made on whole graphs. test_import.py and onnx_api/ hold more of them."""

import numpy as np
import pytest

from graphs.builder import Builder
from model_cases import run_onnxruntime

RANDOM = np.random.default_rng(0)


def floats(values, *shape):
    return np.array(values, np.float32).reshape(shape)


@pytest.fixture(params=["cpu", "cpu:chf", "cpu/faster", "cpu/naive", "cpu:chf/naive"])
def run(request, case):
    return lambda b, *outputs: case(b.model(*outputs), b.feeds).run("--routine", request.param)


def test_batch_norm_is_not_folded_across_relu(run):
    b = Builder()
    y = b.node("Relu", b.node("Conv", b.input(floats([-2, 3], 1, 1, 1, 2)), floats(1, 1, 1, 1, 1)))
    y = b.node("BatchNormalization", y, [-1.0], [0.0], [0.0], [1.0])
    np.testing.assert_allclose(run(b, y)[0].ravel(), [0, -3], atol=1e-4)


@pytest.mark.parametrize("second_reader", [False, True])
@pytest.mark.parametrize("inner", range(3))
def test_value_inside_a_fusable_chain_survives(run, inner, second_reader):
    b = Builder()
    x = b.input(floats([-2, 3], 1, 1, 1, 2))
    chain = [b.node("Conv", x, floats(2, 1, 1, 1, 1))]
    chain.append(b.node("BatchNormalization", chain[-1], [-1.0], [1.0], [0.0], [1.0], epsilon=0.0))
    chain.append(b.node("Add", chain[-1], x))
    chain.append(b.node("Relu", chain[-1]))
    last, other = run(b, chain[-1], b.node("Abs", chain[inner]) if second_reader else chain[inner])
    expected = np.array([[-4, 6], [5, -5], [3, -2]][inner])
    np.testing.assert_array_equal(last.ravel(), [3, 0])
    np.testing.assert_array_equal(other.ravel(), abs(expected) if second_reader else expected)


@pytest.mark.parametrize(("size", "expected"), [(([1.0, 1.0, 1.0, 1.5],), 3.1667), (("", [1, 1, 1, 10]), 3.35)])
def test_resize_tells_scales_from_sizes(run, size, expected):
    b = Builder()
    y = run(b, b.node("Resize", b.input(floats(range(7), 1, 1, 1, 7)), "", *size, mode="linear"))[0]
    assert y.shape == (1, 1, 1, 10)
    assert y.ravel()[5] == pytest.approx(expected, abs=1e-4)


def test_average_pool_counts_padding_but_not_the_overhang(run):
    b = Builder(opset=19)
    x = b.input(floats(range(1, 17), 1, 1, 4, 4))
    y = b.node("AveragePool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4, ceil_mode=1, count_include_pad=1)
    np.testing.assert_allclose(run(b, y)[0][0, 0], [[1.556, 3.333, 2], [6.333, 11, 6], [4.5, 7.5, 4]], atol=1e-3)


@pytest.mark.parametrize("kind", ["plain", "depthwise", "int8", "depthwise int8"])
@pytest.mark.parametrize(
    ("padding", "explicit"),
    [
        ({"pads": [1, 2, 0, 3]}, {}),
        ({"auto_pad": "SAME_UPPER"}, {"dilations": [2, 3], "strides": [2, 2], "pads": [1, 3, 2, 3]}),
        ({"auto_pad": "SAME_LOWER"}, {"dilations": [2, 3], "strides": [2, 2], "pads": [2, 3, 1, 3]}),
    ],
)
def test_conv_padding(run, kind, padding, explicit):
    """ONNX Runtime refuses SAME padding with dilation, so it gets the pads that the specification works out."""
    group = 16 if "depthwise" in kind else 1
    dtype = np.uint8 if "int8" in kind else np.float32
    x, weight = (RANDOM.integers(0, 9, shape).astype(dtype) for shape in [(1, 16, 8, 9), (16, 16 // group, 3, 3)])

    def build(**attributes):
        b = Builder()
        operands = ("ConvInteger", b.input(x), weight, np.uint8(3)) if "int8" in kind else ("Conv", b.input(x), weight)
        return b, b.node(*operands, group=group, **attributes)

    b, y = build(**(padding | explicit if "pads" in padding else explicit))
    expected = run_onnxruntime(b.model(y), b.feeds)[0]
    actual = run(*build(**{key: value for key, value in explicit.items() if key != "pads"}, **padding))[0]
    # The sums are whole numbers up to about 3,000, so a misplaced tap is off by 1 or more. Winograd rounds even zeros.
    np.testing.assert_allclose(actual, expected, rtol=0, atol=0.01, strict=True)


def test_long_chain(case):
    b = Builder()
    y = b.input(floats([0, 1], 2))
    for _ in range(10_000):
        y = b.node("Identity", b.node("Add", y, 1.0))
    b.graph.node.reverse()
    np.testing.assert_array_equal(case(b.model(y), b.feeds).run()[0], [10_000, 10_001])
