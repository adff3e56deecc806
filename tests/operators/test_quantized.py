"""The quantised operators against ONNX Runtime, or against NumPy where it has no kernel."""

import numpy as np
import pytest

from one_node import RANDOM, normal

MICROSOFT = "com.microsoft"
DTYPES = [np.uint8, np.int8]


def stored(dtype, *shape):
    return RANDOM.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def grid(dtype, scale):
    """A scale and a zero point."""
    return [np.array(scale, np.float32), np.array(120 if dtype == np.uint8 else -7, dtype)]


def triple(dtype, *shape, scale=0.02):
    return [stored(dtype, *shape), *grid(dtype, scale)]


def per_channel_weight(shape, axis):
    scales = RANDOM.uniform(0.005, 0.02, shape[axis]).astype(np.float32)
    return [stored(np.int8, *shape) // 2, scales, np.zeros(shape[axis], np.int8)]


def assert_within_a_step(case, expected=None):
    (ours,), (theirs,) = case.run(), expected or case.onnxruntime()
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    assert len(np.unique(theirs)) > 2, "the case saturates"
    np.testing.assert_allclose(ours.astype(int), theirs.astype(int), rtol=0, atol=1)
    assert np.mean(ours != theirs) < 0.1


def assert_equal(case):
    for ours, theirs in zip(case.run(), case.onnxruntime(), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("dtype", [*DTYPES, np.uint16, np.int16])
@pytest.mark.parametrize(
    ("shape", "attributes"),
    [
        ((), {}),
        ((7,), {}),
        ((300,), {"axis": -1}),
        ((2, 3, 300), {"block_size": 3}),
        ((2, 7, 5), {"axis": 2, "block_size": 64}),
    ],
)
def test_granularities(node, dtype, shape, attributes):
    parameters = [np.array(abs(normal(*shape)) / 30 + 1e-3), np.array(stored(dtype, *shape))]
    assert_equal(node("QuantizeLinear", [normal(2, 7, 300), *parameters], **attributes))
    assert_equal(node("DequantizeLinear", [stored(dtype, 2, 7, 300), *parameters], **attributes))


def test_quantize_rounds_ties_to_even_and_saturates(node):
    x = np.array([-0.5, 0.5, 1.5, 2.5, -2.5, 1e30, -1e30, np.inf, -np.inf], np.float32)
    (y,) = node("QuantizeLinear", [x, np.array(1, np.float32), np.array(1, np.int8)]).run()
    assert y.tolist() == [1, 1, 3, 3, -1, 127, -128, 127, -128]


def test_32_bits_in_the_microsoft_domain(node):
    x = np.array([-3e9, -70000.5, 3e9], np.float32)
    parameters = [np.array(1, np.float32), np.array(0, np.int32)]
    (y,) = node("QuantizeLinear", [x, *parameters], domain=MICROSOFT).run()
    assert y.tolist() == [-(2**31), -70000, 2**31 - 1]
    assert_equal(node("DequantizeLinear", [y, *parameters], domain=MICROSOFT))


@pytest.mark.parametrize("x", [normal(3, 50), abs(normal(9)), -abs(normal(9)), np.zeros(4, np.float32)])
def test_dynamic_quantize(node, x):
    assert_equal(node("DynamicQuantizeLinear", [x], outputs=3))


def test_integer_sums_are_exact_beyond_float32(node):
    a, b = np.full((1, 1001), 255, np.uint8), np.full((1, 1001), 127, np.int8)
    assert node("MatMulInteger", [a, b.T]).run()[0].tolist() == [[1001 * 255 * 127]]
    assert node("ConvInteger", [a[None], b[None]]).run()[0].tolist() == [[[1001 * 255 * 127]]]


def test_matmul_integer_with_zero_points_for_rows_and_columns(node):
    a, b, rows, columns = stored(np.uint8, 2, 4, 4), stored(np.int8, 4, 4), stored(np.uint8, 4), stored(np.int8, 4)
    (y,) = node("MatMulInteger", [a, b, rows, columns]).run()
    np.testing.assert_array_equal(y, (a.astype(np.int32) - rows[:, None]) @ (b.astype(np.int32) - columns), strict=True)


WINDOW = {"pads": [1, 2, 0, 3], "strides": [2, 1], "dilations": [1, 2]}


def test_conv_integer_pads_with_the_zero_point(node):
    inputs = [stored(np.uint8, 2, 4, 7, 8), stored(np.uint8, 6, 2, 3, 3), np.array(99, np.uint8), np.array(7, np.uint8)]
    assert_equal(node("ConvInteger", inputs, group=2, **WINDOW))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("group", [1, 2, 6])
@pytest.mark.parametrize("attributes", [WINDOW, {"auto_pad": "SAME_LOWER"}, {"domain": MICROSOFT, "channels_last": 1}])
def test_conv(node, dtype, group, attributes):
    weight = per_channel_weight((6, 6 // group, 3, 3), 0)
    bias = stored(np.int16, 6).astype(np.int32) // 4
    inputs = [*triple(dtype, 2, 6, 7, 6), *weight, *grid(dtype, 0.1), bias]
    assert_within_a_step(node("QLinearConv", inputs, group=group, **attributes))


@pytest.mark.parametrize("dtype", DTYPES)
def test_matmul(node, dtype):
    inputs = [*triple(dtype, 2, 5, 9), *per_channel_weight((9, 9), 1), *grid(dtype, 0.05)]
    assert_within_a_step(node("QLinearMatMul", inputs))


@pytest.mark.parametrize("transposed", [0, 1])
@pytest.mark.parametrize("bias_shape", [(6,), (5, 1)])
def test_gemm(node, transposed, bias_shape):
    a = triple(np.uint8, *((9, 5) if transposed else (5, 9)))
    b = per_channel_weight((6, 9), 0) if transposed else per_channel_weight((9, 6), 1)
    inputs = [*a, *b, stored(np.int16, *bias_shape).astype(np.int32)]
    options = {"domain": MICROSOFT, "alpha": 0.5, "transA": transposed, "transB": transposed}
    assert_within_a_step(node("QGemm", inputs + grid(np.uint8, 0.05), **options))
    unquantized = node("QGemm", inputs, **options)
    np.testing.assert_allclose(unquantized.run()[0], unquantized.onnxruntime()[0], atol=1e-5, strict=True)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("op", "scale", "attributes"),
    [
        ("QLinearSigmoid", 0.009, {}),
        ("QLinearLeakyRelu", 0.017, {}),
        ("QLinearLeakyRelu", 0.017, {"alpha": 0.3}),
        ("QLinearAveragePool", 0.013, {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1, 0, 1, 1]}),
        ("QLinearAveragePool", 0.013, {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1], "count_include_pad": 1}),
        ("QLinearAveragePool", 0.013, {"kernel_shape": [2, 2], "strides": [2, 2], "ceil_mode": 1, "channels_last": 1}),
        ("QLinearGlobalAveragePool", 0.007, {}),
        ("QLinearGlobalAveragePool", 0.007, {"channels_last": 1}),
        ("QLinearSoftmax", 1 / 256, {"opset_": 13, "axis": 1}),
        ("QLinearSoftmax", 1 / 256, {"opset_": 11, "axis": 2}),
    ],
)
def test_unary(node, dtype, op, scale, attributes):
    assert_within_a_step(node(op, triple(dtype, 2, 5, 7, 6) + grid(dtype, scale), domain=MICROSOFT, **attributes))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("op", ["QLinearAdd", "QLinearMul"])
def test_binary(node, dtype, op):
    inputs = triple(dtype, 2, 5, 7) + triple(dtype, 5, 1, scale=0.013) + grid(dtype, 0.037)
    assert_within_a_step(node(op, inputs, domain=MICROSOFT))
    # ONNX Runtime doesn't load the operator without the zero points that its schema calls optional.
    inputs[2::3] = [np.array(0, dtype)] * 2
    expected = node(op, [*inputs[:7], np.array(0, dtype)], domain=MICROSOFT).onnxruntime()
    inputs[2::3] = [None] * 2
    assert_within_a_step(node(op, inputs[:7], domain=MICROSOFT), expected)


@pytest.mark.parametrize("dtype", DTYPES)
def test_concat_and_where(node, dtype):
    parts, output = triple(dtype, 3, 9) + triple(dtype, 1, 9, scale=0.013), grid(dtype, 0.017)
    assert_within_a_step(node("QLinearConcat", output + parts, domain=MICROSOFT, axis=-2))
    assert_within_a_step(node("QLinearWhere", [normal(3, 1) > 0, *parts, *output], domain=MICROSOFT))


def test_reduce_mean(node):
    x, scale, zero_point = triple(np.int8, 4, 5, 6)
    case = node(
        "QLinearReduceMean", [x, scale, zero_point, *grid(np.int8, 0.017)], domain=MICROSOFT, axes=[1], keepdims=0
    )
    means = ((x.astype(int) - zero_point) * scale).mean(1)
    assert_within_a_step(case, [(np.rint(means / 0.017) + zero_point).astype(np.int8)])


@pytest.mark.parametrize(
    ("parameters", "attributes", "message"),
    [
        ([normal(4)], {}, "a scale of shape 4 doesn't fit 2x5"),
        ([normal(5), stored(np.uint8, 4)], {}, "a zero point of shape 4"),
        ([normal(5)], {"axis": 2}, "axis 2"),
        ([normal(2, 2)], {"block_size": 2}, "in blocks of 2"),
        ([normal(2, 2)], {"block_size": -3}, "'block_size'"),
        ([normal(), np.array(0, np.int8)], {"output_dtype": 2}, "'zero_point' must be uint8"),
        ([normal(), normal()], {}, "32 bits, not float32"),
    ],
)
def test_refusals(node, parameters, attributes, message):
    assert message in node("QuantizeLinear", [normal(2, 5), *parameters], **attributes).refusal()
