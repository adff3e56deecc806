#include "routing/registry.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include "graph/text.hpp"
#include "routing/plugin_files.hpp"

namespace softneuro {

const Registry& Registry::instance() {
  // Never destroyed, so that a session in a static variable may outlive main().
  static const Registry* const kRegistry = new Registry();
  return *kRegistry;
}

Registry::Registry() {
  add(naive_routines());
  add(plugin_routines(baseline_plugin(), std::string(kCorePlugin), nullptr));
  for (auto& [info, table] : open_plugin_files()) {
    if (table != nullptr) {
      try {
        const Device* device = table->device == nullptr ? nullptr : &devices_.emplace_back(*table->device);
        add(plugin_routines(*table, info.name, device));
        info.routine_count = table->routine_count;
      } catch (const Error& error) {
        info.problem = error.what();
      }
    }
    plugins_.push_back(std::move(info));
  }
  std::ranges::stable_sort(routines_, {}, [](const auto& routine) {
    return std::tuple(std::string_view(routine->layer_type), -routine->descriptor.level, -routine->priority);
  });
  for (const auto& routine : routines_) by_type_[routine->layer_type].push_back(routine.get());
}

void Registry::add(Routines routines) { std::ranges::move(routines, std::back_inserter(routines_)); }

std::span<const Routine* const> Registry::routines_for(std::string_view layer_type) const {
  const auto found = by_type_.find(layer_type);
  return found == by_type_.end() ? std::span<const Routine* const>() : found->second;
}

std::string Registry::plugin_versions() const {
  std::set<std::string> versions{format_text("{} {}", kCorePlugin, version())};
  for (const PluginInfo& plugin : plugins_) {
    if (plugin.problem.empty()) versions.insert(format_text("{} {}", plugin.name, plugin.version));
  }
  return join(versions, ", ");
}

void Registry::require(const Descriptor& descriptor) const {
  std::set<std::string_view> devices;
  std::set<std::string_view> algorithms;
  const Device* device = nullptr;
  for (const auto& routine : routines_) {
    devices.insert(routine->descriptor.device);
    if (routine->descriptor.device != descriptor.device) continue;
    device = routine->device;
    if (!routine->descriptor.aux.empty()) algorithms.insert(routine->descriptor.aux);
  }
  if (!devices.contains(descriptor.device)) {
    const auto plugin = std::ranges::find(plugins_, descriptor.device, &PluginInfo::name);
    if (plugin != plugins_.end() && !plugin->problem.empty()) {
      fail("device '{}' is not available: {} is not loaded: {}", descriptor.device, plugin->file.string(),
           plugin->problem);
    }
    fail<UsageError>("no plugin offers the device '{}'; there is: {}", descriptor.device, join(devices, ", "));
  }
  if (!descriptor.aux.empty() && !algorithms.contains(descriptor.aux)) {
    fail<UsageError>("'{}' is neither a level (naive, fast, faster) nor an algorithm that {} offers ({})",
                     descriptor.aux, descriptor.device, algorithms.empty() ? "none" : join(algorithms, ", "));
  }
  if (device != nullptr) device->open();
}

}  // namespace softneuro
