"""A graph under construction, with the random choices that the patterns share."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphs.builder import Builder
from model_cases import Array

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Value:
    """A float32 tensor, with its shape for the graph's own inputs."""

    name: str
    shape: Shape

    @property
    def rank(self) -> int:
        return len(self.shape)


class RandomGraph:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.builder = Builder(opset=self.random.choice([14, 17, 18, 20]))
        self.values: list[Value] = []

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def usually(self, usual: Any, *near_misses: Any) -> Any:
        return self.random.choice(near_misses) if self.chance(0.08) else usual

    def channels(self) -> int:
        """Around the widths of vectors and of register tiles."""
        return self.random.choice([1, 2, 3, 4, 5, 8, 8, 12, 16, 16, 17, 24, 32, 33, 48, 72])

    def normal(self, shape: Sequence[int], deviation: float = 1.0) -> Array:
        return np.asarray(self.numbers.normal(0, deviation, shape), np.float32)

    def weight(self, shape: Shape, fan_in: int) -> Array | str:
        """Mostly a constant, and now and then an input."""
        values = self.normal(shape, 1 / math.sqrt(fan_in))
        return self.builder.input(values) if self.chance(0.04) else values

    def factors(self, shape: Sequence[int]) -> Array:
        """Of either sign, and safe to divide by."""
        return np.asarray(self.numbers.uniform(0.5, 1.5, shape) * self.numbers.choice([-1, 1], shape), np.float32)

    def scalar(self, value: float, beside: Value) -> Array:
        """Now and then with axes of size 1, even more of them than the other operand has."""
        return np.full((1,) * self.usually(0, 1, beside.rank, beside.rank + 1), value, np.float32)

    def input(self, shape: Shape) -> Value:
        dynamic_axes = [axis for axis in range(len(shape)) if self.chance(0.15)]
        self.values.append(Value(self.builder.input(self.normal(shape), dynamic_axes), shape))
        return self.values[-1]

    def like(self, x: Value) -> Value:
        """Some tensor of the same shape: often one that so gets a second reader, or is read after its time."""
        known = [value for value in self.values if value.shape == x.shape]
        return self.random.choice(known) if self.chance(0.85) else self.input(x.shape)

    def node(self, op_type: str, shape: Sequence[int], *inputs: Any, **attributes: Any) -> Value:
        operands = [operand.name if isinstance(operand, Value) else operand for operand in inputs]
        self.values.append(Value(self.builder.node(op_type, *operands, **attributes), tuple(shape)))
        return self.values[-1]

    def unary(self, op_type: str, x: Value, *inputs: Any, **attributes: Any) -> Value:
        return self.node(op_type, x.shape, x, *inputs, **attributes)

    def binary(self, op_type: str, a: Value | Array, b: Value | Array | float) -> Value:
        """Add and Mul get their operands in either order."""
        if isinstance(b, float):
            assert isinstance(a, Value)
            b = self.scalar(b, a)
        operands = (b, a) if op_type in ("Add", "Mul") and self.chance(0.4) else (a, b)
        return self.node(op_type, np.broadcast_shapes(a.shape, b.shape), *operands)

    def mean(self, x: Value, axes: Sequence[int]) -> Value:
        shape = [1 if axis in axes or axis - x.rank in axes else size for axis, size in enumerate(x.shape)]
        if self.builder.opset >= 18:
            return self.node("ReduceMean", shape, x, list(axes))
        return self.node("ReduceMean", shape, x, axes=axes)

    def reshape(self, x: Value, shape: Sequence[int]) -> Value:
        return self.node("Reshape", shape, x, list(shape))

    def permute(self, x: Value, axes: Sequence[int]) -> Value:
        return self.node("Transpose", [x.shape[axis] for axis in axes], x, perm=axes)

    def with_rank(self, x: Value, rank: int) -> Value:
        """Merges leading axes, or puts axes of size 1 after the second."""
        if x.rank > rank:
            merged = x.rank - rank + 1
            return self.reshape(x, (math.prod(x.shape[:merged]), *x.shape[merged:]))
        return x if x.rank == rank else self.reshape(x, (*x.shape[:2], *[1] * (rank - x.rank), *x.shape[2:]))
