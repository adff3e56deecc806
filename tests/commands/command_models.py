"""Small ONNX models for the tests of the commands."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Ports = Mapping[str, Sequence[int | str] | None]


def save_model(
    path: Path,
    nodes: Sequence[onnx.NodeProto],
    inputs: Ports,
    outputs: Ports,
    weights: Mapping[str, NDArray[Any]] | None = None,
    dtype: int = TensorProto.FLOAT,
) -> Path:
    """Every input and output has the type `dtype`."""
    sources, sinks = (
        [helper.make_tensor_value_info(name, dtype, shape) for name, shape in ports.items()]
        for ports in (inputs, outputs)
    )
    initializers = [numpy_helper.from_array(array, name) for name, array in (weights or {}).items()]
    graph = helper.make_graph(nodes, "test", sources, sinks, initializers)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    return path


def save_classifier(path: Path) -> Path:
    """From x, [batch, 3, 224, 224], to the logits of ten classes."""
    random = np.random.default_rng(0)
    shapes = {"w1": (16, 3, 3, 3), "b1": (16,), "w2": (16, 1, 3, 3), "w3": (24, 16, 1, 1), "w4": (10, 24)}
    weights = {name: random.normal(0, 0.3, shape).astype(np.float32) for name, shape in shapes.items()}
    nodes = [
        helper.make_node("Conv", ["x", "w1", "b1"], ["first"], strides=[8, 8]),
        helper.make_node("Relu", ["first"], ["active"]),
        helper.make_node("Conv", ["active", "w2"], ["depthwise"], group=16, strides=[2, 2], pads=[1, 1, 1, 1]),
        helper.make_node("Conv", ["depthwise", "w3"], ["pointwise"]),
        helper.make_node("GlobalAveragePool", ["pointwise"], ["pooled"]),
        helper.make_node("Flatten", ["pooled"], ["features"]),
        helper.make_node("Gemm", ["features", "w4"], ["logits"], transB=1),
    ]
    return save_model(path, nodes, {"x": ["batch", 3, 224, 224]}, {"logits": ["batch", 10]}, weights)
