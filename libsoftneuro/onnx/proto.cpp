// Field numbers are those of onnx.proto in ONNX 1.22. Unknown fields are skipped, as protobuf asks.
#include "proto.hpp"

#include <protozero/pbf_reader.hpp>

#include <algorithm>

#include "graph/check.hpp"

namespace softneuro::onnx {
namespace {

using protozero::pbf_wire_type;

/// Walks a message. Unlike protozero's getters, these check the wire type.
class Fields {
 public:
  explicit Fields(std::string_view message) : reader_(message.data(), message.size()) {}

  /// Moves to the next field, skipping this one if it wasn't read.
  bool next() {
    if (unread_) reader_.skip();
    unread_ = reader_.next();
    return unread_;
  }
  uint32_t number() const { return reader_.tag(); }

  int64_t integer() { return take(pbf_wire_type::varint).get_int64(); }
  float real() { return take(pbf_wire_type::fixed32).get_float(); }
  std::string_view bytes() {
    const protozero::data_view view = take(pbf_wire_type::length_delimited).get_view();
    return {view.data(), view.size()};
  }

  /// A repeated field, packed or not.
  void append_to(Ints& values) {
    if (!is_packed()) return values.push_back(integer());
    for (const int64_t value : take(pbf_wire_type::length_delimited).get_packed_int64()) values.push_back(value);
  }
  template <std::floating_point T>
  void append_to(std::vector<T>& values) {
    if (!is_packed()) {
      return values.push_back(sizeof(T) == 4 ? real() : static_cast<T>(take(pbf_wire_type::fixed64).get_double()));
    }
    const std::string_view packed = bytes();
    SN_CHECK(packed.size() % sizeof(T) == 0, "field {} ends within a number", number());
    const size_t known = values.size();
    values.resize(known + packed.size() / sizeof(T));
    std::ranges::copy(packed, reinterpret_cast<char*>(values.data() + known));
  }

 private:
  bool is_packed() const { return reader_.wire_type() == pbf_wire_type::length_delimited; }
  protozero::pbf_reader& take(pbf_wire_type type) {
    SN_CHECK(reader_.wire_type() == type, "field {} has the wrong encoding", number());
    unread_ = false;
    return reader_;
  }

