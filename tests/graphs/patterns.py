"""Random graphs of the patterns that import and planning rewrite, and of their near misses."""

import math
from collections.abc import Callable

from graphs.builder import Builder
from graphs.random_graph import RandomGraph, Value

Pattern = Callable[[RandomGraph, Value], Value]

MAX_ELEMENTS = 40_000
MAX_RANK = 5


def gated(g: RandomGraph, x: Value, gate: Value, coefficient: float) -> Value:
    """coefficient * x * gate, in any order."""
    x = g.usually(x, g.like(x))
    orders: list[Callable[[], Value]] = [
        lambda: g.binary("Mul", g.binary("Mul", x, gate), coefficient),
        lambda: g.binary("Div", g.binary("Mul", x, gate), 1 / coefficient),
        lambda: g.binary("Mul", g.binary("Mul", x, coefficient), gate),
        lambda: g.binary("Mul", g.binary("Mul", gate, coefficient), x),
    ]
    return g.random.choice(orders)()


def written_gelu(g: RandomGraph, x: Value) -> Value:
    if g.chance(0.5):
        root = g.usually(math.sqrt(2), 1.3, -math.sqrt(2))
        step = g.unary("Erf", g.binary("Div", x, root) if g.chance(0.5) else g.binary("Mul", x, 1 / root))
    else:
        cube = g.binary("Pow", x, g.usually(3.0, 2.0)) if g.chance(0.5) else g.binary("Mul", g.binary("Mul", x, x), x)
        inner = g.binary(g.usually("Add", "Sub"), x, g.binary("Mul", cube, g.usually(0.044715, 0.1)))
        step = g.unary("Tanh", g.binary("Mul", inner, g.usually(math.sqrt(2 / math.pi), 0.7)))
    return gated(g, x, g.binary("Add", step, g.usually(1.0, 1.1)), g.usually(0.5, 0.6))


def written_swish(g: RandomGraph, x: Value) -> Value:
    if g.chance(0.3):
        clipped = g.unary("Clip", g.binary("Add", x, g.usually(3.0, 2.0)), g.usually(0.0, 1.0), g.usually(6.0, 4.0))
        return gated(g, x, clipped, g.usually(1 / 6, 0.2))
    if g.chance(0.3):
        return g.binary("Mul", x, g.unary("HardSigmoid", x, alpha=g.usually(1 / 6, 0.2), beta=g.usually(0.5, 0.4)))
    return g.binary("Mul", g.usually(x, g.like(x)), g.unary(g.usually("Sigmoid", "Tanh"), x))


def activation(g: RandomGraph, x: Value) -> Value:
    choices: list[Callable[[], Value]] = [
        lambda: g.unary("Relu", x),
        lambda: g.unary(g.random.choice(["Relu", "Sigmoid", "Tanh", "HardSwish", "HardSigmoid", "Neg", "Abs"]), x),
        lambda: g.unary("Clip", x, *g.random.choice([(0.0, 6.0), (-0.5, 0.5), ("", 0.3), (0.2,)])),
        lambda: g.unary("LeakyRelu", x, alpha=g.random.choice([0.1, -0.5, 1.5])),
        lambda: g.unary("PRelu", x, g.factors(channel_shape(x, g.usually(1, -1)))),
        lambda: written_gelu(g, x),
        lambda: written_swish(g, x),
    ]
    if g.builder.opset >= 20:
        choices.append(lambda: g.unary("Gelu", x, approximate=g.random.choice(["none", "tanh"])))
    return g.random.choice(choices)()


def channel_shape(x: Value, axis: int) -> tuple[int, ...]:
    return (x.shape[axis], *[1] * (x.rank - 1 - axis % x.rank))


