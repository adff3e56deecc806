// Built with baseline flags: nothing here may use AVX-512 before the check.
#include "simd/table.hpp"

namespace softneuro::simd {
struct Avx512;
}  // namespace softneuro::simd

const sn_plugin* softneuro_plugin(sn_message* reason) {
  // The compiler's check covers the operating system's support for the registers too.
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")) {
    return &softneuro::simd::plugin_table<softneuro::simd::Avx512>();
  }
  softneuro::plugin::set_message(reason, "the processor lacks AVX-512 (F, CD, DQ, BW, VL)");
  return nullptr;
}
