// Arithmetic on single elements that is defined for every value: integers wrap and NaN propagates.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

namespace softneuro {

/// The value in a type whose +, - and * can't overflow. Converting the result back wraps it.
template <class T>
auto wrapping(T value) {
  return static_cast<std::conditional_t<std::is_integral_v<T>, uint64_t, T>>(value);
}

template <class T>
bool is_negative(T value) {
  return std::is_signed_v<T> && value < T{0};
}

template <class T>
T magnitude(T value) {
  if constexpr (std::is_floating_point_v<T>) return std::abs(value);
  return is_negative(value) ? static_cast<T>(-wrapping(value)) : value;
}

template <class T>
T maximum(T a, T b) {
  return a < b || std::isnan(b) ? b : a;
}

template <class T>
T minimum(T a, T b) {
  return b < a || std::isnan(b) ? b : a;
}

/// Integers round towards zero, and give 0 when divided by 0.
template <class T>
T divide(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    if (b == 0) return 0;
    if (std::is_signed_v<T> && b == T(-1)) return static_cast<T>(-wrapping(a));  // the lowest value would trap
  }
  return a / b;
}

/// log(exp(a) + exp(b)), without overflow.
template <class T>
T log_add_exp(T a, T b) {
  return maximum(a, b) + std::log1p(a == b ? T{1} : std::exp(-std::abs(a - b)));  // equal infinities have no difference
}

}  // namespace softneuro
