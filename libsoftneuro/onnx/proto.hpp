// The parts of ONNX's protobuf messages that import needs. All text and data are views of the file.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "softneuro/net.hpp"

namespace softneuro::onnx {

/// How deep graphs and function calls may nest. It bounds the recursion of the parser and the importer.
inline constexpr int kMaxNesting = 30;

using Names = std::vector<std::string_view>;
/// Versions by domain, with "" for ai.onnx.
using Opsets = std::map<std::string_view, int64_t>;

struct TensorProto {
  std::string_view name;
  int32_t data_type = 0;
  Shape dims;
  std::optional<std::string_view> raw_data;
  std::vector<float> float_data;
  std::vector<double> double_data;
  Ints integer_data;  ///< int32_data, int64_data or uint64_data
  bool is_external = false;
  std::map<std::string_view, std::string_view> external_data;
};

struct SparseTensorProto {
  TensorProto values;
  TensorProto indices;
  Shape dims;
};

struct GraphProto;

struct Attribute {
  std::string_view name;
  std::string_view reference;  ///< in a function: the attribute of the call that gives the value
  /// The monostate stands for the kinds that no supported operator takes.
  std::variant<std::monostate, Param, std::shared_ptr<const TensorProto>, std::shared_ptr<const SparseTensorProto>,
               std::shared_ptr<const GraphProto>>
      value;
};

struct NodeProto {
  std::string_view name;
  std::string_view domain;
  std::string_view op_type;
  std::string_view overload;
  Names inputs;
  Names outputs;
  std::vector<Attribute> attributes;
};

struct ValueInfo {
  std::string_view name;
  std::string_view other_kind;  ///< "a sequence", "a map", ...; empty for a tensor
  int32_t elem_type = 0;        ///< 0 if not declared
  std::optional<Shape> shape;   ///< -1 for an axis of any size
  Texts axis_names;
};

struct GraphProto {
  std::vector<NodeProto> nodes;  ///< each after those that it reads
  std::vector<TensorProto> initializers;
  std::vector<SparseTensorProto> sparse_initializers;
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  std::vector<ValueInfo> value_infos;
  Names outer_names;  ///< what it reads but doesn't define
};

struct FunctionProto {
  std::string_view domain;
  std::string_view name;
  std::string_view overload;
  Opsets opsets;
  std::vector<Attribute> defaults;
  GraphProto body;
};

struct ModelProto {
  Opsets opsets;
  GraphProto graph;
  std::vector<FunctionProto> functions;
};

/// These throw Error on bytes that are no such message.
ModelProto parse_model(std::string_view bytes);
TensorProto parse_tensor(std::string_view bytes);

/// The names of a graph's inputs, initialisers and node outputs.
Names defined_names(const GraphProto& graph);
/// Orders the nodes, keeping an order that is valid already, and fills in `outer_names`. Throws on a cycle.
void sort_nodes(GraphProto& graph);

}  // namespace softneuro::onnx
