// Conversions of the 16-bit floating-point types. They round to nearest even, and give the same results whether or
// not the processor flushes denormals.
#pragma once

#include <bit>
#include <cstdint>

#include "softneuro/tensor.hpp"

namespace softneuro {

inline float to_float(BFloat16 value) { return std::bit_cast<float>(uint32_t{value.bits} << 16); }

inline BFloat16 to_bfloat16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  if ((bits & 0x7fffffff) > 0x7f800000) return {static_cast<uint16_t>((bits >> 16) | 0x40)};  // NaN stays NaN
  return {static_cast<uint16_t>((bits + 0x7fff + ((bits >> 16) & 1)) >> 16)};
}

inline float to_float(Float16 value) {
  const uint32_t sign = uint32_t{value.bits & 0x8000U} << 16;
  const uint32_t magnitude = value.bits & 0x7fffU;
  uint32_t bits = (magnitude << 13) + ((127 - 15) << 23);
  if (magnitude >= 0x7c00) bits |= 0x7f800000;
  if (magnitude < 0x0400) bits = std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  return std::bit_cast<float>(sign | bits);
}

inline Float16 to_float16(float value) {
  const uint32_t sign = (std::bit_cast<uint32_t>(value) >> 16) & 0x8000;
  const uint32_t magnitude = std::bit_cast<uint32_t>(value) & 0x7fffffff;
  uint32_t bits = 0;
  if (magnitude >= std::bit_cast<uint32_t>(0x1p16F)) {
    bits = magnitude > 0x7f800000 ? 0x7e00 : 0x7c00;
  } else if (magnitude < std::bit_cast<uint32_t>(0x1p-14F)) {
    // The last place of 0.5 is 2^-24, a float16 denormal's step, so this addition does the rounding.
    bits = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - std::bit_cast<uint32_t>(0.5F);
  } else {
    bits = (magnitude - ((127 - 15) << 23) + 0xfff + ((magnitude >> 13) & 1)) >> 13;
  }
  return {static_cast<uint16_t>(sign | bits)};
}

}  // namespace softneuro
