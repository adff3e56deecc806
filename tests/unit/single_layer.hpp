// Applies one layer to tensors, outside any Net.
#pragma once

#include <gmock/gmock.h>

#include <deque>
#include <limits>
#include <numeric>

#include "layers/evaluate.hpp"
#include "layers/validate.hpp"

namespace softneuro::single_layer {

using Tensors = std::vector<Tensor>;
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();
inline constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();

inline Tensor list(DType dtype, const Reals& values) {
  return Tensor::of<double>({std::ssize(values)}, values).converted(dtype);
}
inline Tensor floats(const Reals& values) { return list(DType::kFloat32, values); }
inline Tensor ints(const Ints& values) { return Tensor::of<int64_t>({std::ssize(values)}, values); }

/// 0, 1, 2, ...
inline Tensor ramp(const Shape& shape, DType dtype = DType::kFloat32) {
  Reals values(element_count(shape));
  std::iota(values.begin(), values.end(), 0);
  return list(dtype, values).reshaped(shape);
}

inline Reals reals_of(const Tensor& tensor) { return ViewedTensor(tensor).view().to_reals(); }
inline Ints ints_of(const Tensor& tensor) { return ViewedTensor(tensor).view().to_ints(); }

inline Layer make_layer(const std::string& type, const Tensors& inputs, const Params& params, size_t output_count = 1) {
  Layer layer{type, "tested", {}, Texts(output_count, "y"), params};
  for (const Tensor& input : inputs) layer.inputs.emplace_back(input.defined() ? "x" : "");
  return layer;
}

inline Tensor result_of(const std::string& type, const Tensors& inputs, const Params& params = {}) {
  return evaluate_layer(make_layer(type, inputs, params), inputs)[0];
}

inline Reals values_of(const std::string& type, const Tensors& inputs, const Params& params = {}) {
  return reals_of(result_of(type, inputs, params));
}

/// The message that the layer is refused with.
inline std::string refusal_of(const std::string& type, const Tensors& inputs, const Params& params = {}) try {
  result_of(type, inputs, params);
  return "accepted";
} catch (const Error& error) {
  return error.what();
}

/// A tensor that lies as awkwardly as can be: first axis innermost, backwards, and with gaps.
class Scattered {
 public:
  Scattered(DType dtype, const Shape& shape)
      : memory_(Tensor::zeros(dtype, {2 * element_count(shape)})), shape_(shape) {
    int64_t stride = -2;
    for (const int64_t size : shape) strides_.push_back(std::exchange(stride, stride * size));
  }
  TensorView view() const { return ViewedTensor(memory_).view().restrided(shape_, strides_, memory_.count() - 1); }

 private:
  Tensor memory_;
  Shape shape_;
  Strides strides_;
};

/// Checks that a layer whose naive routine takes any strides gives the same on Scattered tensors as on dense ones.
inline void expect_any_strides(const std::string& type_name, const Tensors& inputs, const Params& params = {}) {
  Layer layer = make_layer(type_name, inputs, params);
  const LayerType& type = complete_layer(layer);
  std::deque<Scattered> held;
  std::vector<TensorView> views;
  for (const Tensor& input : inputs) {
    views.push_back(held.emplace_back(input.dtype(), input.shape()).view());
    copy_elements(ViewedTensor(input).view(), views.back());
  }
  const Inferred inferred = infer_layer(layer, type, views);
  const TensorView output = held.emplace_back(inferred.outputs[0].dtype, inferred.outputs[0].shape).view();
  type.run({inferred.params, views, 1}, {&output, 1});
  EXPECT_EQ(output.to_reals(), values_of(type_name, inputs, params)) << type_name;
}

}  // namespace softneuro::single_layer
