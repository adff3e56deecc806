"""Seeded combinations of the attributes of the convolution, pooling, normalisation and sampling operators.

The reference is ONNX Runtime, or onnx.reference where that has no kernel or departs from the specification.
"""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from one_node import normal


class Draw:
    """Random choices as plain Python values."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)

    def int(self, low, high):
        return int(self.random.integers(low, high + 1))

    def ints(self, low, high, count):
        return [self.int(low, high) for _ in range(count)]

    def of(self, *choices):
        return choices[self.int(0, len(choices) - 1)]

    def reals(self, low, high, *shape):
        return self.random.uniform(low, high, shape).astype(np.float32)

    def tensor(self, *shape):
        return self.reals(-1, 1, *shape)

    def window(self, rank, auto_pads=("NOTSET",)):
        """Attributes, and an image that they fit. ONNX Runtime has no automatic padding with dilations."""
        kernel, auto_pad = self.ints(1, 3, rank), self.of(*auto_pads)
        attributes = {"kernel_shape": kernel, "strides": self.ints(1, 3, rank)}
        if auto_pad == "NOTSET":
            attributes |= {"dilations": self.ints(1, 2, rank), "pads": [self.int(0, k - 1) for k in kernel * 2]}
        else:
            attributes |= {"auto_pad": auto_pad, "strides": [self.int(1, k) for k in kernel]}
        return attributes, self.ints(5, 9, rank)


AUTO_PADS = ("NOTSET", "NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")


@pytest.fixture(params=range(16))
def draw(request):
    return Draw(request.param)


def specification(case):
    return ReferenceEvaluator(case.model).run(None, case.feeds)


def check(case, expected=None):
    for ours, theirs in zip(case.run(), expected or case.onnxruntime(), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=2e-5, strict=True)


def test_conv(node, draw):
    window, image = draw.window(draw.of(1, 2, 2, 3), AUTO_PADS)
    group, channels, filters = draw.int(1, 3), draw.of(1, 1, 3), draw.of(1, 1, 2)
    weight = draw.tensor(group * filters, channels, *window["kernel_shape"])
    inputs = [draw.tensor(2, group * channels, *image), weight, draw.of(None, draw.tensor(group * filters))]
    check(node("Conv", inputs, group=group, declared=draw.of("shapes", "nothing"), **window))


@pytest.mark.parametrize("auto_pad", ["SAME_UPPER", "SAME_LOWER"])
def test_same_padding_with_dilation(node, auto_pad):
    inputs = [normal(1, 2, 8, 7), normal(3, 2, 2, 3)]
    case = node("Conv", inputs, auto_pad=auto_pad, dilations=[3, 2], strides=[1, 2])
    pads = [1, 2, 2, 2] if auto_pad == "SAME_UPPER" else [2, 2, 1, 2]
    check(case, node("Conv", inputs, pads=pads, dilations=[3, 2], strides=[1, 2]).onnxruntime())


def test_conv_transpose(node, draw):
    window, image = draw.window(draw.int(1, 3), AUTO_PADS)
    if "pads" in window:
        window["output_padding"] = [draw.int(0, stride - 1) for stride in window["strides"]]
    group, filters = draw.int(1, 3), draw.int(1, 2)
    weight = draw.tensor(2 * group, filters, *window["kernel_shape"])
    inputs = [draw.tensor(2, 2 * group, *image), weight, draw.of(None, draw.tensor(group * filters))]
    check(node("ConvTranspose", inputs, group=group, **window))


def test_conv_transpose_output_shape(node, draw):
    attributes = {"strides": [2, 3], "output_shape": [draw.int(7, 10), draw.int(9, 13)]}
    auto_pad = draw.of("NOTSET", "SAME_UPPER", "SAME_LOWER")
    check(node("ConvTranspose", [draw.tensor(1, 2, 4, 4), draw.tensor(2, 3, 3, 3)], auto_pad=auto_pad, **attributes))


def test_deform_conv(node, draw):
    window, image = draw.window(2)
    group, offset_group = draw.int(1, 2), draw.int(1, 2)
    x, weight = draw.tensor(2, 4, *image), draw.tensor(6, 4 // group, *window["kernel_shape"])
    positions = node("Conv", [x, weight], group=group, **window).onnxruntime()[0].shape[2:]
    planes = offset_group * weight[0, 0].size
    mask = draw.of(None, draw.tensor(2, planes, *positions))
    inputs = [x, weight, 3 * draw.tensor(2, 2 * planes, *positions), draw.tensor(6), mask]
    check(node("DeformConv", inputs, group=group, offset_group=offset_group, **window))


def test_col2im(node, draw):
    window, image = draw.window(draw.int(2, 3))
    positions = node("MaxPool", [draw.tensor(1, 1, *image)], **window).onnxruntime()[0].size
    block = np.array(window.pop("kernel_shape"))
    case = node("Col2Im", [draw.tensor(2, 3 * block.prod(), positions), np.array(image), block], **window)
    check(case, specification(case))


@pytest.mark.parametrize(
    ("op", "flag", "outputs"), [("MaxPool", "storage_order", 2), ("AveragePool", "count_include_pad", 1)]
)
def test_pools(node, draw, op, flag, outputs):
    window, image = draw.window(draw.int(1, 3), AUTO_PADS)
    window |= {flag: draw.int(0, 1), "ceil_mode": draw.int(0, 1) if "pads" in window else 0}
    check(node(op, [draw.tensor(2, 3, *image)], outputs=outputs, **window))


def test_lp_pool(node, draw):
    window, image = draw.window(draw.int(1, 3))
    check(node("LpPool", [draw.tensor(2, 3, *image)], p=draw.int(1, 3), ceil_mode=draw.int(0, 1), **window))


@pytest.mark.parametrize("op", ["GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool"])
@pytest.mark.parametrize("image", [(7,), (3, 1, 4)])
def test_global_pools(node, op, image):
    check(node(op, [normal(2, 3, *image)], opset=17))


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_integer_max_pool_ignores_padding(node, dtype):
    x = Draw(0).random.integers(-128, 0, (1, 2, 5, 5)).astype(dtype)
    check(node("MaxPool", [x], kernel_shape=[2, 2], pads=[1, 1, 1, 1]))


@pytest.mark.parametrize("image", [(4, 6), (5, 7)])
def test_max_unpool_undoes_max_pool(node, image):
    x, window = normal(2, 3, *image), {"kernel_shape": [2, 2], "strides": [2, 2]}
    values, indices = node("MaxPool", [x], outputs=2, **window).onnxruntime()
    check(node("MaxUnpool", [values, indices, np.array(x.shape)], **window), [np.where(np.isin(x, values), x, 0)])


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.int64, np.uint32])
@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((5,), (5,)),
        ((5,), (2, 5, 3)),
        ((2, 3, 5), (5,)),
        ((3, 1, 2, 5), (4, 5, 6)),
        ((2, 0), (0, 3)),
        ((0, 2, 5), (5, 3)),
    ],
)
def test_matmul(node, a, b, dtype):
    inputs = [(100 * normal(*shape)).astype(np.int32).astype(dtype) for shape in (a, b)]
    check(node("MatMul", inputs), [np.asarray(inputs[0] @ inputs[1])])


def test_gemm(node, draw):
    trans_a, trans_b = draw.int(0, 1), draw.int(0, 1)
    a, b = draw.tensor(*((5, 3) if trans_a else (3, 5))), draw.tensor(*((4, 5) if trans_b else (5, 4)))
    c = draw.of(None, *(draw.tensor(*shape) for shape in [(4,), (4,), (1,), (), (3, 1), (3, 4)]))
    attributes = {"alpha": draw.of(1.0, 1.0, 0.5), "beta": draw.of(1.0, 1.0, 0.0, -2.0)}
    check(node("Gemm", [a, b, c], transA=trans_a, transB=trans_b, declared=draw.of("shapes", "nothing"), **attributes))


@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax"])
@pytest.mark.parametrize("opset", [11, 13])
@pytest.mark.parametrize(("shape", "axis"), [((2, 3, 4), None), ((2, 3, 4), 2), ((2, 1, 5, 1), 1), ((2, 3, 4), -3)])
def test_softmax(node, op, opset, shape, axis):
    check(node(op, [normal(*shape)], opset=opset, axis=axis, declared="nothing"))


def test_batch_norm_per_element(node):
    inputs = [normal(2, 3, 4), normal(3, 4), normal(3, 4), normal(3, 4), np.abs(normal(3, 4))]
    check(node("BatchNormalization", inputs, opset=7, spatial=0))


@pytest.mark.parametrize(("opset", "count"), [(18, 3), (21, 21)])
def test_group_norm(node, opset, count):
    check(node("GroupNormalization", [normal(2, 21, 3, 2), normal(count), normal(count)], opset=opset, num_groups=3))


def test_layer_norm_broadcasts_scale_and_bias(node):
    check(node("LayerNormalization", [normal(2, 3, 4), normal(2, 1, 4), normal(3, 1)], outputs=3, axis=1))


def test_layer_norm_gives_the_deviation_without_the_mean(node):
    case = node("LayerNormalization", [normal(2, 3, 4), normal(4)], outputs=3)
    y, _, inverse_deviation = case.onnxruntime()
    case.model.graph.node[0].output[1] = ""
    del case.model.graph.output[1]
    case.output_count = 2
    check(case, [y, inverse_deviation])


@pytest.mark.parametrize("size", [1, 2, 5, 20])
def test_lrn(node, size):
    x = normal(2, 6, 3, 2)
    squares = [(x[:, max(c - (size - 1) // 2, 0) : c + size // 2 + 1] ** 2).sum(1) for c in range(6)]
    check(node("LRN", [x], size=size, alpha=0.5, bias=2.0), [x / (2 + 0.5 / size * np.stack(squares, 1)) ** 0.75])


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("coordinates", ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "asymmetric"])
def test_resize_by_scales(node, draw, mode, coordinates):
    scales = np.array([1, 1, draw.of(0.5, 0.7, 1, 1.5, 3), draw.of(0.25, 1 / 3, 0.6, 2, 2.3)], np.float32)
    attributes = {
        "nearest_mode": draw.of("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
        "exclude_outside": draw.int(0, 1) if mode == "cubic" else 0,
        "cubic_coeff_a": draw.of(-0.75, -0.5),
    }
    inputs = [draw.tensor(2, 2, *draw.ints(5, 12, 2)), None, scales]
    check(node("Resize", inputs, mode=mode, coordinate_transformation_mode=coordinates, **attributes))


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_resize_to_sizes(node, draw, mode):
    attributes = {
        "coordinate_transformation_mode": draw.of("half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize"),
        "keep_aspect_ratio_policy": draw.of("stretch", "not_larger", "not_smaller"),
        "axes": draw.of([1, 2], [2, 0], [3, 1]),
        "antialias": draw.int(0, 1),
        "exclude_outside": draw.int(0, 1),
        "extrapolation_value": 7.0,
    }
    roi = np.concatenate([draw.reals(-0.2, 0.3, 2), draw.reals(0.7, 1.2, 2)])
    inputs = [draw.tensor(*draw.ints(5, 9, 4)), roi, None, np.array(draw.ints(3, 12, 2))]
    case = node("Resize", inputs, mode=mode, **attributes)
    check(case, specification(case))


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize(("op", "opset", "scale"), [("Upsample", 7, 1.5), ("Upsample", 9, 3), ("Resize", 10, 0.6)])
def test_old_resize(node, mode, op, opset, scale):
    x, scales = normal(1, 2, 7, 9), np.array([1, 1, 2, scale], np.float32)
    inputs, attributes = ([x], {"scales": scales.tolist()}) if opset < 9 else ([x, scales], {})
    check(node(op, inputs, opset=opset, mode=mode, **attributes))


@pytest.mark.parametrize("align_corners", [0, 1])
@pytest.mark.parametrize("padding_mode", ["zeros", "border", "reflection"])
@pytest.mark.parametrize(("mode", "rank"), [("nearest", 2), ("linear", 2), ("cubic", 2), ("nearest", 3), ("linear", 3)])
def test_grid_sample(node, mode, rank, padding_mode, align_corners):
    inputs = [normal(2, 3, *(5, 4, 3)[:rank]), 2 * normal(2, *(4, 6, 2)[:rank], rank)]
    check(node("GridSample", inputs, mode=mode, padding_mode=padding_mode, align_corners=align_corners))


def test_roi_align(node, draw):
    regions = np.concatenate([draw.reals(-4, 8, 5, 2), draw.reals(8, 24, 5, 2)], axis=1)
    attributes = {"mode": draw.of("avg", "max"), "sampling_ratio": draw.int(0, 2), "spatial_scale": draw.of(0.5, 1.0)}
    inputs = [draw.tensor(2, 3, 9, 11), regions, np.array(draw.ints(0, 1, 5))]
    check(node("RoiAlign", inputs, opset=draw.of(10, 16), output_height=3, output_width=2, **attributes))


def test_max_roi_pool(node, draw):
    regions = np.column_stack([draw.ints(0, 1, 5), draw.reals(-4, 12, 5, 2), draw.reals(8, 24, 5, 2)])
    inputs = [draw.tensor(2, 3, 9, 11), regions.astype(np.float32)]
    check(node("MaxRoiPool", inputs, opset=17, pooled_shape=[2, 4], spatial_scale=draw.of(0.5, 1.0)))


def test_non_max_suppression(node, draw):
    limits = [np.array([draw.of(0, 3, 100)]), draw.reals(0, 0.6, 1), draw.of(None, draw.reals(-1, 1.2, 1))]
    inputs = [draw.reals(0, 1, 2, 40, 4), draw.tensor(2, 3, 40), *limits]
    check(node("NonMaxSuppression", inputs, center_point_box=draw.int(0, 1)))
