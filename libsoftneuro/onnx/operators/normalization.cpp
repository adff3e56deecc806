#include "operator.hpp"

namespace softneuro::onnx {
namespace {

/// With `spatial` off, opsets 7 and 8 have parameters for each element of an image, not for each channel.
void import_batch_norm_per_element(Node& node) {
  Texts inputs{node.add("flatten", {node.input(0)}, {{"axis", 1}})};
  for (size_t i = 1; i < 5; ++i) inputs.push_back(node.add("reshape", {node.input(i), node.add_ints({-1})}));
  const std::string flat = node.add("batch_norm", inputs, node.params({"epsilon"}));
  node.finish("reshape", {flat, node.add("shape", {node.input(0)})});
}

void import_batch_norm(Node& node) {
  if (node.integer("training_mode", 0) != 0) {
    node.finish("batch_norm_training", node.inputs(), node.params({"epsilon", "momentum"}));
    return;
  }
  node.ignore("momentum");
  node.ignore("is_test");
  SN_CHECK(node.outputs().size() == 1, "its training outputs need `training_mode`, from opset 14");
  if (node.integer("spatial", 1) == 0 && node.opset() >= 7) {
    import_batch_norm_per_element(node);
  } else {
    node.finish("batch_norm", node.inputs(), node.params({"epsilon"}));
  }
}

/// Before opset 21, scale and bias have a value for each group. A nearest resize repeats it for the group's channels.
void import_group_norm(Node& node) {
  node.ignore("stash_type");
  Texts inputs{node.input(0), node.input(1), node.input(2)};
  const int64_t groups = node.integer("num_groups");
  if (node.opset() < 21) {
    const std::string channels =
        node.add("gather", {node.add("shape", {inputs[0]}), node.add_ints({1})}, {{"axis", 0}});
    for (size_t i = 1; i < 3; ++i) {
      const std::string per_group = node.add("reshape", {inputs[i], node.add_ints({groups})});
      inputs[i] = node.add("resize", {per_group, "", "", channels});
    }
  }
  node.finish("group_norm", inputs, {{"groups", groups}, {"epsilon", node.real("epsilon", 1e-5)}});
}

/// `stash_type` is the least precision to compute in, and the type of the statistics.
void import_layer_norm(Node& node) {
  const DType stash = dtype_from_onnx(node.integer("stash_type", 1));
  const Params params = node.params({"axis", "epsilon"});
  if (stash == DType::kFloat32 || node.outputs().size() == 1) {
    node.finish("layer_norm", node.inputs(), params);
    return;
  }
  const Texts results = node.add_multiple("layer_norm", node.inputs(), params, 3);
  node.set_output(0, results[0]);
  for (size_t i = 1; i < 3; ++i) {
    node.set_output(i, node.add("cast", {results[i]}, {{"to", std::string(name_of(stash))}}));
  }
}

void import_rms_norm(Node& node) {
  node.ignore("stash_type");
  node.finish("rms_norm", node.inputs(), node.params({"axis", "epsilon"}));
}

void import_mean_variance(Node& node) {
  constexpr double kEpsilon = 1e-9;  // from the operator's function body
  const std::string axes = node.add_ints(node.ints("axes", {0, 2, 3}));
  const auto mean = [&](const std::string& x) { return node.add("reduce_mean", {x, axes}, {{"keep_dims", 1}}); };
  const std::string centered = node.add("sub", {node.input(0), mean(node.input(0))});
  const std::string deviation = node.add("sqrt", {mean(node.add("mul", {centered, centered}))});
  node.finish("div", {centered, node.add("add", {deviation, node.add_constant(Tensor::scalar(kEpsilon))})});
}

/// Before opset 13, the input counts as a matrix whose rows begin at `axis`.
Mapping softmax(std::string_view type) {
  return [type](Node& node) {
    const bool is_old = node.opset() < 13;
    const int64_t axis = node.integer("axis", is_old ? 1 : -1);
    const bool is_last = axis == -1 || node.rank(node.input(0)).value_or(0) - 1 == axis;
    node.finish(type, node.inputs(), {{"axis", axis}, {"flatten", is_old && !is_last ? 1 : 0}});
  };
}

const OperatorRegistration kRegistration{
    {"BatchNormalization", import_batch_norm},
    {"InstanceNormalization", one_to_one("instance_norm", {"epsilon"})},
    {"GroupNormalization", import_group_norm},
    {"LayerNormalization", import_layer_norm},
    {"RMSNormalization", import_rms_norm},
    {"LpNormalization", one_to_one("lp_normalize", {"axis", "p"})},
    {"MeanVarianceNormalization", import_mean_variance},
    {"LRN", one_to_one("lrn", {"size", "alpha", "beta", "bias"})},
    {"Softmax", softmax("softmax")},
    {"LogSoftmax", softmax("log_softmax")},
};

}  // namespace
}  // namespace softneuro::onnx
