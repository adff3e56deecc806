// A small Net with seeded inputs and weights, for tests of whole sessions.
#pragma once

#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "softneuro/error.hpp"
#include "softneuro/session.hpp"

namespace softneuro::sketch {

using Name = std::string;
using Tensors = std::vector<Tensor>;

class Sketch {
 public:
  explicit Sketch(uint32_t seed = 0) {
    std::seed_seq mixed{seed};
    random_.seed(mixed);
  }

  /// Inclusive. The standard's distributions are avoided, as they differ among libraries.
  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(random_() % (high - low + 1)); }
  bool one_in(int64_t count) { return between(1, count) == 1; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

  /// Of the type `real_type`.
  Tensor uniform(const Shape& shape, double low = -1, double high = 1) {
    const Tensor tensor(DType::kFloat32, shape);
    const double step = (high - low) / std::minstd_rand::max();
    float* values = tensor.values<float>().data();
    for (int64_t i = tensor.count(); i-- > 0;) {
      values[i] = static_cast<float>(low + (step * static_cast<double>(random_())));
    }
    return tensor.converted(real_type);
  }

  /// The port takes any sizes.
  Name input(const Tensor& tensor) {
    inputs.push_back(tensor);
    return net.add_source({"x" + std::to_string(inputs.size()), tensor.dtype(), Shape(tensor.shape().size(), -1)});
  }
  Name input(const Shape& shape) { return input(uniform(shape)); }
  Name weight(const Tensor& tensor) { return net.add_weight("w" + std::to_string(net.weights.size()), tensor); }
  Name weight(const Shape& shape) { return weight(uniform(shape)); }
  Name ints(const Ints& values) { return weight(Tensor::of<int64_t>({std::ssize(values)}, values)); }

  Name add(const std::string& type, const Texts& layer_inputs, const Params& params = {}) {
    return net.add(type, layer_inputs, params);
  }
  Name dense(const Name& x, int64_t depth, int64_t columns) {
    return add("dense", {x, weight(Shape{columns, depth}), weight(Shape{columns})});
  }
  Name permute(const Name& x, const Ints& axes) { return add("permute", {x}, {{"axes", axes}}); }
  Name slice(const Name& x, int64_t axis, int64_t start, int64_t end, int64_t step = 1) {
    return add("slice", {x, ints({start}), ints({end}), ints({axis}), ints({step})});
  }
  Name concat(const Texts& parts, int64_t axis) { return add("concat", parts, {{"axis", axis}}); }
  void output(const Name& tensor) { net.add_sink(tensor); }

  Session session(const SessionOptions& options = {}) const { return Session(Dnn{{net}}, options); }
  Tensors reference() const { return session({.routines = {"cpu/naive"}, .threads = 1}).run(inputs); }

  Net net{"main"};
  Tensors inputs;
  DType real_type = DType::kFloat32;

 private:
  std::minstd_rand random_;
};

/// Each element is within `tolerance` of the expected one, in units of that one's size plus `floor`.
/// NaN and the infinities must match.
inline testing::AssertionResult is_close(const Tensors& actual, const Tensors& expected, double tolerance = 1e-5,
                                         double floor = 1) {
  if (actual.size() != expected.size()) {
    return testing::AssertionFailure() << "there are " << actual.size() << " outputs";
  }
  for (size_t index = 0; index < actual.size(); ++index) {
    if (actual[index].shape() != expected[index].shape() || actual[index].dtype() != expected[index].dtype()) {
      return testing::AssertionFailure() << "output " << index << " has another shape or type";
    }
    const Tensor held[] = {actual[index].converted(DType::kFloat64), expected[index].converted(DType::kFloat64)};
    const double* got = held[0].values<double>().data();
    const double* want = held[1].values<double>().data();
    const int64_t count = held[0].count();
    for (int64_t i = 0; i < count; ++i) {
      if (got[i] == want[i] || (std::isnan(got[i]) && std::isnan(want[i]))) continue;
      if (std::isfinite(want[i]) && std::abs(got[i] - want[i]) <= tolerance * (std::abs(want[i]) + floor)) continue;
      return testing::AssertionFailure() << "element " << i << " of output " << index << " ("
                                         << format_shape(held[0].shape()) << ") is " << got[i] << ", not " << want[i];
    }
  }
  return testing::AssertionSuccess();
}

/// "TYPE: ROUTINE" for each step that runs something.
inline Texts working_steps(const Session& session, const Tensors& inputs) {
  Texts steps;
  for (const StepReport& step : session.explain(inputs)) {
    if (step.routine != "view") steps.push_back(step.type + ": " + step.routine);
  }
  return steps;
}

/// Matches a function that throws `Exception` with this in its message.
template <class Exception = Error>
auto fails_with(const std::string& text) {
  return testing::ThrowsMessage<Exception>(testing::HasSubstr(text));
}

}  // namespace softneuro::sketch
