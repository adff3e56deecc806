#include "layers/elementwise.hpp"

#include <algorithm>
#include <cmath>

#include "layers/broadcast.hpp"
#include "layers/indices.hpp"
#include "layers/lanes.hpp"
#include "layers/promotion.hpp"
#include "simd/row_walk.hpp"

namespace softneuro::elementwise {
namespace {

/// In the order of Operation::kernels.
constexpr std::array kComputeTypes{DType::kFloat32, DType::kFloat64, DType::kInt64, DType::kUInt64};

constexpr int64_t kChunkLength = 256;
struct Buffer {
  alignas(64) std::byte bytes[kChunkLength * sizeof(double)];
};

/// The types that an element passes through between an input and the output.
struct Stages {
  DType operand;  ///< all inputs are promoted to this
  DType compute;
  DType result;
};

bool is_set(const Params& params, std::string_view flag) { return params.find(flag) != nullptr && params.flag(flag); }

DType compute_type(DType dtype) {
  if (dtype == DType::kFloat64 || dtype == DType::kUInt64) return dtype;
  return is_floating(dtype) ? DType::kFloat32 : DType::kInt64;
}

Stages stages_of(Domain domain, const Operands& operands) {
  const DType first = operands[0].dtype;
  if (is_set(operands.params, "keep_type") && operands[1].dtype != first) {
    const DType wide = is_floating(first) || is_floating(operands[1].dtype) ? DType::kFloat64 : compute_type(first);
    return {wide, wide, first};
  }
  DType operand = promote_operands(operands.inputs.subspan(domain == kSelection ? 1 : 0));
  if (domain == kReal && !is_floating(operand)) operand = DType::kFloat32;
  const DType compute = domain == kTruncated && !is_floating(operand) ? DType::kFloat64 : compute_type(operand);
  return {operand, compute, domain == kPredicate ? DType::kBool : operand};
}

void check_domain(const Operation& operation, const Operands& operands, const Stages& stages) {
  const bool refused = (operation.domain == kNumbers && stages.operand == DType::kBool) ||
                       (operation.domain == kBits && is_floating(stages.operand));
  SN_CHECK(!refused, "it doesn't take {}", name_of(stages.operand));
  SN_CHECK(operation.domain != kSelection || operands[0].dtype == DType::kBool, "the condition must be bool, not {}",
           name_of(operands[0].dtype));
  for (const Coefficient& coefficient : operation.coefficients) {
    if (coefficient.name.empty() || is_floating(stages.compute)) continue;
    const double value = operands.params.real(coefficient.name);
    SN_CHECK(value == std::trunc(value), "'{}' must be a whole number for {}, not {}", coefficient.name,
             name_of(stages.operand), value);
  }
}

DType output_type(const Operands& operands, DType result, const Shape& shape) {
  const TensorView& first = operands[0];
  const bool in_place = is_set(operands.params, "in_place");
  DType dtype = in_place ? first.dtype : result;
  if (operands.params.find("output_type") != nullptr) dtype = parse_dtype(operands.params.text("output_type"));
  SN_CHECK(can_store(result, dtype), "a result of type {} can't be stored as {}", name_of(result), name_of(dtype));
  SN_CHECK(!in_place || (dtype == first.dtype && shape == first.to_shape()),
           "in place, a result of {} {} doesn't fit an operand of {} {}", name_of(dtype), format_shape(shape),
           name_of(first.dtype), format_shape(first.shape));
  return dtype;
}

/// Converts by way of type `via`, so that values round and wrap as if they had been stored in it.
void convert_via(const Lane& from, DType via, const Lane& to) {
  if (via == from.dtype || via == to.dtype) {
    from.copy_to(to);
    return;
  }
  Buffer buffer;
  const Lane middle{via, buffer.bytes, 1, from.count};
  from.copy_to(middle);
  middle.copy_to(to);
}

/// Runs an operation on chunks of any type and stride.
class ChunkRunner {
 public:
  ChunkRunner(const Operation& operation, const Operands& operands)
      : stages_(stages_of(operation.domain, operands)),
        kernel_(operation.kernels[std::ranges::find(kComputeTypes, stages_.compute) - kComputeTypes.begin()]) {
    std::array<double, kMaxCoefficients> values{};
    std::ranges::transform(operation.coefficients, values.begin(), [&](const Coefficient& coefficient) {
      return coefficient.name.empty() ? 0 : operands.params.real(coefficient.name);
    });
    Lane{stages_.compute, coefficients_, 1, kMaxCoefficients}.store(values.data());
  }

