#include "operator.hpp"

namespace softneuro::onnx {
namespace {

void add_loss(Node& node, const std::string& log_probabilities) {
  node.set_output(0, node.add("nll_loss", {log_probabilities, node.input(1), node.optional_input(2)},
                              node.params({"reduction", "ignore_index"})));
}

void import_cross_entropy(Node& node) {
  const std::string log_probabilities = node.add("log_softmax", {node.input(0)}, {{"axis", 1}});
  add_loss(node, log_probabilities);
  node.set_output(1, log_probabilities);
}

const OperatorRegistration kRegistration{
    {"NegativeLogLikelihoodLoss", [](Node& node) { add_loss(node, node.input(0)); }},
    {"SoftmaxCrossEntropyLoss", import_cross_entropy},
};

}  // namespace
}  // namespace softneuro::onnx
