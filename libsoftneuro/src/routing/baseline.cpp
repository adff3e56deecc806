#include "routing/registry.hpp"

namespace softneuro {

const sn_plugin& baseline_plugin() {
  static const sn_plugin kPlugin{sizeof(sn_plugin), SN_ABI_VERSION, "0.1.0", 0, nullptr, nullptr, 0};
  return kPlugin;
}

}  // namespace softneuro
