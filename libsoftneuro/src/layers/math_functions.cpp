// The element-wise functions of <cmath> and their like.
#include <cmath>

#include "layers/elementwise.hpp"
#include "layers/scalar_math.hpp"

namespace softneuro::elementwise {
namespace {

/// Integers are whole already, and the large ones wouldn't survive a trip through double.
template <class T, class Round>
T whole(T x, Round round) {
  if constexpr (std::is_floating_point_v<T>) return static_cast<T>(round(x));
  return x;
}

template <class T>
T sign(T x) {
  if (is_negative(x)) return T(-1);
  return x > 0 ? 1 : x;
}

const LayerRegistration kRegistration{
    unary<kNumbers>("neg", "-x", [](auto x) { return -wrapping(x); }),
    unary<kAny>("abs", "The magnitude of x", [](auto x) { return magnitude(x); }),
    unary<kAny>("sign", "-1, 0 or 1; NaN stays NaN", [](auto x) { return sign(x); }),
    unary<kAny>("floor", "Rounds down", [](auto x) { return whole(x, [](double v) { return std::floor(v); }); }),
    unary<kAny>("ceil", "Rounds up", [](auto x) { return whole(x, [](double v) { return std::ceil(v); }); }),
    unary<kAny>("round", "Rounds to the nearest whole number, and halves to the even one",
                [](auto x) { return whole(x, [](double v) { return std::nearbyint(v); }); }),
    unary<kReal>("reciprocal", "1 / x", [](auto x) { return 1 / x; }),
    unary<kReal>("sqrt", "The square root", [](auto x) { return std::sqrt(x); }),
    unary<kReal>("exp", "e to the power x", [](auto x) { return std::exp(x); }),
    unary<kReal>("log", "The natural logarithm", [](auto x) { return std::log(x); }),
    unary<kTruncated>("erf", "The error function", [](auto x) { return std::erf(x); }),
    unary<kReal>("sin", "The sine", [](auto x) { return std::sin(x); }),
    unary<kReal>("cos", "The cosine", [](auto x) { return std::cos(x); }),
    unary<kReal>("tan", "The tangent", [](auto x) { return std::tan(x); }),
    unary<kReal>("asin", "The inverse sine", [](auto x) { return std::asin(x); }),
    unary<kReal>("acos", "The inverse cosine", [](auto x) { return std::acos(x); }),
    unary<kReal>("atan", "The inverse tangent", [](auto x) { return std::atan(x); }),
    unary<kReal>("sinh", "The hyperbolic sine", [](auto x) { return std::sinh(x); }),
    unary<kReal>("cosh", "The hyperbolic cosine", [](auto x) { return std::cosh(x); }),
    unary<kReal>("tanh", "The hyperbolic tangent", [](auto x) { return std::tanh(x); }),
    unary<kReal>("asinh", "The inverse hyperbolic sine", [](auto x) { return std::asinh(x); }),
    unary<kReal>("acosh", "The inverse hyperbolic cosine", [](auto x) { return std::acosh(x); }),
    unary<kReal>("atanh", "The inverse hyperbolic tangent", [](auto x) { return std::atanh(x); }),
};

}  // namespace
}  // namespace softneuro::elementwise
