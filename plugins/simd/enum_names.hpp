#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace softneuro::simd {

/// `names` are in the enumeration's order. Precondition: `name` is one, as it is among a layer's checked parameters.
template <class Enum, size_t kCount>
Enum enum_named(const std::array<std::string_view, kCount>& names, std::string_view name) {
  return static_cast<Enum>(std::find(names.begin(), names.end(), name) - names.begin());
}

}  // namespace softneuro::simd
