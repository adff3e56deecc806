#include "softneuro/catalog.hpp"

#include <type_traits>

#include "graph/text.hpp"
#include "routing/registry.hpp"

namespace softneuro {
namespace {

std::vector<std::string> slot_names(const std::vector<Slot>& slots) {
  std::vector<std::string> names;
  names.reserve(slots.size());
  for (const Slot& slot : slots) {
    const std::string_view optional = (slot.flags & kOptional) != 0 ? "?" : "";
    names.push_back(format_text("{}{}", slot.name, (slot.flags & kVariadic) != 0 ? "..." : optional));
  }
  return names;
}

template <class T>
std::string format_default(const T& value) {
  if constexpr (std::is_same_v<T, Subnet>) {
    return "a Net";
  } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
    return format_text("{}", value);
  } else {
    Texts items;
    for (const auto& item : value) items.push_back(format_default(item));
    return "[" + join(items, ", ") + "]";
  }
}

std::string describe_param(const ParamSpec& spec) {
  if (spec.presence == ParamSpec::kRequired) return std::string(spec.name);
  if (spec.presence == ParamSpec::kMayBeAbsent) return format_text("{}?", spec.name);
  return format_text("{}={}", spec.name,
                     std::visit([](const auto& value) { return format_default(value); }, spec.value));
}

}  // namespace

std::vector<PluginInfo> list_plugins() { return Registry::instance().plugins(); }

std::vector<RoutineInfo> list_routines() {
  std::vector<RoutineInfo> infos;
  for (const auto& routine : Registry::instance().routines()) {
    RoutineInfo& info =
        infos.emplace_back(RoutineInfo{routine->layer_type, to_string(routine->descriptor), routine->plugin});
    for (const Tunable& tunable : routine->tunables) info.tunables.push_back(tunable.name);
  }
  return infos;
}

std::vector<LayerTypeInfo> list_layer_types() {
  std::vector<LayerTypeInfo> infos;
  for (const LayerType* type : all_layer_types()) {
    LayerTypeInfo& info = infos.emplace_back(LayerTypeInfo{std::string(type->name), std::string(type->summary),
                                                           slot_names(type->inputs), slot_names(type->outputs)});
    for (const ParamSpec& spec : type->params) info.params.push_back(describe_param(spec));
  }
  return infos;
}

std::string version() { return baseline_plugin().version; }

}  // namespace softneuro
