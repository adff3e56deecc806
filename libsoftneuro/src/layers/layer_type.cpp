#include "layers/layer_type.hpp"

#include <map>

namespace softneuro {
namespace {

std::map<std::string_view, LayerType>& registered_types() {
  static std::map<std::string_view, LayerType> types;
  return types;
}

}  // namespace

LayerRegistration::LayerRegistration(std::initializer_list<LayerType> types) {
  for (const LayerType& type : types) {
    const bool is_new = registered_types().emplace(type.name, type).second;
    SN_CHECK(is_new, "layer type '{}' is registered twice", type.name);
  }
}

const LayerType* find_layer_type(std::string_view name) {
  const auto found = registered_types().find(name);
  return found == registered_types().end() ? nullptr : &found->second;
}

std::vector<const LayerType*> all_layer_types() {
  std::vector<const LayerType*> types;
  for (const auto& [name, type] : registered_types()) types.push_back(&type);
  return types;
}

int normalize_axis(int64_t axis, int rank) {
  SN_CHECK(axis >= -rank && axis < rank, "axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

}  // namespace softneuro
