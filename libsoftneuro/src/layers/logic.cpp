// Comparisons, operations on truth values and bits, and selection.
#include <cmath>
#include <functional>

#include "layers/elementwise.hpp"
#include "layers/scalar_math.hpp"

namespace softneuro::elementwise {
namespace {

/// Makes the parameter `scalar` stand in for input b, as a tensor of rank 0 and of a's type.
class ComparedPair {
 public:
  explicit ComparedPair(const Operands& operands) : params_(operands.params), inputs_{operands[0]} {
    SN_CHECK(operands.has(1) != (params_.find("scalar") != nullptr), "it needs either input 'b' or parameter 'scalar'");
    if (operands.has(1)) {
      inputs_[1] = operands[1];
      return;
    }
    const double scalar = params_.real("scalar");
    inputs_[1] = {.dtype = operands[0].dtype, .data = scalar_, .present = true};
    convert_row(DType::kFloat64, reinterpret_cast<const std::byte*>(&scalar), 1, inputs_[1].dtype, scalar_, 1, 1);
  }

  Operands operands() const { return {params_, inputs_, 1}; }

 private:
  const Params& params_;
  std::array<TensorView, 2> inputs_;
  alignas(double) std::byte scalar_[sizeof(double)]{};
};

template <class Compare>
LayerType comparison(std::string_view name, std::string_view summary) {
  static const LayerType kOfTensors = binary<kPredicate>(name, summary, Compare{});
  LayerType type = kOfTensors;
  type.inputs[1].flags = kOptional;
  type.params.push_back({"scalar", 0.0, ParamSpec::kMayBeAbsent});
  type.infer = [](const Operands& operands) { return kOfTensors.infer(ComparedPair(operands).operands()); };
  type.run = [](const Operands& operands, Outputs outputs) {
    kOfTensors.run(ComparedPair(operands).operands(), outputs);
  };
  return type;
}

/// A negative distance, like one of 64 or more, shifts every bit out.
template <class T>
T shift_left(T value, T distance) {
  return wrapping(distance) < 64 ? static_cast<T>(wrapping(value) << distance) : 0;
}

template <class T>
T shift_right(T value, T distance) {
  return wrapping(distance) < 64 ? value >> distance : value >> 63 >> 1;
}

template <class T>
bool is_infinite(T x, T negative, T positive) {
  return std::isinf(x) && (is_negative(x) ? negative : positive) != 0;
}

/// On bool, flipping all the bits of the compute type would always give true.
LayerType define_bitwise_not() {
  static const LayerType kOfIntegers = unary<kBits>("bitwise_not", "Flips every bit", [](auto x) { return ~x; });
  LayerType type = kOfIntegers;
  type.run = [](const Operands& operands, Outputs outputs) {
    (operands[0].dtype == DType::kBool ? *find_layer_type("not") : kOfIntegers).run(operands, outputs);
  };
  return type;
}

const LayerRegistration kRegistration{
    comparison<std::equal_to<>>("equal", "a == b, or a == `scalar` cast to a's type"),
    comparison<std::greater<>>("greater", "a > b, or a > `scalar` cast to a's type"),
    comparison<std::greater_equal<>>("greater_equal", "a >= b, or a >= `scalar` cast to a's type"),
    comparison<std::less<>>("less", "a < b, or a < `scalar` cast to a's type"),
    comparison<std::less_equal<>>("less_equal", "a <= b, or a <= `scalar` cast to a's type"),
    unary<kPredicate>("is_nan", "Whether x is NaN", [](auto x) { return std::isnan(x); }),
    unary<kPredicate>(
        "is_inf", "Whether x is an infinity of a sign that is to be detected",
        [](auto x, auto negative, auto positive) { return is_infinite(x, negative, positive); },
        Coefficient{"detect_negative", 1}, Coefficient{"detect_positive", 1}),
    unary<kPredicate>("not", "Whether x is zero", [](auto x) { return x == 0; }),
    binary<kPredicate>("and", "Whether neither a nor b is zero", [](auto a, auto b) { return a != 0 && b != 0; }),
    binary<kPredicate>("or", "Whether a or b is not zero", [](auto a, auto b) { return a != 0 || b != 0; }),
    binary<kPredicate>("xor", "Whether just one of a and b is zero",
                       [](auto a, auto b) { return (a == 0) != (b == 0); }),
    define_bitwise_not(),
    binary<kBits>("bitwise_and", "The bits set in both a and b", [](auto a, auto b) { return a & b; }),
    binary<kBits>("bitwise_or", "The bits set in a or b", [](auto a, auto b) { return a | b; }),
    binary<kBits>("bitwise_xor", "The bits in which a and b differ", [](auto a, auto b) { return a ^ b; }),
    binary<kBits>("shift_left", "a << b", [](auto a, auto b) { return shift_left(a, b); }),
    binary<kBits>("shift_right", "a >> b, keeping the sign", [](auto a, auto b) { return shift_right(a, b); }),
    define<kSelection>("where", "a where the condition holds, and b elsewhere", {"condition", "a", "b"},
                       [](auto condition, auto a, auto b) { return condition != 0 ? a : b; }),
};

}  // namespace
}  // namespace softneuro::elementwise
