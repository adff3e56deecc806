#include "operator.hpp"

namespace softneuro::onnx {
namespace {

/// `attributes` are the cell's own.
Mapping recurrent(std::string_view type, std::vector<Node::Rename> attributes) {
  attributes.insert(attributes.end(), {"hidden_size", "direction", "layout", "activations", "activation_alpha",
                                       "activation_beta", "clip"});
  return [=](Node& node) {
    node.ignore("output_sequence");  // before opset 7, it says whether Y may be left out
    node.finish(type, node.inputs(), node.params(attributes));
  };
}

const OperatorRegistration kRegistration{
    {"RNN", recurrent("rnn", {})},
    {"GRU", recurrent("gru", {"linear_before_reset"})},
    {"LSTM", recurrent("lstm", {"input_forget"})},
};

}  // namespace
}  // namespace softneuro::onnx
