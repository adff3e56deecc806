#include "operator.hpp"

namespace softneuro::onnx {
namespace {

std::string output_dtype(Node& node) {
  return std::string(name_of(dtype_from_onnx(node.integer("output_datatype", 1))));
}

Mapping window(const Reals& coefficients) {
  return [=](Node& node) {
    node.finish(
        "cosine_window", node.inputs(),
        {{"coefficients", coefficients}, {"periodic", node.integer("periodic", 1)}, {"to", output_dtype(node)}});
  };
}

void import_dft(Node& node) {
  Params params = node.params({"inverse", "onesided"});
  if (node.opset() < 20) params.set("axis", node.integer("axis", 1));
  node.finish("dft", node.inputs(), params);
}

const OperatorRegistration kRegistration{
    {"DFT", import_dft},
    {"STFT", one_to_one("stft", {"onesided"})},
    {"HannWindow", window({0.5, -0.5})},
    {"HammingWindow", window({25.0 / 46, -21.0 / 46})},
    {"BlackmanWindow", window({0.42, -0.5, 0.08})},
    {"MelWeightMatrix",
     [](Node& node) { node.finish("mel_weight_matrix", node.inputs(), {{"to", output_dtype(node)}}); }},
};

}  // namespace
}  // namespace softneuro::onnx
