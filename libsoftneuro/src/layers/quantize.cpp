// quantize and dequantize: real = (stored - zero_point) * scale.
//
// The scale and the zero point each have one element; or are a vector along `axis`; or have x's rank, and broadcast.
// With `block_size`, each of their indices along `axis` serves that many of x's.
#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "layers/in_double.hpp"
#include "layers/named_input.hpp"
#include "simd/row_walk.hpp"

namespace softneuro {
namespace {

enum Input : uint8_t { kX, kScale, kZeroPoint };

DType dtype_param(const Params& params, std::string_view name, DType if_empty) {
  return params.text(name).empty() ? if_empty : parse_dtype(params.text(name));
}

/// The strides that spread a scale or a zero point over x. Along a blocked axis, the stride is from block to block.
Strides spread_strides(const Operands& operands, Input input) {
  const TensorView& x = operands[kX];
  Strides strides(x.rank(), 0);
  if (!operands.has(input) || operands[input].count() == 1) return strides;
  const TensorView& values = operands[input];
  const int axis = normalize_axis(operands.params.integer("axis"), x.rank());
  const int64_t block = std::max<int64_t>(operands.params.integer("block_size"), 1);
  bool fits = values.rank() == 1 || values.rank() == x.rank();
  for (int i = 0; fits && i < values.rank(); ++i) {
    if (values.shape[i] == 1) continue;
    const int target = values.rank() == 1 ? axis : i;
    const int64_t size = x.shape[target];
    fits = values.shape[i] == (target == axis && size > 0 ? ((size - 1) / block) + 1 : size);
    if (!values.strides.empty()) strides[target] = values.strides[i];
  }
  SN_CHECK(fits, "a {} of shape {} doesn't fit {} along axis {} in blocks of {}",
           input == kScale ? "scale" : "zero point", format_shape(values.shape), format_shape(x.shape), axis, block);
  return strides;
}

void resolve(const Operands& operands, Params& resolved) {
  const int64_t block_size = operands.params.integer("block_size");
  SN_CHECK(block_size >= 0, "'block_size' must not be negative, but is {}", block_size);
  const auto varies = [&](Input input) { return operands.has(input) && operands[input].count() != 1; };
  const bool per_tensor = !varies(kScale) && !varies(kZeroPoint);
  const int rank = operands[kX].rank();
  // A vector has only one axis to choose, so the default of 1 means that one.
  const int64_t axis = rank == 1 && operands.params.integer("axis") == 1 ? 0 : operands.params.integer("axis");
  resolved.set("axis", per_tensor ? 0 : normalize_axis(axis, rank));
  if (per_tensor) resolved.set("block_size", 0);
}

TensorTypes checked_output(const Operands& operands, DType stored, DType output) {
  SN_CHECK(!is_floating(stored) && stored != DType::kBool && size_of(stored) <= 4,
           "quantised values are integers of 8, 16 or 32 bits, not {}", name_of(stored));
  NamedInput(operands, kScale, "scale").expect_floating();
  NamedInput(operands, kZeroPoint, "zero_point").expect_dtype(stored);
  spread_strides(operands, kScale);
  spread_strides(operands, kZeroPoint);
  return {{output, operands[kX].to_shape()}};
}

TensorTypes infer_quantize(const Operands& operands) {
  SN_CHECK(is_floating(dtype_param(operands.params, "precision", DType::kFloat32)),
           "'precision' must be a floating-point type");
  const DType stored =
      dtype_param(operands.params, "to", operands.has(kZeroPoint) ? operands[kZeroPoint].dtype : DType::kUInt8);
  return checked_output(operands, stored, stored);
}

TensorTypes infer_dequantize(const Operands& operands) {
  const DType output =
      dtype_param(operands.params, "to", operands.has(kScale) ? operands[kScale].dtype : DType::kInt32);
  return checked_output(operands, operands[kX].dtype, output);
}

/// A piece of a row, as doubles. They hold every stored type exactly, and a quotient or product of two floats that is
/// rounded to double and then to float is the same as one rounded once.
struct Chunk {
  static constexpr int64_t kCapacity = 256;
  using Values = std::array<double, kCapacity>;

  static std::byte* bytes(Values& values) { return reinterpret_cast<std::byte*>(values.data()); }
  void load(const TensorView& from, int64_t offset, int64_t stride, Values& to) const {
    if (!from.present) return;
    convert_row(from.dtype, from.restrided({}, {}, offset).data, stride, DType::kFloat64, bytes(to), 1, count);
  }
  void store(const TensorView& to, int64_t offset, int64_t stride) {
    convert_row(DType::kFloat64, bytes(x), 1, to.dtype, to.restrided({}, {}, offset).data, stride, count);
  }
  void round_to(DType dtype) {
    Values scratch;
    const TensorView narrow{.dtype = dtype, .data = bytes(scratch), .present = true};
    store(narrow, 0, 1);
    load(narrow, 0, 1, x);
  }

