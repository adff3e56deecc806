#pragma once

#include <deque>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "routing/routine.hpp"
#include "softneuro/catalog.hpp"

namespace softneuro {

/// Every routine of this process. It is filled on first use and never changes.
class Registry {
 public:
  static const Registry& instance();

  /// The highest level first, and within a level the highest priority.
  std::span<const Routine* const> routines_for(std::string_view layer_type) const;
  /// By layer type, then as routines_for.
  const Routines& routines() const { return routines_; }
  const std::vector<PluginInfo>& plugins() const { return plugins_; }
  /// Names and versions of the loaded plugins: a key of saved tuning.
  std::string plugin_versions() const;

  /// Throws, saying why, unless something offers the device and the AUX. Starts the device.
  void require(const Descriptor& descriptor) const;

 private:
  Registry();
  void add(Routines routines);

  std::deque<Device> devices_;
  Routines routines_;
  std::map<std::string_view, std::vector<const Routine*>> by_type_;
  std::vector<PluginInfo> plugins_;
};

/// The SIMD routines, built for the ISA that every processor of this architecture has.
const sn_plugin& baseline_plugin();

}  // namespace softneuro
