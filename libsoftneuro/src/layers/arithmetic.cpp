// Element-wise arithmetic on two or three operands.
#include <cmath>

#include "layers/elementwise.hpp"
#include "layers/scalar_math.hpp"

namespace softneuro::elementwise {
namespace {

/// Has the sign of the dividend. Integers give 0 for a divisor of 0.
template <class T>
T truncated_remainder(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::fmod(a, b);
  } else {
    return b == 0 ? 0 : static_cast<T>(wrapping(a) - (wrapping(divide(a, b)) * wrapping(b)));
  }
}

/// Has the sign of the divisor.
template <class T>
T floored_remainder(T a, T b) {
  const T remainder = truncated_remainder(a, b);
  return remainder != 0 && is_negative(remainder) != is_negative(b) ? remainder + b : remainder;
}

/// For integers, a negative power rounds towards zero.
template <class T>
T power(T base, T exponent) {
  if constexpr (std::is_floating_point_v<T>) {
    return exponent == 2 ? base * base : std::pow(base, exponent);
  } else {
    if (is_negative(exponent) && magnitude(base) != 1) return 0;
    uint64_t result = 1;
    for (uint64_t bits = exponent, square = base; bits != 0; bits >>= 1, square *= square) {
      if ((bits & 1) != 0) result *= square;
    }
    return static_cast<T>(result);
  }
}

LayerType define_pow() {
  LayerType type = binary<kNumbers>("pow", "a to the power b; with `keep_type`, in a's type whatever b's is",
                                    [](auto a, auto b) { return power(a, b); });
  type.params.push_back({"keep_type", 0});
  return type;
}

const LayerRegistration kRegistration{
    binary<kAny>(
        "add", "a + alpha * b",
        [](auto a, auto b, auto alpha) { return wrapping(a) + (wrapping(alpha) * wrapping(b)); },
        Coefficient{"alpha", 1}),
    binary<kNumbers>("sub", "a - b", [](auto a, auto b) { return wrapping(a) - wrapping(b); }),
    binary<kAny>("mul", "a * b", [](auto a, auto b) { return wrapping(a) * wrapping(b); }),
    binary<kNumbers>("div", "a / b; integers round towards zero, and give 0 when divided by 0",
                     [](auto a, auto b) { return divide(a, b); }),
    binary<kNumbers>("mod", "The remainder of a / b, with the sign of b",
                     [](auto a, auto b) { return floored_remainder(a, b); }),
    binary<kNumbers>("fmod", "The remainder of a / b, with the sign of a",
                     [](auto a, auto b) { return truncated_remainder(a, b); }),
    define_pow(),
    binary<kAny>("max", "The greater of a and b; NaN if either is", [](auto a, auto b) { return maximum(a, b); }),
    binary<kAny>("min", "The lesser of a and b; NaN if either is", [](auto a, auto b) { return minimum(a, b); }),
    define<kAny>("madd", "x * scale + shift", {"x", "scale", "shift"},
                 [](auto x, auto scale, auto shift) { return (wrapping(x) * wrapping(scale)) + wrapping(shift); }),
};

}  // namespace
}  // namespace softneuro::elementwise
