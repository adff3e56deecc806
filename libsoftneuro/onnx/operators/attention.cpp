// Attention and the other operators of transformer and state-space blocks.
#include <cmath>
#include <limits>

#include "operator.hpp"

namespace softneuro::onnx {
namespace {

/// The sizes of axes [start, end). Planning evaluates it.
std::string sizes_of(Node& node, const std::string& tensor, int64_t start, int64_t end) {
  return node.add("shape", {tensor}, {{"start", start}, {"end", end}});
}

std::string join(Node& node, Texts parts, int64_t axis) {
  return node.add("concat", std::move(parts), {{"axis", axis}});
}

/// Lowers onto matmul, mul, add, softmax and matmul. Its tensors are [batch, head, token, feature].
class Attention {
 public:
  explicit Attention(Node& node)
      : node_(node),
        query_heads_(node.integer("q_num_heads", 0)),
        key_heads_(node.integer("kv_num_heads", 0)),
        packed_(node.rank(node.input(kQuery)).value_or(query_heads_ != 0 ? 3 : 4) == 3) {
    SN_CHECK(node.has_input(kPastKey) == node.has_input(kPastValue), "past_key and past_value come only together");
    SN_CHECK(!packed_ || (query_heads_ > 0 && key_heads_ > 0 && query_heads_ % key_heads_ == 0),
             "inputs of rank 3 need q_num_heads to be a positive multiple of kv_num_heads");
  }

  void lower() {
    const std::string query = heads_of(kQuery, query_heads_);
    const std::string key = after_past(kPastKey, heads_of(kKey, key_heads_));
    const std::string value = after_past(kPastValue, heads_of(kValue, key_heads_));
    const bool grouped = may_be_grouped(query, key);

    Texts stages{scaled_scores(query, key, grouped)};  // numbered as qk_matmul_output_mode
    stages.push_back(capped(stages.back()));
    stages.push_back(masked(stages.back()));
    stages.push_back(softmax(stages.back()));
    std::string y =
        without_blind_rows(as_type_of(multiply_heads(as_type_of(stages.back(), value), value, grouped), query));
    if (packed_) y = node_.add("reshape", {swap_heads_and_tokens(y), node_.add_ints({0, 0, -1})});

    const int64_t mode = node_.integer("qk_matmul_output_mode", 0);
    SN_CHECK(mode >= 0 && mode < std::ssize(stages), "qk_matmul_output_mode {} is outside 0..3", mode);
    node_.set_output(0, y);
    node_.set_output(1, key);
    node_.set_output(2, value);
    node_.set_output(3, mode == 3 ? without_blind_rows(stages[mode]) : stages[mode]);
  }

 private:
  enum Input : uint8_t { kQuery, kKey, kValue, kMask, kPastKey, kPastValue, kKeyCounts };

  std::string permuted(const std::string& x, Ints axes) {
    return node_.add("permute", {x}, {{"axes", std::move(axes)}});
  }
  std::string swap_heads_and_tokens(const std::string& x) { return permuted(x, {0, 2, 1, 3}); }

  std::string as_type_of(const std::string& x, const std::string& like) {
    return node_.dtype(x) && node_.dtype(x) == node_.dtype(like) ? x : node_.add("cast_like", {x, like});
  }

  std::string scalar(double value) {
    const DType dtype = node_.dtype(node_.input(kQuery)) == DType::kFloat32 ? DType::kFloat32 : DType::kFloat64;
    return node_.add_constant(Tensor::scalar(value).converted(dtype));
  }

  std::string heads_of(Input input, int64_t heads) {
    std::string x = node_.input(input);
    const int rank = packed_ ? 3 : 4;
    SN_CHECK(node_.rank(x).value_or(rank) == rank, "Q, K and V must all have rank 3 or all rank 4");
    if (!packed_) return x;
    if (!node_.rank(x)) x = permuted(x, {0, 1, 2});  // checks the rank, which reshape wouldn't
    return swap_heads_and_tokens(node_.add("reshape", {x, node_.add_ints({0, 0, heads, -1})}));
  }

  std::string after_past(Input past, const std::string& x) {
    return node_.has_input(past) ? join(node_, {node_.input(past), x}, 2) : x;
  }

  bool may_be_grouped(const std::string& query, const std::string& key) const {
    if (packed_) return query_heads_ != key_heads_;
    return !node_.shape(query) || !node_.shape(key) || node_.shape(query)->at(1) != node_.shape(key)->at(1);
  }

  /// Each of b's heads serves a group of a's. The group becomes an axis along which b broadcasts, so b isn't copied.
  std::string multiply_heads(const std::string& a, const std::string& b, bool grouped) {
    if (!grouped) return node_.add("matmul", {a, b});
    const auto reshaped = [&](const std::string& x, Texts sizes) {
      return node_.add("reshape", {x, join(node_, std::move(sizes), 0)}, {{"allow_zero", 1}});
    };
    const std::string heads = sizes_of(node_, b, 1, 2);
    const std::string group = node_.add("div", {sizes_of(node_, a, 1, 2), heads});
    const std::string groups = reshaped(a, {sizes_of(node_, a, 0, 1), heads, group, sizes_of(node_, a, 2, 4)});
    const std::string product = node_.add("matmul", {groups, node_.add("unsqueeze", {b, node_.add_ints({2})})});
    return reshaped(product, {sizes_of(node_, a, 0, 3), sizes_of(node_, b, 3, 4)});
  }

