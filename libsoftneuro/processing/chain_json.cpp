#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>

#include "chain.hpp"
#include "graph/check.hpp"

namespace softneuro::processing {
namespace {

using Json = nlohmann::json;

/// Any object with fixed keys may also have a "comment".
void check_keys(const Json& object, std::string_view what, std::initializer_list<std::string_view> keys) {
  SN_CHECK(object.is_object(), "{} must be an object, not {}", what, object.type_name());
  for (const auto& [key, value] : object.items()) {
    if (key == "comment" || std::ranges::find(keys, key) != keys.end()) continue;
    std::string known;
    for (const std::string_view name : keys) known += format_text("{}, ", name);
    fail("unknown key '{}'; {} takes {}comment", key, what, known);
  }
}

bool is_integer(const Json& value) {
  if (value.is_number_unsigned()) return value.get<uint64_t>() <= uint64_t{std::numeric_limits<int64_t>::max()};
  return value.is_number_integer();
}

Param parse_param(const Json& value, const std::string& name) {
  if (value.is_boolean()) return int64_t{value.get<bool>() ? 1 : 0};
  if (is_integer(value)) return value.get<int64_t>();
  if (value.is_number()) return value.get<double>();
  if (value.is_string()) return value.get<std::string>();
  if (value.is_array() && std::ranges::all_of(value, is_integer)) return value.get<Ints>();
  if (value.is_array() && std::ranges::all_of(value, &Json::is_number)) return value.get<Reals>();
  if (value.is_array() && std::ranges::all_of(value, &Json::is_string)) return value.get<Texts>();
  fail("'{}' must be a number, a flag, text, a list of numbers or a list of texts", name);
}

const Json& optional_object(const Json& layer, const char* key) {
  static const Json kEmpty = Json::object();
  const auto found = layer.find(key);
  if (found == layer.end()) return kEmpty;
  SN_CHECK(found->is_object(), "'{}' must be an object, not {}", key, found->type_name());
  return *found;
}

Params parse_params(const Json& object) {
  Params params;
  for (const auto& [name, value] : object.items()) params.set(name, parse_param(value, name));
  return params;
}

/// Unwraps nested lists one axis at a time.
Tensor parse_numbers(const Json& nested, const std::string& name) {
  Shape shape;
  std::vector<const Json*> items{&nested};
  while (!items.empty() && items[0]->is_array() && shape.size() < kMaxRank) {
    shape.push_back(std::ssize(*items[0]));
    std::vector<const Json*> inner;
    for (const Json* list : items) {
      SN_CHECK(list->is_array() && std::ssize(*list) == shape.back(), "weight '{}' has lists of unequal length", name);
      for (const Json& item : *list) inner.push_back(&item);
    }
    items = std::move(inner);
  }
  Ints integers;
  Reals reals;
  for (const Json* item : items) {
    SN_CHECK(item->is_number(), "weight '{}' must be a number or nested lists of numbers", name);
    if (is_integer(*item)) integers.push_back(item->get<int64_t>());
    reals.push_back(item->get<double>());
  }
  return integers.size() == reals.size() ? Tensor::of(shape, integers) : Tensor::of(shape, reals);
}

ChainWeight parse_weight(const Json& weight, const std::string& name) {
  if (!weight.is_object()) return {parse_numbers(weight, name), std::nullopt};
  check_keys(weight, "a weight", {"dtype", "values"});
  SN_CHECK(weight.contains("values") && weight.contains("dtype") && weight["dtype"].is_string(),
           "weight '{}' needs 'values' and the name of a 'dtype'", name);
  return {parse_numbers(weight["values"], name), parse_dtype(weight["dtype"].get<std::string>())};
}

ChainLink parse_link(const Json& layer) {
  check_keys(layer, "a layer", {"type", "params", "weights", "attrs"});
  SN_CHECK(layer.contains("type") && layer["type"].is_string(), "it needs the name of a 'type'");
  ChainLink link{.type = layer["type"].get<std::string>(),
                 .params = parse_params(optional_object(layer, "params")),
                 .attrs = parse_params(optional_object(layer, "attrs"))};
  for (const auto& [name, weight] : optional_object(layer, "weights").items()) {
    link.weights.emplace(name, parse_weight(weight, name));
  }
  return link;
}

Json parse_document(std::string_view json) try { return Json::parse(json); } catch (const Json::exception& error) {
  const std::string_view reason = error.what();  // "[json.exception.parse_error.101] parse error at line 1, ..."
  fail("it is not valid JSON: {}", reason.substr(reason.find(' ') + 1, 200));
}

}  // namespace

std::vector<ChainLink> parse_chain(std::string_view json) {
  const Json document = parse_document(json);
  check_keys(document, "the top level", {"layers"});
  SN_CHECK(document.contains("layers") && document["layers"].is_array(), "it needs a list of 'layers'");
  std::vector<ChainLink> links;
  for (const Json& layer : document["layers"]) {
    try {
      links.push_back(parse_link(layer));
    } catch (const Error& error) {
      fail("layer {}: {}", links.size(), error.what());
    }
  }
  return links;
}

}  // namespace softneuro::processing
