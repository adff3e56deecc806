#pragma once

#include <functional>
#include <vector>

#include "passes/shaped_graph.hpp"
#include "softneuro/plugin.h"

namespace softneuro {

inline sn_dtype to_abi(DType dtype) { return static_cast<sn_dtype>(dtype); }
inline DType from_abi(sn_dtype dtype) { return static_cast<DType>(dtype); }
sn_tensor to_abi(const TensorView& view);
TensorView from_abi(const sn_tensor& tensor);

/// What a routine is asked to do, in the plugin ABI's form. It borrows from the graph.
class Problem {
 public:
  using StridesOf = std::function<Strides(int value)>;

  /// `strides_of` tells how an input that is no constant lies now.
  Problem(const ShapedGraph& graph, const Unit& unit, const StridesOf& strides_of, int threads);
  /// An adapt.
  Problem(const TensorView& from, const TensorView& to, int threads);
  Problem(const Problem&) = delete;
  Problem& operator=(const Problem&) = delete;

  const sn_problem& abi() const { return abi_; }
  std::string_view kind() const { return kind_; }
  /// Null for an adapt.
  const Node* first_node() const { return first_node_; }
  /// The graph's values for the inputs, and for the outputs.
  std::span<const int> inputs() const { return std::span(values_).first(abi_.input_count); }
  std::span<const int> outputs() const { return std::span(values_).subspan(abi_.input_count, abi_.output_count); }

  bool has_epilogue() const { return abi_.layer_count > 1 && kind_ == abi_.layers[0].type; }
  bool has_floats() const;
  /// Lists that only the shape rule reads don't count.
  bool has_empty_tensor() const { return has_empty_tensor_; }

 private:
  void add_tensor(const ShapedGraph& graph, int value, Strides strides);
  void add_params(const Params& params);

  std::string_view kind_;
  const Node* first_node_ = nullptr;
  std::vector<int> values_;
  sn_problem abi_{};
  bool has_empty_tensor_ = false;

  // What abi_ points into.
  std::vector<sn_tensor> tensors_;
  std::vector<sn_layer> layers_;
  std::vector<Strides> strides_;
  std::vector<std::vector<int32_t>> indices_;
  std::vector<std::vector<sn_param>> params_;
  std::vector<std::vector<const char*>> texts_;
};

}  // namespace softneuro