  std::string scale_for(const std::string& query) {
    if (node_.has("scale")) return scalar(node_.real("scale"));
    if (const auto shape = node_.shape(query)) return scalar(1 / std::sqrt(shape->back()));
    const std::string features =
        node_.add("cast", {node_.add("squeeze", {sizes_of(node_, query, 3, 4)})}, {{"to", "float64"}});
    return as_type_of(node_.add("pow", {features, scalar(-0.5)}), scalar(0));
  }

  std::string scaled_scores(const std::string& query, const std::string& key, bool grouped) {
    const std::string transposed = permuted(key, {0, 1, 3, 2});
    const std::string scale = scale_for(query);
    // Unscaled scores can overflow float16.
    if (node_.dtype(query) == DType::kFloat16) {
      return multiply_heads(node_.add("mul", {query, scale}), transposed, grouped);
    }
    return node_.add("mul", {multiply_heads(query, transposed, grouped), scale});
  }

  std::string capped(const std::string& scores) {
    const double cap = node_.real("softcap", 0);
    if (cap <= 0) return scores;
    return node_.add("mul", {node_.add("tanh", {node_.add("div", {scores, scalar(cap)})}), scalar(cap)});
  }

  std::string masked(const std::string& scores) {
    const int64_t is_causal = node_.integer("is_causal", 0);
    const bool may_hide_all = node_.has_input(kMask) || node_.has_input(kKeyCounts);
    if (is_causal == 0 && !may_hide_all) return scores;
    const Texts inputs{scores, node_.optional_input(kMask), node_.optional_input(kPastKey),
                       node_.optional_input(kKeyCounts)};
    const Params params{{"is_causal", is_causal}, {"pad_mask", node_.opset() >= 24 ? 1 : 0}};
    const Texts mask = node_.add_multiple("attention_mask", inputs, params, 2);
    if (may_hide_all) sees_keys_ = mask[1];
    return node_.add("add", {scores, mask[0]});
  }

  /// A query that sees no key gives zeros, as in ONNX Runtime. Softmax's NaN would spread from padding to every token.
  std::string without_blind_rows(const std::string& x) {
    return sees_keys_.empty() ? x : node_.add("where", {sees_keys_, x, as_type_of(scalar(0), x)});
  }

  std::string softmax(const std::string& scores) {
    std::string x = scores;
    if (node_.has("softmax_precision")) {
      const DType precision = dtype_from_onnx(node_.integer("softmax_precision"));
      if (node_.dtype(x) != precision) x = node_.add("cast", {x}, {{"to", std::string(name_of(precision))}});
    }
    return as_type_of(node_.add("softmax", {x}, {{"axis", -1}}), scores);
  }

  Node& node_;
  int64_t query_heads_;
  int64_t key_heads_;
  bool packed_;  ///< Q, K, V and Y are [batch, token, head * feature]
  std::string sees_keys_;
};

void import_rotary_embedding(Node& node) {
  const auto for_tokens = [&](size_t table) {
    return node.has_input(3) ? node.add("gather", {node.input(table), node.input(3)}, {{"axis", 0}})
                             : node.input(table);
  };
  node.finish("rotary_embedding", {node.input(0), for_tokens(1), for_tokens(2)},
              node.params({"num_heads", "rotary_embedding_dim", "interleaved"}));
}

void import_linear_attention(Node& node) {
  constexpr std::string_view kRules[2][2] = {{"linear", "delta"}, {"gated", "gated_delta"}};
  const std::string_view implied = kRules[node.has_input(4) ? 1 : 0][node.has_input(5) ? 1 : 0];
  const std::string rule = node.text("update_rule", "gated_delta");
  SN_CHECK(rule == implied, "update_rule is '{}', but the inputs are those of '{}'", rule, implied);
  node.ignore("chunk_size");
  node.finish("linear_attention", node.inputs(), node.params({"q_num_heads", "kv_num_heads", "scale"}));
}

/// A depthwise convolution over a picture of one row: the past state, or zeros, and then the input.
void import_causal_conv(Node& node) {
  const std::string activation = node.text("activation", "none");
  SN_CHECK(activation == "none" || activation == "silu" || activation == "swish", "there is no activation '{}'",
           activation);
  const std::string& x = node.input(0);
  const std::string& weight = node.input(1);
  std::string padded;
  if (node.has_input(3)) {
    padded = join(node, {node.input(3), x}, 2);
  } else {
    const std::string reach = node.add("sub", {sizes_of(node, weight, 2, 3), node.add_ints({1})});
    padded = node.add("pad", {x, join(node, {node.add_ints({0, 0}), reach, node.add_ints({0, 0, 0})}, 0)});
  }
  const std::string axis = node.add_ints({2});
  const std::string row = node.add("depthwise_conv2", {node.add("unsqueeze", {padded, axis}),
                                                       node.add("unsqueeze", {weight, axis}), node.optional_input(2)});
  const std::string activated = activation == "none" ? row : node.add("silu", {row});
  node.set_output(0, node.add("reshape", {activated, node.add("shape", {x})}, {{"allow_zero", 1}}));
  const std::string end = node.add_ints({std::numeric_limits<int64_t>::max()});
  node.set_output(1, node.add("slice", {padded, sizes_of(node, x, 2, 3), end, axis}));
}

const OperatorRegistration kRegistration{
    {"Attention", [](Node& node) { Attention(node).lower(); }},
    {"RotaryEmbedding", import_rotary_embedding},
    {"LinearAttention", import_linear_attention},
    {"CausalConvWithState", import_causal_conv},
};

}  // namespace
}  // namespace softneuro::onnx