def affine(g: RandomGraph, x: Value, axis: int = -1) -> Value:
    """A constant for each index of `axis`. A near miss lies along another axis, or makes the shape grow."""
    shape = channel_shape(x, axis)
    grown = tuple(3 if size == 1 and index == axis % x.rank else size for index, size in enumerate(x.shape))
    if g.chance(0.3):
        other = channel_shape(x, g.random.randrange(x.rank))
        shape = g.random.choice([(), other, other, x.shape, grown, (1,) * (x.rank + 1 - len(shape)) + shape])
    if g.chance(0.05):
        return g.binary("Sub", g.factors(shape), x)
    return g.binary(g.random.choice(["Add", "Add", "Mul", "Mul", "Sub", "Div"]), x, g.factors(shape))


def batch_norm(g: RandomGraph, x: Value) -> Value:
    shape = (x.shape[1],)
    return g.unary("BatchNormalization", x, g.factors(shape), g.normal(shape), g.normal(shape), abs(g.factors(shape)))


def residual(g: RandomGraph, x: Value) -> Value:
    other = g.like(x)
    if g.chance(0.15):
        other = g.mean(other, [g.random.randrange(x.rank)])
    if g.chance(0.15):
        return g.binary("Mul", x, g.unary("Tanh", other))
    return g.binary(g.random.choice(["Add", "Add", "Add", "Add", "Sub", "Max"]), *g.random.sample([x, other], 2))


def epilogue(g: RandomGraph, x: Value, axis: int) -> Value:
    steps: list[Pattern] = [activation, activation, residual, batch_norm, lambda g, x: affine(g, x, axis)]
    for step in g.random.choices(steps, k=g.random.randrange(4)):
        x = step(g, x)
    return x


