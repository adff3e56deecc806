#include "operator.hpp"

#include <algorithm>
#include <map>

#include "scope.hpp"

namespace softneuro::onnx {
namespace {

std::map<std::pair<std::string_view, std::string_view>, Operator>& registered_operators() {
  static std::map<std::pair<std::string_view, std::string_view>, Operator> operators;
  return operators;
}

void drop_left_out_tail(Texts& names) {
  while (!names.empty() && names.back().empty()) names.pop_back();
}

template <class Proto>
const Proto* held(const Attribute& attribute) {
  const auto* pointer = std::get_if<std::shared_ptr<const Proto>>(&attribute.value);
  return pointer == nullptr ? nullptr : pointer->get();
}

}  // namespace

Node::Node(Scope& scope, const NodeProto& proto) : scope_(scope), proto_(proto), read_(proto.attributes.size()) {
  for (const std::string_view name : proto.inputs) inputs_.push_back(scope.resolve(name));
  for (const std::string_view name : proto.outputs) outputs_.push_back(scope.define(name));
  drop_left_out_tail(inputs_);
  drop_left_out_tail(outputs_);
  SN_CHECK(!outputs_.empty(), "it has no output");
}

std::string_view Node::op_type() const { return proto_.op_type; }
int64_t Node::opset() const { return scope_.opset(proto_.domain); }

const std::string& Node::input(size_t index) const {
  SN_CHECK(has_input(index), "input {} is missing", index);
  return inputs_[index];
}

const std::string& Node::optional_input(size_t index) const {
  static const std::string kLeftOut;
  return index < inputs_.size() ? inputs_[index] : kLeftOut;
}

const Tensor* Node::constant(const std::string& tensor) const { return scope_.model().facts.constant(tensor); }
std::optional<DType> Node::dtype(const std::string& tensor) const { return scope_.model().facts.dtype(tensor); }
std::optional<int> Node::rank(const std::string& tensor) const { return scope_.model().facts.rank(tensor); }
std::optional<Shape> Node::shape(const std::string& tensor) const { return scope_.model().facts.shape(tensor); }

bool Node::has(std::string_view name) const {
  return std::ranges::count(proto_.attributes, name, &Attribute::name) > 0;
}

const Attribute* Node::read(std::string_view name) {
  const auto found = std::ranges::find(proto_.attributes, name, &Attribute::name);
  if (found == proto_.attributes.end()) return nullptr;
  SN_CHECK(found->reference.empty(), "attribute '{}' is a reference outside any function", name);
  read_[found - proto_.attributes.begin()] = true;
  return &*found;
}

template <class T>
T Node::get(std::string_view name, std::optional<T> fallback, std::string_view kind) {
  const Attribute* attribute = read(name);
  if (attribute == nullptr && fallback) return *std::move(fallback);
  SN_CHECK(attribute != nullptr, "attribute '{}' is missing", name);
  const T* value = std::get_if<T>(std::get_if<Param>(&attribute->value));
  SN_CHECK(value != nullptr, "attribute '{}' must be {}", name, kind);
  return *value;
}

int64_t Node::integer(std::string_view name, std::optional<int64_t> fallback) {
  return get(name, fallback, "an integer");
}
double Node::real(std::string_view name, std::optional<double> fallback) { return get(name, fallback, "a float"); }
std::string Node::text(std::string_view name, std::optional<std::string> fallback) {
  return get(name, std::move(fallback), "a string");
}
Ints Node::ints(std::string_view name) { return get<Ints>(name, {}, "a list of integers"); }
Reals Node::reals(std::string_view name) { return get<Reals>(name, {}, "a list of floats"); }
Texts Node::texts(std::string_view name) { return get<Texts>(name, {}, "a list of strings"); }
Ints Node::ints(std::string_view name, Ints fallback) { return has(name) ? ints(name) : std::move(fallback); }
Reals Node::reals(std::string_view name, Reals fallback) { return has(name) ? reals(name) : std::move(fallback); }
Texts Node::texts(std::string_view name, Texts fallback) { return has(name) ? texts(name) : std::move(fallback); }

Tensor Node::tensor(std::string_view name) {
  const Attribute* attribute = read(name);
  SN_CHECK(attribute != nullptr, "attribute '{}' is missing", name);
  if (const auto* sparse = held<SparseTensorProto>(*attribute)) return scope_.model().tensors.read(*sparse);
  const auto* dense = held<TensorProto>(*attribute);
  SN_CHECK(dense != nullptr, "attribute '{}' must be a tensor", name);
  return scope_.model().tensors.read(*dense);
}

const GraphProto& Node::graph(std::string_view name) {
  const Attribute* attribute = read(name);
  const GraphProto* graph = attribute == nullptr ? nullptr : held<GraphProto>(*attribute);
  SN_CHECK(graph != nullptr, "it needs a graph as attribute '{}'", name);
  return *graph;
}

void Node::ignore(std::string_view name) { read(name); }

Params Node::params(const std::vector<Rename>& attributes) {
  Params params;
  for (const Rename& rename : attributes) {
    const Attribute* attribute = read(rename.attribute);
    if (attribute == nullptr) continue;
    const auto* value = std::get_if<Param>(&attribute->value);
    SN_CHECK(value != nullptr, "attribute '{}' must hold numbers or strings", rename.attribute);
    params.set(rename.param, *value);
  }
  return params;
}

void Node::check_attributes_read() const {
  for (size_t i = 0; i < read_.size(); ++i) {
    SN_CHECK(read_[i], "attribute '{}' is not supported", proto_.attributes[i].name);
  }
}

std::string Node::add_constant(Tensor value) {  // NOLINT(performance-unnecessary-value-param)
  std::string tensor = scope_.model().fresh_name(outputs_.back() + "/constant");
  scope_.add_weight(tensor, value);
  return tensor;
}

std::string Node::add_ints(const Ints& values) { return add_constant(Tensor::of({std::ssize(values)}, values)); }

std::string Node::add(std::string_view type, Texts inputs, Params params) {
  return add_multiple(type, std::move(inputs), std::move(params), 1)[0];
}

Texts Node::add_multiple(std::string_view type, Texts inputs, Params params, size_t output_count) {
  Texts outputs(output_count);
  for (std::string& output : outputs) output = scope_.model().fresh_name(format_text("{}/{}", outputs_.back(), type));
  scope_.add_layer(
      {std::string(type), outputs.empty() ? "" : outputs[0], std::move(inputs), outputs, std::move(params)});
  return outputs;
}

void Node::finish(std::string_view type, Texts inputs, Params params) {
  std::string name = proto_.name.empty() ? outputs_.back() : std::string(proto_.name);
  scope_.add_layer({std::string(type), std::move(name), std::move(inputs), outputs_, std::move(params)});
}

void Node::set_output(size_t index, const std::string& tensor) {
  if (has_output(index)) scope_.add_layer({"identity", outputs_[index], {tensor}, {outputs_[index]}});
}

Mapping one_to_one(std::string_view type, std::vector<Node::Rename> attributes, Params fixed) {
  return [type, attributes = std::move(attributes), fixed = std::move(fixed)](Node& node) {
    Params params = fixed;
    for (const auto& [name, value] : node.params(attributes)) params.set(name, value);
    node.finish(type, node.inputs(), std::move(params));
  };
}

OperatorRegistration::OperatorRegistration(std::initializer_list<Operator> operators) {
  for (const Operator& entry : operators) {
    const bool is_new = registered_operators().try_emplace({entry.domain, entry.op_type}, entry).second;
    SN_CHECK(is_new, "operator '{}' is registered twice", entry.op_type);
  }
}

const Operator* find_operator(std::string_view domain, std::string_view op_type) {
  const auto found = registered_operators().find({domain, op_type});
  return found == registered_operators().end() ? nullptr : &found->second;
}

std::vector<const Operator*> all_operators() {
  std::vector<const Operator*> operators;
  for (const auto& [key, entry] : registered_operators()) operators.push_back(&entry);
  return operators;
}

}  // namespace softneuro::onnx
