// Built with baseline flags: nothing here may use AVX2 before the check.
#include "simd/table.hpp"

namespace softneuro::simd {
struct Avx2;
}  // namespace softneuro::simd

const sn_plugin* softneuro_plugin(sn_message* reason) {
  // The compiler's check covers the operating system's support for the registers too.
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    return &softneuro::simd::plugin_table<softneuro::simd::Avx2>();
  }
  softneuro::plugin::set_message(reason, "the processor lacks AVX2 or FMA");
  return nullptr;
}
