// The one part of attention that matmul, softmax and the element-wise layers don't cover.
#include <algorithm>
#include <limits>

#include "graph/dispatch.hpp"
#include "layers/named_input.hpp"

namespace softneuro {
namespace {

enum Input : uint8_t { kScores, kMask, kPastKey, kKeyCounts };
/// The scores' axes.
enum Axis : uint8_t { kBatch, kHead, kQuery, kKey, kRank };

/// With leading ones up to the scores' rank.
Shape mask_shape(const Operands& operands) {
  Shape shape = operands.has(kMask) ? operands[kMask].to_shape() : Shape{};
  SN_CHECK(shape.size() <= kRank, "the mask has shape {}, but at most 4 axes are possible", format_shape(shape));
  shape.insert(shape.begin(), kRank - shape.size(), 1);
  return shape;
}

/// Whether a mask may be too short for the keys, and hides the rest. If not, it broadcasts along them.
bool pads_mask(const Operands& operands) { return operands.params.flag("pad_mask") && operands[kMask].rank() > 0; }

/// The result keeps size 1 on every axis that it doesn't vary along.
TensorTypes infer(const Operands& operands) {
  NamedInput(operands, kScores, "scores").expect_floating().expect_rank(kRank);
  const Dims scores = operands[kScores].shape;
  NamedInput(operands, kPastKey, "past_key").expect_rank(kRank);
  NamedInput(operands, kKeyCounts, "key_counts").expect_integral().expect_shape({scores[kBatch]});
  Shape shape = mask_shape(operands);
  for (int axis = 0; operands.has(kMask) && axis < kRank; ++axis) {
    const bool is_padded = axis == kKey && pads_mask(operands);
    const bool fits = shape[axis] == scores[axis] || (is_padded ? shape[axis] < scores[axis] : shape[axis] == 1);
    SN_CHECK(fits, "a mask of shape {} doesn't fit scores of shape {}", format_shape(operands[kMask].shape),
             format_shape(scores));
  }
  if (operands.has(kKeyCounts)) shape[kBatch] = scores[kBatch];
  if (operands.params.flag("is_causal")) shape[kQuery] = scores[kQuery];
  shape[kKey] = scores[kKey];
  return {{operands[kScores].dtype, shape}, {DType::kBool, {shape[kBatch], shape[kHead], shape[kQuery], 1}}};
}

template <class T>
constexpr T kHidden = -std::numeric_limits<T>::infinity();

/// Writes the mask's terms to the start of each row, and returns how many keys they cover.
template <class T>
int64_t spread_mask(const Operands& operands, const TensorView& bias) {
  const std::span terms(bias.as<T>(), bias.count());
  std::ranges::fill(terms, T{0});
  if (!operands.has(kMask)) return bias.shape[kKey];
  const Shape source = mask_shape(operands);
  Strides strides = row_major_strides(source);
  for (int axis = 0; axis < kRank; ++axis) strides[axis] = source[axis] == 1 ? 0 : strides[axis];
  Shape covered = bias.to_shape();
  if (pads_mask(operands)) covered[kKey] = source[kKey];
  copy_elements(operands[kMask].restrided(covered, strides), bias.restrided(covered, bias.strides));
  if (operands[kMask].dtype == DType::kBool) {
    for (T& term : terms) term = term != 0 ? 0 : kHidden<T>;
  }
  return covered[kKey];
}

template <class T>
void run_as(const Operands& operands, const TensorView& bias, bool* sees_keys) {
  const int64_t covered = spread_mask<T>(operands, bias);
  const Ints key_counts = operands.has(kKeyCounts) ? operands[kKeyCounts].to_ints() : Ints(bias.shape[kBatch], covered);
  const int64_t past = operands.has(kPastKey) ? operands[kPastKey].shape[2] : 0;
  const bool is_causal = operands.params.flag("is_causal");
  const int64_t keys = bias.shape[kKey];
  T* row = bias.as<T>();
  for (const int64_t key_count : key_counts) {
    SN_CHECK(key_count >= 0 && key_count <= keys, "key count {} is outside 0..{}", key_count, keys);
    for (int64_t i = 0; i < bias.shape[kHead] * bias.shape[kQuery]; ++i, row += keys) {
      const int64_t query = i % bias.shape[kQuery];
      std::fill(row + std::min({covered, key_count, is_causal ? past + query + 1 : keys}), row + keys, kHidden<T>);
      *sees_keys++ = std::count(row, row + keys, kHidden<T>) < keys;
    }
  }
}

void run(const Operands& operands, Outputs outputs) {
  dispatch(Floats{}, outputs[0].dtype, [&]<class T>() { run_as<T>(operands, outputs[0], outputs[1].as<bool>()); });
}

const LayerRegistration kRegistration{{
    .name = "attention_mask",
    .summary = "The term to add to [batch, head, query, key] scores: the mask's, or -inf for a key that is false, past "
               "the count, past the mask's end (`pad_mask`) or after the query (`is_causal`)",
    .inputs =
        {{"scores", kShapeOnly}, {"mask", kOptional}, {"past_key", kOptional | kShapeOnly}, {"key_counts", kOptional}},
    .outputs = {{"bias"}, {"sees_keys"}},
    .params = {{"is_causal", 0}, {"pad_mask", 0}},
    .infer = infer,
    .run = run,
}};

}  // namespace
}  // namespace softneuro