def conv(g: RandomGraph, x: Value, filters: int, kernel: tuple[int, int], group: int = 1, plain: bool = False) -> Value:
    """A plain one keeps the picture's size."""
    x = g.with_rank(x, 4)
    if x.shape[1] % group != 0:
        group = 1
    stride, dilation = (1, 1) if plain else (g.random.choice([1, 1, 2]), g.usually(1, 2))
    extents = [(size - 1) * dilation + 1 for size in kernel]
    pads = [extent // 2 for extent in extents] * 2
    if not plain and g.chance(0.25):
        pads = [g.random.randrange(3) for _ in pads]
    pads[2:] = [max(pads[2 + i], extents[i] - x.shape[2 + i] - pads[i]) for i in range(2)]
    sizes = [(x.shape[2 + i] + pads[i] + pads[2 + i] - extents[i]) // stride + 1 for i in range(2)]
    padding: dict[str, object] = {"pads": pads}
    if not plain and dilation == 1 and min(kernel) >= stride and g.chance(0.1):
        padding = {"auto_pad": g.random.choice(["SAME_UPPER", "SAME_LOWER"])}
        sizes = [-(-size // stride) for size in x.shape[2:]]
    shape = (filters, x.shape[1] // group, *kernel)
    weights = [g.weight(shape, math.prod(shape[1:]))] + [g.weight((filters,), 4)] * g.chance(0.7)
    attributes = {"strides": [stride] * 2, "dilations": [dilation] * 2, "group": group, **padding}
    return g.node("Conv", (x.shape[0], filters, *sizes), x, *weights, **attributes)


def pad(g: RandomGraph, x: Value) -> Value:
    pads = [g.random.randrange(3) if axis >= 2 else g.usually(0, 1) for axis in [*range(x.rank)] * 2]
    if x.shape[-1] > 1:
        pads[-1] = g.usually(pads[-1], -1)
    shape = [size + pads[axis] + pads[x.rank + axis] for axis, size in enumerate(x.shape)]
    mode = g.usually("constant", "edge") if min(pads) >= 0 else "constant"
    return g.node("Pad", shape, x, pads, g.usually(g.random.choice(["", 0.0]), 0.5), mode=mode)


def conv_block(g: RandomGraph, x: Value) -> Value:
    x = g.with_rank(x, 4)
    if g.chance(0.2):
        x = pad(g, x)
    group = g.random.choice([1, 1, 1, 2, x.shape[1], x.shape[1]])
    filters = group * g.usually(1, 2) if group > 2 else g.random.choice([x.shape[1], g.channels()]) * group
    return epilogue(
        g, conv(g, x, filters, g.random.choice([(1, 1), (1, 1), (3, 3), (3, 3), (5, 5), (1, 3), (2, 2)]), group), 1
    )


def squeeze_excite(g: RandomGraph, x: Value) -> Value:
    x = g.with_rank(x, 4)
    pooled = (
        g.node("GlobalAveragePool", (*x.shape[:2], 1, 1), x) if g.chance(0.6) else g.mean(x, g.usually([2, 3], [2]))
    )
    hidden = activation(g, conv(g, pooled, g.channels(), (1, 1), plain=True))
    gate = g.unary(g.random.choice(["Sigmoid", "HardSigmoid"]), conv(g, hidden, x.shape[1], (1, 1), plain=True))
    return g.binary(g.usually("Mul", "Add"), g.usually(x, g.like(x)), gate)


def inverted_residual(g: RandomGraph, x: Value) -> Value:
    x = g.with_rank(x, 4)
    wide = g.with_rank(activation(g, conv(g, x, g.channels(), (1, 1), plain=g.chance(0.9))), 4)
    kernel = g.random.choice([(3, 3), (3, 3), (5, 5)])
    wide = activation(g, conv(g, wide, wide.shape[1], kernel, wide.shape[1], plain=g.chance(0.6)))
    if g.chance(0.25):
        wide = squeeze_excite(g, wide)
    y = conv(g, wide, g.usually(x.shape[1], g.channels()), (1, 1), plain=g.chance(0.9))
    return g.binary("Add", y, x) if y.shape == x.shape and g.chance(0.7) else y


def pool(g: RandomGraph, x: Value) -> Value:
    x = g.with_rank(x, 4)
    stride = g.random.choice([1, 2])
    shape = (*x.shape[:2], *[(size - 1) // stride + 1 for size in x.shape[2:]])
    op_type = g.random.choice(["MaxPool", "AveragePool"])
    return g.node(op_type, shape, x, kernel_shape=[3, 3], pads=[1] * 4, strides=[stride] * 2)


def upsample(g: RandomGraph, x: Value) -> Value:
    x = g.with_rank(x, 4)
    shape = (*x.shape[:2], 2 * x.shape[2], 2 * x.shape[3])
    if g.chance(0.5):
        return g.node("Resize", shape, x, "", [1.0, 1.0, 2.0, 2.0], mode=g.random.choice(["nearest", "linear"]))
    filters = g.channels()
    weights = g.weight((x.shape[1], filters, 2, 2), x.shape[1]), g.weight((filters,), 4)
    return epilogue(g, g.node("ConvTranspose", (shape[0], filters, *shape[2:]), x, *weights, strides=[2, 2]), 1)


def project(g: RandomGraph, x: Value, units: int) -> Value:
    depth, shape = x.shape[-1], (*x.shape[:-1], units)
    if x.rank == 2 and g.chance(0.5):
        transposed = g.chance(0.7)
        weight = g.weight((units, depth) if transposed else (depth, units), depth)
        bias = g.normal(g.usually((units,), (), (x.shape[0], 1), shape))
        return g.node(
            "Gemm", shape, x, weight, bias, transB=int(transposed), alpha=g.usually(1.0, 0.5), beta=g.usually(1.0, 2.0)
        )
    if g.chance(0.15):
        return g.node("MatMul", shape, x, g.builder.node("Transpose", g.weight((units, depth), depth)))
    return g.node("MatMul", shape, x, g.weight((depth, units), depth))


def dense_block(g: RandomGraph, x: Value) -> Value:
    y = project(g, g.with_rank(x, 2) if g.chance(0.2) else x, g.random.choice([x.shape[-1], g.channels()]))
    if g.chance(0.15):  # back to channels first, as in ConvNeXt
        return epilogue(g, affine(g, g.permute(y, [0, y.rank - 1, *range(1, y.rank - 1)]), 1), 1)
    return epilogue(g, affine(g, y) if g.chance(0.7) else y, -1)


def norm(g: RandomGraph, x: Value) -> Value:
    epsilon = 0.01  # a smaller one would magnify the rounding errors of a nearly constant row
    if g.builder.opset >= 17 and g.chance(0.25):
        y = g.unary("LayerNormalization", x, g.factors(x.shape[-1:]), g.normal(x.shape[-1:]), epsilon=epsilon)
        return affine(g, y) if g.chance(0.3) else y

    def mean(of: Value) -> Value:
        return g.mean(of, g.usually(g.random.choice([[-1], [of.rank - 1]]), [-2], [-2, -1]))

    d = g.binary(g.usually("Sub", "Add"), x, mean(g.usually(x, g.like(x)))) if g.chance(0.65) else x
    squares = g.binary("Pow", g.usually(d, x), g.usually(2.0, 4.0)) if g.chance(0.7) else g.binary("Mul", d, d)
    root = g.unary("Sqrt", g.binary("Add", mean(squares), epsilon))
    y = g.binary("Div", g.usually(d, x), root) if g.chance(0.6) else g.binary("Mul", d, g.unary("Reciprocal", root))
    for _ in range(g.random.randrange(3)):
        y = affine(g, y)
    return y


def attention(g: RandomGraph, x: Value) -> Value:
    x = g.with_rank(x, 3)
    batch, length, _ = x.shape
    heads, depth = g.random.choice([1, 2, 3]), g.random.choice([1, 4, 8, 16, 20])
    if batch * heads * length**2 > MAX_ELEMENTS:
        return x

    def split_heads(axes: list[int]) -> Value:
        y = g.binary("Add", project(g, x, heads * depth), g.normal((heads * depth,), 0.3))
        return g.permute(g.reshape(y, (batch, length, heads, depth)), axes)

    query, value = split_heads([0, 2, 1, 3]), split_heads([0, 2, 1, 3])
    key = split_heads([0, 2, 3, 1]) if g.chance(0.5) else g.permute(split_heads([0, 2, 1, 3]), [0, 1, 3, 2])
    scaled = g.random.choice(["operands", "query", "Mul", "Div"])
    if scaled == "operands":
        query, key = (g.unary("Mul", operand, depth**-0.25) for operand in (query, key))
    elif scaled == "query":
        query = g.unary("Mul", query, depth**-0.5)
    scores = g.node("MatMul", (batch, heads, length, length), query, key)
    if scaled in ("Mul", "Div"):
        scores = g.unary(scaled, scores, g.usually(1, -1) * depth ** (-0.5 if scaled == "Mul" else 0.5))
    axis = g.usually(g.random.choice([-1, 3]), 2, 1)
    if g.chance(0.6):
        mask = g.normal(g.random.choice([(batch, 1, 1, length), (length, length), (heads, length, 1), scores.shape]))
        mask[..., 1:][mask[..., 1:] < -0.5] = -1e9 if axis in (-1, 3) else -5
        scores = g.binary("Add", scores, Value(g.builder.input(mask), mask.shape) if g.chance(0.5) else mask)
        g.values.pop()  # arithmetic on -1e9 would leave only rounding errors
    weights = g.unary("Softmax", scores, axis=axis)
    y = g.permute(g.node("MatMul", value.shape, weights, value), [0, 2, 1, 3])
    return g.reshape(y, (batch, length, heads * depth))


def concat(g: RandomGraph, x: Value) -> Value:
    axis = g.random.choice([1, 1, g.random.randrange(x.rank)])

    def fits(value: Value) -> bool:
        return value.rank == x.rank and all(i == axis or value.shape[i] == x.shape[i] for i in range(x.rank))

    parts = [x, *g.random.choices([value for value in g.values if fits(value)], k=g.random.randrange(3))]
    g.random.shuffle(parts)
    shape = (*x.shape[:axis], sum(part.shape[axis] for part in parts), *x.shape[axis + 1 :])
    return g.node("Concat", shape, *parts, axis=axis)


def take_part(g: RandomGraph, x: Value) -> Value:
    """One part goes on, through a layer that could work in place."""
    axis = g.random.choice([1, 1, g.random.randrange(x.rank)])
    size = x.shape[axis]
    cut = g.random.randrange(size)

    def part_shape(length: int) -> tuple[int, ...]:
        return (*x.shape[:axis], length, *x.shape[axis + 1 :])

    if cut > 0 and g.chance(0.5):
        names = g.builder.nodes("Split", 2, x.name, [cut, size - cut], axis=axis)
        g.values += [Value(names[0], part_shape(cut)), Value(names[1], part_shape(size - cut))]
        part = g.random.choice(g.values[-2:])
    else:
        step = g.random.choice([1, 1, 2, -1])
        length = len(range(size)[cut::step])
        part = g.node("Slice", part_shape(length), x, [cut], [step * (size + 1)], [axis], [step])
    return activation(g, part) if g.chance(0.5) else part


def rearrange(g: RandomGraph, x: Value) -> Value:
    if x.rank == 4 and x.shape[1] % 2 == 0 and g.chance(0.3):  # ShuffleNet's
        groups = g.reshape(x, (x.shape[0], 2, x.shape[1] // 2, *x.shape[2:]))
        return g.reshape(g.permute(groups, [0, 2, 1, 3, 4]), x.shape)
    for _ in range(g.random.randint(1, 3)):
        if g.chance(0.6):
            x = g.permute(x, g.random.sample(range(x.rank), x.rank))
        elif g.chance(0.5):
            x = g.reshape(x, g.random.sample(x.shape, x.rank))
        else:  # x.reshape(x.shape[0], x.shape[1], -1), as exporters write it
            leading = g.builder.node("Slice", g.builder.node("Shape", x.name), [0], [2])
            sizes = g.builder.node("Concat", leading, [-1], axis=0)
            x = g.node("Reshape", (*x.shape[:2], math.prod(x.shape[2:])), x, sizes)
    return x


def no_change(g: RandomGraph, x: Value) -> Value:
    return g.unary("Cast", x, to=1) if g.chance(0.3) else g.unary(g.random.choice(["Identity", "Dropout"]), x)


def softmax(g: RandomGraph, x: Value) -> Value:
    return g.unary("Softmax", x, axis=g.random.randrange(x.rank))


PATTERNS: dict[Pattern, int] = {
    conv_block: 6,
    inverted_residual: 3,
    squeeze_excite: 1,
    pool: 1,
    upsample: 1,
    dense_block: 4,
    norm: 3,
    attention: 2,
    concat: 3,
    take_part: 3,
    rearrange: 3,
    activation: 2,
    residual: 2,
    affine: 1,
    batch_norm: 1,
    no_change: 1,
    softmax: 1,
}


def generate(seed: int) -> tuple[Builder, list[str]]:
    """A graph and its outputs: the last value, and a few from anywhere, which a rewrite must not lose."""
    g = RandomGraph(seed)
    picture = (g.random.choice([1, 1, 2]), g.channels(), g.random.randint(1, 15), g.random.randint(1, 15))
    x = g.input(g.random.choice([picture, picture, picture, (picture[0], picture[2], picture[1]), picture[1::-1]]))
    ends = []
    for pattern in g.random.choices(list(PATTERNS), list(PATTERNS.values()), k=g.random.randint(1, 6)):
        if g.chance(0.2) or math.prod(x.shape) > MAX_ELEMENTS or x.rank > MAX_RANK or max(x.shape) > 300:
            ends.append(x)
            x = g.random.choice([v for v in g.values if math.prod(v.shape) <= MAX_ELEMENTS and 2 <= v.rank <= MAX_RANK])
        x = pattern(g, x)
    extra = g.random.sample(g.values, min(g.random.choice([0, 0, 1, 3]), len(g.values)))
    return g.builder, list(dict.fromkeys(value.name for value in (x, *ends, *extra)))
