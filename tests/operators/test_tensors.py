"""What ONNX's backend cases leave out of the tensor operators: old opsets, and lowerings without known shapes."""

import numpy as np
import pytest

from one_node import normal

X = normal(2, 3, 4)
NOTHING = np.zeros((2, 0, 4), np.float32)


def ints(values):
    return np.array(values, np.int64)


def assert_close(results, expected):
    for ours, theirs in zip(results, expected, strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-6)


@pytest.fixture(params=["shapes", "nothing"])
def declared(request):
    return request.param


@pytest.mark.parametrize(
    ("op", "inputs", "options"),
    [
        ("Clip", [X], {"opset": 10, "max": 0.5}),
        ("Clip", [ints([2**60, -5]), None, ints(2**60 - 1)], {}),
        ("Pad", [X], {"opset": 10, "pads": [0, 1, -1, 1, -2, 2], "value": 1.5}),
        ("Pad", [X, ints([0, 2, -1, 0, 1, 2])], {"mode": "reflect"}),
        ("Slice", [X], {"opset": 9, "starts": [1, -3], "ends": [9, -1], "axes": [0, 2]}),
        ("Split", [X], {"opset": 11, "outputs": 3, "axis": -1, "split": [1, 0, 3]}),
        ("Squeeze", [normal(1, 3, 1)], {"opset": 11}),
        ("Squeeze", [normal(1, 3, 1)], {"opset": 11, "axes": [-1]}),
        ("Unsqueeze", [X], {"opset": 11, "axes": [4, 0]}),
        ("TopK", [X], {"opset": 9, "outputs": 2, "k": 2, "axis": 1}),
        ("Hardmax", [X], {"opset": 11}),
        ("ReduceSum", [X], {"opset": 11, "axes": [2, 0], "keepdims": 0}),
        ("ReduceL1", [X], {"noop_with_empty_axes": 1}),
        ("Pow", [ints([2, 9]), np.array([0.5, 0.5], np.float32)], {}),
        ("Pow", [np.array(3, np.float32), np.array([0.5, -2.0])], {}),
        ("Mean", [X, X + 1, X * 2], {}),
        ("Max", [X, normal(3, 1), normal()], {}),
        ("CastLike", [X * 9, ints([])], {}),
        ("Size", [normal()], {}),
        ("Size", [NOTHING], {}),
        ("EyeLike", [ints(np.zeros((3, 5)))], {"k": -1}),
        ("CenterCropPad", [X, ints([7, 1])], {"axes": [-1, 0]}),
        ("Compress", [X, np.array([False, False])], {"axis": 1}),
        ("Unique", [ints([[2, 1, 2], [0, 5, 0]])], {"outputs": 4, "axis": -1, "sorted": 0}),
    ],
)
def test_matches_onnxruntime(node, declared, op, inputs, options):
    case = node(op, inputs, declared=declared, **options)
    assert_close(case.run(), case.onnxruntime())


@pytest.mark.parametrize(("shape", "axis", "aligned"), [((2,), 0, (2, 1, 1)), ((3,), 1, (3, 1)), ((3, 4), 1, (3, 4))])
def test_opset_6_broadcasts_from_an_axis(node, declared, shape, axis, aligned):
    b = normal(*shape)
    case = node("Sub", [X, b], opset=6, declared=declared, broadcast=1, axis=axis)
    assert_close(case.run(), [X - b.reshape(aligned)])


def test_opset_6_has_a_slope_for_each_channel(node):
    x, slope = normal(2, 3, 3), normal(3)
    assert_close(node("PRelu", [x, slope], opset=6).run(), [np.where(x < 0, x * slope[:, None], x)])


@pytest.mark.parametrize(("opset", "last_row"), [(9, [0, 0]), (11, [0, 1])])
def test_one_hot_counts_from_the_end_since_opset_11(node, opset, last_row):
    case = node("OneHot", [ints([0, -1]), ints([2]), ints([0, 1])], opset=opset)
    assert_close(case.run(), [ints([[1, 0], last_row])])


@pytest.mark.parametrize(("opset", "mask_type"), [(7, np.float32), (10, bool)])
def test_dropout_keeps_everything(node, declared, opset, mask_type):
    case = node("Dropout", [X], opset=opset, declared=declared, outputs=2, ratio=0.5)
    assert_close(case.run(), [X, np.ones(X.shape, mask_type)])


def test_a_float16_mean_does_not_overflow(node):
    x = np.array([60000], np.float16)
    assert_close(node("Mean", [x, x]).run(), [x])


def test_compress_refuses_a_condition_beyond_the_axis(node):
    assert "out of range" in node("Compress", [X, np.array([False, False, True])], axis=0).refusal()


@pytest.mark.parametrize(("limit", "delta"), [(0.3, 0.1), (0.6, 0.2)])
def test_range_counts_in_float32(node, limit, delta):
    """As the operator's function body does. ONNX Runtime counts in double, and includes the limit here."""
    case = node("Range", [np.array(value, np.float32) for value in (0, limit, delta)])
    assert_close(case.run(), [np.array([0, delta, 2 * delta], np.float32)])
