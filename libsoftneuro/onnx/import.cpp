#include <algorithm>

#include "format/error.hpp"
#include "layers/validate.hpp"
#include "passes/simplify.hpp"
#include "scope.hpp"
#include "softneuro/onnx.hpp"

namespace softneuro {
namespace {

using namespace onnx;

void fix_shape(Port& port, const Shape& shape) {
  const auto fits = [](int64_t declared, int64_t size) { return declared < 0 || declared == size; };
  if (port.has_shape && !std::ranges::equal(port.shape, shape, fits)) {
    fail<UsageError>("shape {} doesn't fit input '{}', which is {}", format_shape(shape), port.name,
                     format_shape(port.shape));
  }
  port.shape = shape;
  port.has_shape = true;
  if (std::ranges::none_of(shape, [](int64_t size) { return size < 0; })) port.axis_names.clear();
}

void import_inputs(Scope& scope, const GraphProto& graph, std::map<std::string, Shape> shapes) {
  std::string names;
  for (const ValueInfo* input : scope.import_initializers(graph)) {
    SN_CHECK(!scope.define(input->name).empty(), "an input has no name");
    Port port = scope.declared_port(*input, "input");
    if (const auto given = shapes.extract(port.name)) fix_shape(port, given.mapped());
    scope.add_source(port);
    names += format_text("{}'{}'", names.empty() ? "" : ", ", port.name);
  }
  if (!shapes.empty()) fail<UsageError>("there is no input '{}'; the model has {}", shapes.begin()->first, names);
}

Net import_main(const ModelProto& proto, TensorReader reader, const ImportOptions& options) {
  Net net{.name = std::string(kMainNet)};
  Model model(proto, std::move(reader));
  Scope scope(model, net, proto.opsets);
  import_inputs(scope, proto.graph, options.shapes);
  const Texts results = scope.import_nodes(proto.graph);
  for (size_t i = 0; i < results.size(); ++i) {
    Port port = scope.declared_port(proto.graph.outputs[i], "output");
    if (const std::optional<Shape> shape = model.facts.shape(results[i])) {
      port = {port.name, *model.facts.dtype(results[i]), *shape};
    }
    scope.add_sink(results[i], port);
  }
  model.refusals.check();
  return net;
}

/// Maps the file for `read`, and starts the messages of its errors with the file's name.
template <class Read>
auto with_file(const std::filesystem::path& path, const Read& read) try {
  return read(TensorReader(path));
} catch (const format::FileError& error) {
  throw Error(error.what());
} catch (const UsageError&) {
  throw;
} catch (const std::runtime_error& error) {
  fail("'{}': {}", path.string(), error.what());
}

}  // namespace

Dnn import_onnx(const std::filesystem::path& path, const ImportOptions& options) {
  return with_file(path, [&](const TensorReader& reader) {
    Dnn dnn;
    Net& net = dnn.nets.emplace_back(import_main(parse_model(reader.file_bytes()), reader, options));
    complete_net(net);
    simplify(net, options.keep);
    return dnn;
  });
}

Tensor read_onnx_tensor(const std::filesystem::path& path) {
  return with_file(path, [](TensorReader reader) { return reader.read(parse_tensor(reader.file_bytes())); });
}

}  // namespace softneuro
