// Each key-value head keeps a [key feature, value feature] matrix S. For each token:
//
//   S *= exp(decay)            with `decay`, which has a value for each head or for each of its key features
//   v = beta * (v - S' k)      with `beta`, which has a value for each head or one for all
//   S += k v'
//   y = scale * S' q           for each query head of the group
//
// Tokens' tensors are [batch, token, head * feature]. The state is [batch, head, key feature, value feature].
#include <algorithm>
#include <cmath>

#include "graph/dispatch.hpp"
#include "layers/named_input.hpp"

namespace softneuro {
namespace {

enum Input : uint8_t { kQuery, kKey, kValue, kPastState, kDecay, kBeta };

TensorTypes infer(const Operands& operands) {
  const int64_t query_heads = operands.params.integer("q_num_heads");
  const int64_t heads = operands.params.integer("kv_num_heads");
  SN_CHECK(heads > 0 && query_heads > 0 && query_heads % heads == 0,
           "{} query heads are no multiple of {} key-value heads", query_heads, heads);
  NamedInput(operands, kQuery, "query").expect_floating().expect_rank(3);
  NamedInput(operands, kValue, "value").expect_rank(3);
  const TensorView& query = operands[kQuery];
  const auto features = [&](Input input, int64_t head_count) {
    const int64_t width = operands[input].shape[2];
    SN_CHECK(width > 0 && width % head_count == 0, "{} features don't split into {} heads", width, head_count);
    return width / head_count;
  };
  const int64_t key_features = features(kQuery, query_heads);
  const int64_t value_features = features(kValue, heads);
  const auto expect_width = [&](Input input, std::string_view name, int64_t width, int64_t other_width) {
    const bool is_other = operands.has(input) && operands[input].rank() == 3 && operands[input].shape[2] == other_width;
    const Shape shape{query.shape[0], query.shape[1], is_other ? other_width : width};
    NamedInput(operands, input, name).expect_dtype(query.dtype).expect_shape(shape);
  };
  expect_width(kKey, "key", heads * key_features, -1);
  expect_width(kValue, "value", heads * value_features, -1);
  expect_width(kDecay, "decay", heads * key_features, heads);
  expect_width(kBeta, "beta", heads, 1);
  const Shape state{query.shape[0], heads, key_features, value_features};
  NamedInput(operands, kPastState, "past_state").expect_floating().expect_shape(state);
  return {{query.dtype, {query.shape[0], query.shape[1], element_count(Shape{query_heads, value_features})}},
          {operands[operands.has(kPastState) ? kPastState : kQuery].dtype, state}};
}

template <class T>
struct Memory {
  T* matrix;
  int64_t key_features;
  int64_t value_features;

  std::span<T> row(int64_t i) const { return {matrix + (i * value_features), static_cast<size_t>(value_features)}; }

  void fade(const T* decay, int64_t stride) const {
    for (int64_t i = 0; i < key_features; ++i) {
      const T factor = std::exp(decay[i * stride]);
      for (T& element : row(i)) element *= factor;
    }
  }
  /// sum += factor * S' key
  void recall(const T* key, T factor, T* sum) const {
    for (int64_t i = 0; i < key_features; ++i) {
      for (int64_t j = 0; j < value_features; ++j) sum[j] += factor * key[i] * row(i)[j];
    }
  }
  /// S += factor * key value'
  void write(const T* key, T factor, const T* value) const {
    for (int64_t i = 0; i < key_features; ++i) {
      for (int64_t j = 0; j < value_features; ++j) row(i)[j] += factor * key[i] * value[j];
    }
  }
};

template <class T>
void run_as(const Operands& operands, const TensorView& y, const TensorView& state) {
  const int64_t heads = state.shape[1];
  const int64_t key_features = state.shape[2];
  const int64_t value_features = state.shape[3];
  const int64_t tokens = y.shape[1];
  const int64_t group = operands.params.integer("q_num_heads") / heads;
  const double given_scale = operands.params.real("scale");
  const auto scale = static_cast<T>(given_scale != 0 ? given_scale : 1 / std::sqrt(key_features));
  std::fill_n(y.as<T>(), y.count(), T{0});
  std::vector<T> value(value_features);
  for (int64_t token = 0; token < y.shape[0] * tokens; ++token) {
    for (int64_t head = 0; head < heads; ++head) {
      // This head's share of the token's elements; if there is just one, all heads share it.
      const auto share = [&](const TensorView& tensor) {
        return tensor.as<T>() + (token * tensor.shape[2]) + (head * (tensor.shape[2] / heads));
      };
      const int64_t matrix = ((token / tokens) * heads) + head;
      const Memory<T> memory{state.as<T>() + (matrix * key_features * value_features), key_features, value_features};
      if (operands.has(kDecay)) memory.fade(share(operands[kDecay]), operands[kDecay].shape[2] == heads ? 0 : 1);
      std::copy_n(share(operands[kValue]), value_features, value.begin());
      if (operands.has(kBeta)) memory.recall(share(operands[kKey]), -1, value.data());
      memory.write(share(operands[kKey]), operands.has(kBeta) ? *share(operands[kBeta]) : 1, value.data());
      for (int64_t i = 0; i < group; ++i) {
        memory.recall(share(operands[kQuery]) + (i * key_features), scale, share(y) + (i * value_features));
      }
    }
  }
}

void run(const Operands& operands, Outputs outputs) {
  const DType dtype = outputs[0].dtype;
  const ViewedTensor state(operands.has(kPastState) ? operands[kPastState].to_tensor(dtype)
                                                    : Tensor::zeros(dtype, outputs[1].to_shape()));
  dispatch(Floats{}, dtype, [&]<class T>() { run_as<T>(operands, outputs[0], state.view()); });
  copy_elements(state.view(), outputs[1]);
}

const LayerRegistration kRegistration{{
    .name = "linear_attention",
    .summary = "Attention through a recurrent matrix for each head, gated by `decay`, with the delta rule by `beta`",
    .inputs = {{"query"}, {"key"}, {"value"}, {"past_state", kOptional}, {"decay", kOptional}, {"beta", kOptional}},
    .outputs = {{"y"}, {"present_state"}},
    .params = {{"q_num_heads", 0, ParamSpec::kRequired}, {"kv_num_heads", 0, ParamSpec::kRequired}, {"scale", 0.0}},
    .infer = infer,
    .run = run,
}};

}  // namespace
}  // namespace softneuro