  /// The lanes are at most kChunkLength long.
  void run(std::span<const Lane> inputs, const Lane& output) {
    Chunk chunk{.coefficients = coefficients_, .count = output.count};
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Lane input = kernel_lane(inputs[i], stages_.operand, buffers_[i]);
      if (input.data != inputs[i].data) convert_via(inputs[i], stages_.operand, input);
      chunk.inputs[i] = input.data;
    }
    const Lane result = kernel_lane(output, stages_.result, buffers_[0]);
    chunk.output = result.data;
    kernel_(chunk);
    if (result.data != output.data) convert_via(result, stages_.result, output);
  }

 private:
  /// The lane itself if the kernel can work on it, or else the buffer.
  Lane kernel_lane(const Lane& lane, DType via, Buffer& buffer) const {
    const bool usable = lane.stride == 1 && lane.dtype == stages_.compute && via == stages_.compute;
    return usable ? lane : Lane{stages_.compute, buffer.bytes, 1, lane.count};
  }

  std::array<Buffer, kMaxInputs> buffers_;
  Stages stages_;
  Kernel kernel_;
  alignas(double) std::byte coefficients_[kMaxCoefficients * sizeof(double)];
};

}  // namespace

TensorTypes infer(const Operation& operation, const Operands& operands) {
  const Stages stages = stages_of(operation.domain, operands);
  check_domain(operation, operands, stages);
  Shape shape;
  for (const TensorView& input : operands.inputs) shape = broadcast_shapes(shape, input.shape);
  return {{output_type(operands, stages.result, shape), shape}};
}

void run(const Operation& operation, const Operands& operands, const TensorView& output) {
  const size_t input_count = operands.inputs.size();
  std::array<Strides, kMaxInputs> strides;
  for (size_t i = 0; i < kMaxInputs; ++i) {
    strides[i] = broadcast_strides(i < input_count ? operands[i] : TensorView{}, output.shape);
  }
  const simd::RowWalk<kMaxInputs + 1> walk(
      output.shape, {output.strides.data(), strides[0].data(), strides[1].data(), strides[2].data()});
  ChunkRunner runner(operation, operands);
  walk.for_rows([&](const auto& offsets) {
    for (int64_t start = 0; start < walk.row_length(); start += kChunkLength) {
      const auto chunk_of = [&](const TensorView& view, size_t place) {
        const int64_t stride = walk.row_strides()[place];
        return Lane{view.dtype, element_at(view, offsets[place] + (start * stride)), stride,
                    std::min(kChunkLength, walk.row_length() - start)};
      };
      std::array<Lane, kMaxInputs> inputs;
      for (size_t i = 0; i < input_count; ++i) inputs[i] = chunk_of(operands[i], i + 1);
      runner.run({inputs.data(), input_count}, chunk_of(output, 0));
    }
  });
}

LayerType declare(std::string_view name, std::string_view summary, std::span<const std::string_view> inputs,
                  std::span<const Coefficient> coefficients) {
  LayerType type{
      .name = name, .summary = summary, .inputs = {}, .layout = NaiveLayout::kElementwise, .sees_half_types = true};
  for (const std::string_view input : inputs) type.inputs.push_back({input});
  for (const Coefficient& coefficient : coefficients) type.params.push_back({coefficient.name, coefficient.value});
  if (inputs.size() > 1) type.params.push_back({"output_type", "", ParamSpec::kMayBeAbsent});
  type.params.push_back({"in_place", 0, ParamSpec::kMayBeAbsent});
  return type;
}

}  // namespace softneuro::elementwise
