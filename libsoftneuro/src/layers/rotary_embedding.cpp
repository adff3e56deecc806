// x is [batch, head, token, feature], or [batch, token, head * feature] with `num_heads`. cos and sin are
// [batch or 1, token, pair]. Pair p is features (p, p + pairs), or with `interleaved` (2p, 2p + 1).
#include <algorithm>

#include "graph/dispatch.hpp"
#include "layers/named_input.hpp"

namespace softneuro {
namespace {

enum Input : uint8_t { kX, kCos, kSin };

void resolve(const Operands& operands, Params& resolved) {
  const TensorView& x = operands[kX];
  SN_CHECK(x.rank() == 3 || x.rank() == 4, "'x' must have rank 3 or 4, but its shape is {}", format_shape(x.shape));
  const int64_t heads = x.rank() == 4 ? x.shape[1] : operands.params.integer("num_heads");
  SN_CHECK(x.rank() == 4 || (heads > 0 && x.shape[2] % heads == 0), "{} features don't split into {} heads", x.shape[2],
           heads);
  const int64_t features = x.rank() == 4 ? x.shape[3] : x.shape[2] / heads;
  int64_t rotated = operands.params.integer("rotary_embedding_dim");
  if (rotated == 0) rotated = features;
  SN_CHECK(rotated >= 0 && rotated <= features && rotated % 2 == 0,
           "it can't rotate {} of a head's {} features in pairs", rotated, features);
  resolved.set("num_heads", heads);
  resolved.set("rotary_embedding_dim", rotated);
}

TensorTypes infer(const Operands& operands) {
  const TensorView& x = operands[kX];
  NamedInput(operands, kX, "x").expect_floating();
  NamedInput(operands, kCos, "cos").expect_rank(3);
  const Shape angles{operands[kCos].shape[0] == 1 ? 1 : x.shape[0], x.shape[x.rank() - 2],
                     operands.params.integer("rotary_embedding_dim") / 2};
  NamedInput(operands, kCos, "cos").expect_dtype(x.dtype).expect_shape(angles);
  NamedInput(operands, kSin, "sin").expect_dtype(x.dtype).expect_shape(angles);
  return {{x.dtype, x.to_shape()}};
}

template <class T>
void run_as(const Operands& operands, const TensorView& y) {
  const int64_t heads = operands.params.integer("num_heads");
  const int64_t features = y.rank() == 4 ? y.shape[3] : y.shape[2] / heads;
  const int64_t tokens = operands[kCos].shape[1];
  const int64_t pairs = operands[kCos].shape[2];
  const bool interleaved = operands.params.flag("interleaved");
  const int64_t rows = y.count() / features;
  copy_elements(operands[kX], y);
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t batch = operands[kCos].shape[0] == 1 ? 0 : row / (heads * tokens);
    const int64_t token = (y.rank() == 4 ? row : row / heads) % tokens;
    const T* cos = operands[kCos].as<T>() + (((batch * tokens) + token) * pairs);
    const T* sin = operands[kSin].as<T>() + (((batch * tokens) + token) * pairs);
    T* head = y.as<T>() + (row * features);
    for (int64_t pair = 0; pair < pairs; ++pair) {
      T& first = head[interleaved ? 2 * pair : pair];
      T& second = head[interleaved ? (2 * pair) + 1 : pair + pairs];
      const T rotated_first = (cos[pair] * first) - (sin[pair] * second);
      second = (sin[pair] * first) + (cos[pair] * second);
      first = rotated_first;
    }
  }
}

void run(const Operands& operands, Outputs outputs) {
  dispatch(Floats{}, outputs[0].dtype, [&]<class T>() { run_as<T>(operands, outputs[0]); });
}

const LayerRegistration kRegistration{{
    .name = "rotary_embedding",
    .summary = "Rotates pairs of each head's first features by the token's angles",
    .inputs = {{"x"}, {"cos"}, {"sin"}},
    .params = {{"num_heads", 0}, {"rotary_embedding_dim", 0}, {"interleaved", 0}},
    .resolve = resolve,
    .infer = infer,
    .run = run,
}};

}  // namespace
}  // namespace softneuro
