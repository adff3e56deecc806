#include "layers/validate.hpp"

#include <algorithm>
#include <unordered_set>

namespace softneuro {
namespace {

void check_slots(std::vector<std::string>& names, const std::vector<Slot>& slots, std::string_view role) {
  const bool variadic = !slots.empty() && (slots.back().flags & kVariadic) != 0;
  while (!variadic && !names.empty() && names.back().empty()) names.pop_back();
  SN_CHECK(variadic || names.size() <= slots.size(), "it has {} {}s, but at most {} are possible", names.size(), role,
           slots.size());
  for (size_t index = 0; index < std::max(names.size(), slots.size()); ++index) {
    const Slot& slot = slots[std::min(index, slots.size() - 1)];
    const bool given = index < names.size() && !names[index].empty();
    SN_CHECK(given || (slot.flags & kOptional) != 0, "{} '{}' is missing", role, slot.name);
  }
}

/// Integers serve where reals are expected, and an empty list has no kind.
Param as_kind_of(const Param& example, const Param& value, std::string_view name) {
  if (const auto* subnet = std::get_if<Subnet>(&value)) SN_CHECK(*subnet != nullptr, "parameter '{}' is null", name);
  if (value.index() == example.index()) return value;
  const auto* integer = std::get_if<int64_t>(&value);
  const auto* ints = std::get_if<Ints>(&value);
  if (integer != nullptr && std::holds_alternative<double>(example)) return static_cast<double>(*integer);
  if (ints != nullptr && std::holds_alternative<Reals>(example)) return Reals(ints->begin(), ints->end());
  if (ints != nullptr && ints->empty() && std::holds_alternative<Texts>(example)) return Texts{};
  constexpr std::string_view kKinds[] = {"an integer",        "a number",        "text", "a list of integers",
                                         "a list of numbers", "a list of texts", "a Net"};
  fail("parameter '{}' must be {}, not {}", name, kKinds[example.index()], kKinds[value.index()]);
}

Params complete_params(const Params& given, const LayerType& type) {
  for (const auto& [name, value] : given) {
    if (std::ranges::find(type.params, name, &ParamSpec::name) != type.params.end()) continue;
    std::string known;
    for (const ParamSpec& spec : type.params) known += format_text("{}{}", known.empty() ? "" : ", ", spec.name);
    fail("unknown parameter '{}'; it takes {}", name, known.empty() ? "none" : known);
  }
  Params params;
  for (const ParamSpec& spec : type.params) {
    const Param* value = given.find(spec.name);
    SN_CHECK(value != nullptr || spec.presence != ParamSpec::kRequired, "parameter '{}' is missing", spec.name);
    if (value != nullptr) {
      params.set(spec.name, as_kind_of(spec.value, *value, spec.name));
    } else if (spec.presence == ParamSpec::kDefaulted) {
      params.set(spec.name, spec.value);
    }
  }
  return params;
}

void complete_subnets(Layer& layer) {
  for (const auto& [name, value] : layer.params) {
    if (const auto* subnet = std::get_if<Subnet>(&value)) {
      Net body = **subnet;
      complete_net(body);
      layer.params.set(name, std::make_shared<const Net>(std::move(body)));
    }
  }
}

}  // namespace

std::string describe(const Layer& layer) {
  const bool by_output = layer.name.empty() && !layer.outputs.empty();
  return format_text("layer '{}' ({})", by_output ? layer.outputs[0] : layer.name, layer.type);
}

const LayerType& complete_layer(Layer& layer) try {
  const LayerType* type = find_layer_type(layer.type);
  SN_CHECK(type != nullptr, "there is no such layer type");
  check_slots(layer.inputs, type->inputs, "input");
  check_slots(layer.outputs, type->outputs, "output");
  layer.params = complete_params(layer.params, *type);
  return *type;
} catch (const Error& error) {
  fail("{}: {}", describe(layer), error.what());
}

void complete_net(Net& net) {
  std::unordered_set<std::string_view> defined;
  for (const auto& [name, tensor] : net.weights) {
    SN_CHECK(tensor.defined(), "weight '{}' has no data", name);
    defined.insert(name);
  }
  for (Layer& layer : net.layers) {
    complete_layer(layer);
    complete_subnets(layer);
    for (const std::string& input : layer.inputs) {
      SN_CHECK(input.empty() || defined.contains(input), "{} reads '{}', which is no weight and no earlier output",
               describe(layer), input);
    }
    for (const std::string& output : layer.outputs) {
      SN_CHECK(output.empty() || defined.insert(output).second, "{} defines '{}' a second time", describe(layer),
               output);
    }
  }
}

}  // namespace softneuro
