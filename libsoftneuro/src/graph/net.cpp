#include "softneuro/net.hpp"

#include <algorithm>

#include "graph/check.hpp"
#include "softneuro/dnn.hpp"

namespace softneuro {
namespace {

template <class T>
const T& get_param(const Params& params, std::string_view name, std::string_view kind) {
  const Param* param = params.find(name);
  SN_CHECK(param != nullptr, "parameter '{}' is missing", name);
  SN_CHECK(std::holds_alternative<T>(*param), "parameter '{}' must be {}", name, kind);
  return std::get<T>(*param);
}

/// Source and sink layers hold their port in these parameters. The port's name is the layer's.
Params port_params(const Port& port) {
  Params params;
  if (port.has_dtype) params.set("dtype", std::string(name_of(port.dtype)));
  if (port.has_shape) params.set("shape", port.shape);
  if (!port.axis_names.empty()) params.set("axis_names", port.axis_names);
  return params;
}

std::vector<Port> ports_of(const Net& net, std::string_view type) {
  std::vector<Port> ports;
  for (const Layer& layer : net.layers) {
    if (layer.type != type) continue;
    const Params& params = layer.params;
    Port& port = ports.emplace_back(Port{.name = layer.name});
    port.has_dtype = params.find("dtype") != nullptr;
    port.has_shape = params.find("shape") != nullptr;
    if (port.has_dtype) port.dtype = parse_dtype(params.text("dtype"));
    if (port.has_shape) port.shape = params.ints("shape");
    if (params.find("axis_names") != nullptr) port.axis_names = params.texts("axis_names");
    SN_CHECK(port.axis_names.empty() || port.axis_names.size() == port.shape.size(),
             "'{}' has {} axes but {} axis names", port.name, port.shape.size(), port.axis_names.size());
  }
  return ports;
}

}  // namespace

Params::Params(std::initializer_list<Entry> entries) {
  for (const auto& [name, value] : entries) set(name, value);
}

// Out of line, because copying the variant is a lot of code.
Params::Params(const Params&) = default;
Params::Params(Params&&) noexcept = default;
Params& Params::operator=(const Params&) = default;
Params& Params::operator=(Params&&) noexcept = default;
Params::~Params() = default;

void Params::set(std::string_view name, Param value) {
  const auto found = std::ranges::find(entries_, name, &Entry::first);
  if (found == entries_.end()) {
    entries_.emplace_back(name, std::move(value));
  } else {
    found->second = std::move(value);
  }
}

const Param* Params::find(std::string_view name) const {
  const auto found = std::ranges::find(entries_, name, &Entry::first);
  return found == entries_.end() ? nullptr : &found->second;
}

int64_t Params::integer(std::string_view name) const { return get_param<int64_t>(*this, name, "an integer"); }
double Params::real(std::string_view name) const { return get_param<double>(*this, name, "a real number"); }
const std::string& Params::text(std::string_view name) const { return get_param<std::string>(*this, name, "text"); }
const Ints& Params::ints(std::string_view name) const { return get_param<Ints>(*this, name, "a list of integers"); }
const Reals& Params::reals(std::string_view name) const { return get_param<Reals>(*this, name, "a list of numbers"); }
const Texts& Params::texts(std::string_view name) const { return get_param<Texts>(*this, name, "a list of texts"); }
const Subnet& Params::subnet(std::string_view name) const { return get_param<Subnet>(*this, name, "a Net"); }

std::string Net::add_source(const Port& port) {
  layers.push_back({"source", port.name, {}, {port.name}, port_params(port)});
  return port.name;
}

std::string Net::add_weight(const std::string& weight_name, Tensor tensor) {
  if (!weights.emplace(weight_name, std::move(tensor)).second) {
    fail<UsageError>("there is already a weight named '{}'", weight_name);
  }
  return weight_name;
}

std::string Net::add(const std::string& type, std::vector<std::string> layer_inputs, Params params) {
  std::string output = format_text("{}_{}", type, layers.size());
  layers.push_back({type, output, std::move(layer_inputs), {output}, std::move(params)});
  return output;
}

void Net::add_sink(const std::string& tensor) {
  add_sink(tensor, {.name = tensor, .has_dtype = false, .has_shape = false});
}

void Net::add_sink(const std::string& tensor, const Port& port) {
  layers.push_back({"sink", port.name, {tensor}, {}, port_params(port)});
}

std::vector<Port> Net::inputs() const { return ports_of(*this, "source"); }
std::vector<Port> Net::outputs() const { return ports_of(*this, "sink"); }

const Net* Dnn::find_net(std::string_view name) const {
  const auto found = std::ranges::find(nets, name, &Net::name);
  return found == nets.end() ? nullptr : &*found;
}

Net* Dnn::find_net(std::string_view name) {
  const auto found = std::ranges::find(nets, name, &Net::name);
  return found == nets.end() ? nullptr : &*found;
}

}  // namespace softneuro