  int64_t count = 0;
  Values x{}, scale{}, zero_point{};
};

/// Calls transform(chunk), which replaces chunk.x with the output, until all of the output is written.
template <class Transform>
void transform_chunks(const Operands& operands, const TensorView& y, Transform transform) {
  constexpr size_t kY = 3;
  std::array<TensorView, 4> views{{{}, {}, {}, y}};
  std::ranges::copy(operands.inputs, views.begin());
  Chunk chunk;
  chunk.scale.fill(1);
  const std::array targets{&chunk.x, &chunk.scale, &chunk.zero_point};
  const auto transform_block = [&](Dims shape, const std::array<Strides, 4>& strides, std::array<int64_t, 4> starts) {
    const simd::RowWalk<4> walk(shape, {strides[0].data(), strides[1].data(), strides[2].data(), strides[3].data()});
    const auto& steps = walk.row_strides();
    walk.for_rows([&](const auto& offsets) {
      for (int64_t done = 0; done < walk.row_length(); done += Chunk::kCapacity) {
        chunk.count = std::min(Chunk::kCapacity, walk.row_length() - done);
        const auto offset = [&](size_t i) { return starts[i] + offsets[i] + (done * steps[i]); };
        for (size_t i = 0; i < targets.size(); ++i) chunk.load(views[i], offset(i), steps[i], *targets[i]);
        transform(chunk);
        chunk.store(y, offset(kY), steps[kY]);
      }
    });
  };

  std::array<Strides, 4> strides{Strides(views[kX].strides.begin(), views[kX].strides.end()),
                                 spread_strides(operands, kScale), spread_strides(operands, kZeroPoint),
                                 Strides(y.strides.begin(), y.strides.end())};
  const int64_t block_size = operands.params.integer("block_size");
  if (block_size == 0) return transform_block(y.shape, strides, {});
  const int64_t axis = operands.params.integer("axis");
  const int64_t scale_step = std::exchange(strides[kScale][axis], 0);
  const int64_t zero_point_step = std::exchange(strides[kZeroPoint][axis], 0);
  Shape shape = y.to_shape();
  for (int64_t block = 0, first = 0; first < y.shape[axis]; ++block, first += shape[axis]) {
    shape[axis] = std::min(block_size, y.shape[axis] - first);
    transform_block(
        shape, strides,
        {first * strides[kX][axis], block * scale_step, block * zero_point_step, first * strides[kY][axis]});
  }
}

void run_quantize(const Operands& operands, Outputs outputs) {
  const DType precision = dtype_param(operands.params, "precision", operands[kScale].dtype);
  const std::pair range = range_of(outputs[0].dtype);
  transform_chunks(operands, outputs[0], [&](Chunk& chunk) {
    if (operands[kX].dtype != precision) chunk.round_to(precision);
    for (int64_t i = 0; i < chunk.count; ++i) chunk.x[i] /= chunk.scale[i];
    chunk.round_to(precision);
    for (int64_t i = 0; i < chunk.count; ++i) {
      // In this order, NaN gives the minimum.
      chunk.x[i] = std::min(range.second, std::max(range.first, std::rint(chunk.x[i]) + chunk.zero_point[i]));
    }
  });
}

void run_dequantize(const Operands& operands, Outputs outputs) {
  transform_chunks(operands, outputs[0], [](Chunk& chunk) {
    for (int64_t i = 0; i < chunk.count; ++i) chunk.x[i] = (chunk.x[i] - chunk.zero_point[i]) * chunk.scale[i];
  });
}

TensorTypes infer_choose(const Operands& operands) {
  NamedInput(operands, kX, "x").expect_dtype(DType::kFloat32);
  return {{DType::kFloat32}, {DType::kUInt8}};
}

void run_choose(const Operands& operands, Outputs outputs) {
  constexpr float kSteps = 255;
  float min = 0;
  float max = 0;
  for (const float value : std::span(operands[kX].as<float>(), operands[kX].count())) {
    min = std::min(min, value);
    max = std::max(max, value);
  }
  const float scale = max == min ? 1 : (max - min) / kSteps;
  *outputs[0].as<float>() = scale;
  *outputs[1].as<uint8_t>() = static_cast<uint8_t>(std::rint(std::min(kSteps, std::max(0.0F, -min / scale))));
}

const LayerRegistration kRegistration{
    {
        .name = "quantize",
        .summary = "x / scale, rounded to even, plus the zero point, saturated; `precision` is the division's type",
        .inputs = {{"x"}, {"scale"}, {"zero_point", kOptional}},
        .params = {{"axis", 1}, {"block_size", 0}, {"to", ""}, {"precision", ""}},
        .resolve = resolve,
        .infer = infer_quantize,
        .run = run_quantize,
        .layout = NaiveLayout::kStrided,
        .sees_half_types = true,
    },
    {
        .name = "dequantize",
        .summary = "(x - zero_point) * scale, in the type `to` or the scale's; with no scale, the int32 difference",
        .inputs = {{"x"}, {"scale", kOptional}, {"zero_point", kOptional}},
        .params = {{"axis", 1}, {"block_size", 0}, {"to", ""}},
        .resolve = resolve,
        .infer = infer_dequantize,
        .run = run_dequantize,
        .layout = NaiveLayout::kStrided,
        .sees_half_types = true,
    },
    {
        .name = "choose_quantization",
        .summary = "The scale and zero point that fit x, and 0, into uint8",
        .outputs = {{"scale"}, {"zero_point"}},
        .infer = infer_choose,
        .run = run_choose,
    },
};

}  // namespace
}  // namespace softneuro
