// Reductions, running totals and rankings.
#include "operator.hpp"

namespace softneuro::onnx {
namespace {

/// The layers take the axes as a parameter or as an input, just as the opsets do.
Mapping reduction(std::string_view type) {
  return one_to_one(type, {"axes", {"keepdims", "keep_dims"}, "noop_with_empty_axes"});
}

Mapping arg_extreme(std::string_view type) {
  return one_to_one(type, {"axis", {"keepdims", "keep_dims"}, "select_last_index"});
}

/// Before opset 13, all the axes from `axis` on count as one.
void import_hardmax(Node& node) {
  if (node.opset() >= 13) {
    node.finish("hardmax", node.inputs(), node.params({"axis"}));
    return;
  }
  const std::string rows = node.add("flatten", node.inputs(), node.params({"axis"}));
  node.finish("reshape", {node.add("hardmax", {rows}), node.add("shape", node.inputs())}, {{"allow_zero", 1}});
}

void import_top_k(Node& node) {
  node.ignore("sorted");  // unsorted results may be in any order
  const std::string k = node.opset() < 10 ? node.add_ints({node.integer("k")}) : node.input(1);
  const Texts results = node.add_multiple("top_k", {node.input(0), k}, node.params({"axis", "largest"}), 2);
  node.set_output(0, results[0]);
  node.set_output(1, results[1]);
}

const OperatorRegistration kRegistration{
    {"ReduceSum", reduction("reduce_sum")},
    {"ReduceMean", reduction("reduce_mean")},
    {"ReduceProd", reduction("reduce_prod")},
    {"ReduceMax", reduction("reduce_max")},
    {"ReduceMin", reduction("reduce_min")},
    {"ReduceL1", reduction("reduce_l1")},
    {"ReduceL2", reduction("reduce_l2")},
    {"ReduceSumSquare", reduction("reduce_sum_square")},
    {"ReduceLogSum", reduction("reduce_log_sum")},
    {"ReduceLogSumExp", reduction("reduce_log_sum_exp")},
    {"CumSum", one_to_one("cum_sum", {"exclusive", "reverse"})},
    {"CumProd", one_to_one("cum_prod", {"exclusive", "reverse"})},
    {"ArgMax", arg_extreme("arg_max")},
    {"ArgMin", arg_extreme("arg_min")},
    {"Hardmax", import_hardmax},
    {"TopK", import_top_k},
};

}  // namespace
}  // namespace softneuro::onnx
