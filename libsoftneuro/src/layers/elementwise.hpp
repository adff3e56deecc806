// Makes an element-wise layer type out of a generic lambda, such as [](auto a, auto b) { return a * b; }.
//
// The lambda is compiled for float, double, int64_t and uint64_t at most. The other types are converted to one of
// those a chunk at a time, and back, which rounds a float once and wraps an integer.
#pragma once

#include <array>
#include <type_traits>
#include <utility>

#include "layers/layer_type.hpp"

namespace softneuro::elementwise {

/// The types that an operation takes, once its operands are promoted, and the type that it gives.
enum Domain : uint8_t {
  kAny,        ///< gives the operands' type
  kNumbers,    ///< all but bool
  kBits,       ///< integers and bool
  kReal,       ///< a function of real numbers: integers and bool give float32
  kTruncated,  ///< as kReal, but integers go through double and keep their type
  kPredicate,  ///< takes any type and gives bool
  kSelection,  ///< input 0 is bool, and the others decide the type
};

inline constexpr size_t kMaxInputs = 3;
inline constexpr size_t kMaxCoefficients = 2;

/// A real parameter of the layer. The lambda gets these after the elements, in the same type.
struct Coefficient {
  std::string_view name;
  double value = 0;  ///< the default
};

/// Dense arrays of the compute type. The output may be one of the inputs.
struct Chunk {
  std::array<const void*, kMaxInputs> inputs{};
  const void* coefficients = nullptr;
  void* output = nullptr;
  int64_t count = 0;
};
using Kernel = void (*)(const Chunk&);

struct Operation {
  Domain domain = kAny;
  std::array<Kernel, 4> kernels{};  ///< for float, double, int64_t and uint64_t; null outside the domain
  std::array<Coefficient, kMaxCoefficients> coefficients{};
};

TensorTypes infer(const Operation& operation, const Operands& operands);
void run(const Operation& operation, const Operands& operands, const TensorView& output);

/// Everything of a LayerType but its functions. All take `in_place`, and those with several inputs `output_type`.
LayerType declare(std::string_view name, std::string_view summary, std::span<const std::string_view> inputs,
                  std::span<const Coefficient> coefficients);

template <class Function, class T, size_t... kInputs, size_t... kCoefficients>
Kernel make_kernel(std::index_sequence<kInputs...> /*inputs*/, std::index_sequence<kCoefficients...> /*coefficients*/) {
  return [](const Chunk& chunk) {
    const std::array<const T*, sizeof...(kInputs)> inputs{static_cast<const T*>(chunk.inputs[kInputs])...};
    [[maybe_unused]] const std::array<T, kMaxCoefficients> coefficients{
        static_cast<const T*>(chunk.coefficients)[kCoefficients]...};
    auto* output = static_cast<T*>(chunk.output);
    for (int64_t i = 0, count = chunk.count; i < count; ++i) {
      output[i] = static_cast<T>(Function{}(inputs[kInputs][i]..., coefficients[kCoefficients]...));
    }
  };
}

template <Domain kDomain, size_t kInputs, size_t kCoefficients, class Function>
Operation make_operation(Function /*function*/) {
  const auto kernel = []<class T>(T) {
    return make_kernel<Function, T>(std::make_index_sequence<kInputs>(), std::make_index_sequence<kCoefficients>());
  };
  Operation operation{.domain = kDomain};
  if constexpr (kDomain != kBits) operation.kernels = {kernel(float{}), kernel(double{})};
  if constexpr (kDomain != kReal && kDomain != kTruncated) {
    operation.kernels[2] = kernel(int64_t{});
    operation.kernels[3] = kernel(uint64_t{});
  }
  return operation;
}

/// The lambda takes an element of each input, then the coefficients. Each call needs a lambda of its own.
template <Domain kDomain, size_t kInputs, class Function, class... Coefficients>
LayerType define(std::string_view name, std::string_view summary, const std::string_view (&inputs)[kInputs],
                 Function function, Coefficients... coefficients) {
  static Operation operation;  // a LayerType's functions take no context
  operation = make_operation<kDomain, kInputs, sizeof...(Coefficients)>(function);
  operation.coefficients = {coefficients...};
  LayerType type = declare(name, summary, inputs, std::span(operation.coefficients).first(sizeof...(Coefficients)));
  type.infer = [](const Operands& operands) { return infer(operation, operands); };
  type.run = [](const Operands& operands, Outputs outputs) { run(operation, operands, outputs[0]); };
  return type;
}

template <Domain kDomain, class Function, class... Coefficients>
LayerType unary(std::string_view name, std::string_view summary, Function function, Coefficients... coefficients) {
  return define<kDomain>(name, summary, {"x"}, function, coefficients...);
}

template <Domain kDomain, class Function, class... Coefficients>
LayerType binary(std::string_view name, std::string_view summary, Function function, Coefficients... coefficients) {
  return define<kDomain>(name, summary, {"a", "b"}, function, coefficients...);
}

}  // namespace softneuro::elementwise
