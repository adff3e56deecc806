#include "routing/registry.hpp"
#include "simd/table.hpp"

namespace softneuro {
namespace simd {
struct Baseline;
}  // namespace simd

const sn_plugin& baseline_plugin() { return simd::plugin_table<simd::Baseline>(); }

}  // namespace softneuro
