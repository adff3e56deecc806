// Collects the routines of one ISA into a plugin's table.
#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "softneuro/plugin.hpp"

namespace softneuro::simd {

using plugin::count_of;
using plugin::dims_of;
using plugin::LayerView;
using plugin::Needs;
using plugin::Problem;
using plugin::Refusal;
using plugin::Run;

struct Offer {
  sn_channels channels = SN_CHANNELS_ANY;
  bool takes_epilogue = false;
  const char* aux = "";
  std::span<const sn_tunable> tunables = {};
};

template <size_t kCount>
constexpr sn_tunable tunable(const char* name, const int64_t (&values)[kCount]) {
  return {name, values, kCount};
}

class Table {
 public:
  /// Offers a float32 routine at level `fast` for each of the layer types.
  template <class Kernel>
  void add(std::initializer_list<const char*> layer_types, const Offer& offer) {
    sn_routine routine{};
    routine.takes_epilogue = offer.takes_epilogue ? 1 : 0;
    routine.device = "cpu";
    routine.dtype = SN_FLOAT32;
    routine.channels = offer.channels;
    routine.level = SN_FAST;
    routine.aux = offer.aux;
    routine.tunables = offer.tunables.data();
    routine.tunable_count = static_cast<int32_t>(offer.tunables.size());
    for (const char* layer_type : layer_types) {
      routine.layer_type = layer_type;
      pointers_.push_back(&routines_.emplace_back(plugin::make_routine<Kernel>(routine)));
    }
  }

  const sn_plugin& finish(const char* version, int32_t priority) {
    plugin_ = {sizeof(sn_plugin),
               SN_ABI_VERSION,
               version,
               priority,
               nullptr,
               pointers_.data(),
               static_cast<int32_t>(pointers_.size())};
    return plugin_;
  }

 private:
  std::deque<sn_routine> routines_;
  std::vector<const sn_routine*> pointers_;
  sn_plugin plugin_{};
};

/// Every routine of simd/routines. Defined where the build instantiates them for `Isa`.
template <class Isa>
const sn_plugin& plugin_table();

}  // namespace softneuro::simd