  protozero::pbf_reader reader_;
  bool unread_ = false;
};

/// The last field `number` of a message, if it is bytes, text or a message.
std::string_view field(std::string_view message, uint32_t number) {
  std::string_view found;
  for (Fields fields(message); fields.next();) {
    if (fields.number() == number) found = fields.bytes();
  }
  return found;
}

std::string_view plain_domain(std::string_view domain) { return domain == "ai.onnx" ? "" : domain; }

void read_opset(std::string_view message, Opsets& opsets) {
  int64_t& version = opsets[plain_domain(field(message, 1))];
  for (Fields fields(message); fields.next();) {
    if (fields.number() == 2) version = fields.integer();
  }
}

// One line for each field reads as the schema does.
// clang-format off
// NOLINTBEGIN(bugprone-switch-missing-default-case)

TensorProto read_tensor(std::string_view message) {
  TensorProto tensor;
  for (Fields fields(message); fields.next();) {
    switch (fields.number()) {
      case 1: fields.append_to(tensor.dims); break;
      case 2: tensor.data_type = static_cast<int32_t>(fields.integer()); break;
      case 3: fail("a tensor is stored in segments");
      case 4: fields.append_to(tensor.float_data); break;
      case 5: case 7: case 11: fields.append_to(tensor.integer_data); break;
      case 8: tensor.name = fields.bytes(); break;
      case 9: tensor.raw_data = fields.bytes(); break;
      case 10: fields.append_to(tensor.double_data); break;
      case 13: {
        const std::string_view entry = fields.bytes();
        tensor.external_data[field(entry, 1)] = field(entry, 2);
        break;
      }
      case 14: tensor.is_external = fields.integer() == 1; break;
    }
  }
  return tensor;
}

SparseTensorProto read_sparse_tensor(std::string_view message) {
  SparseTensorProto sparse;
  for (Fields fields(message); fields.next();) {
    switch (fields.number()) {
      case 1: sparse.values = read_tensor(fields.bytes()); break;
      case 2: sparse.indices = read_tensor(fields.bytes()); break;
      case 3: fields.append_to(sparse.dims); break;
    }
  }
  return sparse;
}

void read_shape(std::string_view message, ValueInfo& info) {
  info.shape.emplace();
  info.axis_names.clear();
  for (Fields axes(message); axes.next();) {
    if (axes.number() != 1) continue;
    int64_t& size = info.shape->emplace_back(-1);
    std::string& name = info.axis_names.emplace_back();
    for (Fields fields(axes.bytes()); fields.next();) {
      switch (fields.number()) {
        case 1: size = std::max<int64_t>(fields.integer(), -1); break;
        case 2: name = fields.bytes(); break;
      }
    }
  }
  if (std::ranges::all_of(info.axis_names, &std::string::empty)) info.axis_names.clear();
}

void read_tensor_type(std::string_view message, ValueInfo& info) {
  for (Fields fields(message); fields.next();) {
    switch (fields.number()) {
      case 1: info.elem_type = static_cast<int32_t>(fields.integer()); break;
      case 2: read_shape(fields.bytes(), info); break;
    }
  }
}

ValueInfo read_value_info(std::string_view message) {
  ValueInfo info;
  info.name = field(message, 1);
  for (Fields fields(field(message, 2)); fields.next();) {
    switch (fields.number()) {
      case 1: read_tensor_type(fields.bytes(), info); break;
      case 4: info.other_kind = "a sequence"; break;
      case 5: info.other_kind = "a map"; break;
      case 7: info.other_kind = "an opaque value"; break;
      case 8: info.other_kind = "a sparse tensor"; break;
      case 9: info.other_kind = "an optional"; break;
    }
  }
  return info;
}

GraphProto read_graph(std::string_view message, int depth);

Attribute read_attribute(std::string_view message, int depth) {
  Attribute attribute;
  int64_t type = 0;
  std::vector<float> floats;
  Ints ints;
  Texts texts;
  for (Fields fields(message); fields.next();) {
    switch (fields.number()) {
      case 1: attribute.name = fields.bytes(); break;
      case 2: attribute.value = Param(double{fields.real()}); break;
      case 3: attribute.value = Param(fields.integer()); break;
      case 4: attribute.value = Param(std::string(fields.bytes())); break;
      case 5: attribute.value = std::make_shared<const TensorProto>(read_tensor(fields.bytes())); break;
      case 6: attribute.value = std::make_shared<const GraphProto>(read_graph(fields.bytes(), depth + 1)); break;
      case 7: fields.append_to(floats); break;
      case 8: fields.append_to(ints); break;
      case 9: texts.emplace_back(fields.bytes()); break;
      case 20: type = fields.integer(); break;
      case 21: attribute.reference = fields.bytes(); break;
      case 22: attribute.value = std::make_shared<const SparseTensorProto>(read_sparse_tensor(fields.bytes())); break;
    }
  }
  // The oldest files give no type, and proto3 writers leave out a value that is zero or empty.
  enum Type : uint8_t { kFloat = 1, kInt = 2, kString = 3, kFloats = 6, kInts = 7, kStrings = 8 };
  const bool unset = attribute.value.index() == 0;
  if (type == kFloat && unset) attribute.value = Param(0.0);
  if (type == kInt && unset) attribute.value = Param(0);
  if (type == kString && unset) attribute.value = Param("");
  if (type == kFloats || !floats.empty()) attribute.value = Param(Reals(floats.begin(), floats.end()));
  if (type == kInts || !ints.empty()) attribute.value = Param(std::move(ints));
  if (type == kStrings || !texts.empty()) attribute.value = Param(std::move(texts));
  return attribute;
}

NodeProto read_node(std::string_view message, int depth) {
  NodeProto node;
  for (Fields fields(message); fields.next();) {
    switch (fields.number()) {
      case 1: node.inputs.push_back(fields.bytes()); break;
      case 2: node.outputs.push_back(fields.bytes()); break;
      case 3: node.name = fields.bytes(); break;
      case 4: node.op_type = fields.bytes(); break;
      case 5: node.attributes.push_back(read_attribute(fields.bytes(), depth)); break;
      case 7: node.domain = plain_domain(fields.bytes()); break;
      case 8: node.overload = fields.bytes(); break;
    }
  }
  return node;
}

GraphProto read_graph(std::string_view message, int depth) {
  SN_CHECK(depth <= kMaxNesting, "graphs nest more than {} deep", kMaxNesting);
  GraphProto graph;
  for (Fields fields(message); fields.next();) {
    switch (fields.number()) {
      case 1: graph.nodes.push_back(read_node(fields.bytes(), depth)); break;
      case 5: graph.initializers.push_back(read_tensor(fields.bytes())); break;
      case 11: graph.inputs.push_back(read_value_info(fields.bytes())); break;
      case 12: graph.outputs.push_back(read_value_info(fields.bytes())); break;
      case 13: graph.value_infos.push_back(read_value_info(fields.bytes())); break;
      case 15: graph.sparse_initializers.push_back(read_sparse_tensor(fields.bytes())); break;
    }
  }
  sort_nodes(graph);
  return graph;
}

FunctionProto read_function(std::string_view message) {
  FunctionProto function;
  for (Fields fields(message); fields.next();) {
    switch (fields.number()) {
      case 1: function.name = fields.bytes(); break;
      case 4: function.body.inputs.emplace_back().name = fields.bytes(); break;
      case 5: function.body.outputs.emplace_back().name = fields.bytes(); break;
      case 7: function.body.nodes.push_back(read_node(fields.bytes(), 0)); break;
      case 9: read_opset(fields.bytes(), function.opsets); break;
      case 10: function.domain = plain_domain(fields.bytes()); break;
      case 11: function.defaults.push_back(read_attribute(fields.bytes(), 0)); break;
      case 13: function.overload = fields.bytes(); break;
    }
  }
  sort_nodes(function.body);
  return function;
}

ModelProto read_model(std::string_view message) {
  ModelProto model;
  for (Fields fields(message); fields.next();) {
    switch (fields.number()) {
      case 7: model.graph = read_graph(fields.bytes(), 0); break;
      case 8: read_opset(fields.bytes(), model.opsets); break;
      case 25: model.functions.push_back(read_function(fields.bytes())); break;
    }
  }
  SN_CHECK(!model.graph.outputs.empty(), "it has no graph with outputs");
  return model;
}

// NOLINTEND(bugprone-switch-missing-default-case)
// clang-format on

template <class Message>
Message parse(Message (*read)(std::string_view), std::string_view bytes, std::string_view what) try {
  return read(bytes);
} catch (const protozero::exception&) {
  fail("not an ONNX {}, or one that is cut off or damaged", what);
} catch (const Error& error) {
  fail("not a valid ONNX {}: {}", what, error.what());
}

}  // namespace

ModelProto parse_model(std::string_view bytes) { return parse(read_model, bytes, "model"); }
TensorProto parse_tensor(std::string_view bytes) { return parse(read_tensor, bytes, "tensor"); }

}  // namespace softneuro::onnx
