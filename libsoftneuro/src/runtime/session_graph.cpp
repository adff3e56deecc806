#include "runtime/session_graph.hpp"

#include <algorithm>
#include <utility>

#include "graph/text.hpp"
#include "routing/registry.hpp"
#include "runtime/segments.hpp"

namespace softneuro {
namespace {

const Net& chosen_net(const Dnn& dnn, const std::string& net) {
  const std::string_view name = net.empty() ? kMainNet : net;
  if (const Net* found = dnn.find_net(name)) return *found;
  std::vector<std::string_view> names(dnn.nets.size());
  std::ranges::transform(dnn.nets, names.begin(), &Net::name);
  fail<UsageError>("the model has no Net named '{}'; it has: {}", name, join(names, ", "));
}

}  // namespace

std::vector<Selection> parse_selections(const Dnn& dnn, std::span<const std::string> descriptors,
                                        const std::string& net) {
  const Net& main = chosen_net(dnn, net);
  std::vector<Selection> selections;
  for (const std::string& text : descriptors) {
    const Selection& selection = selections.emplace_back(parse_selection(text));
    Registry::instance().require(selection.descriptor);
    for (const Selection::Range& range : selection.ranges) {
      if (std::cmp_less(range.last, main.layers.size())) continue;
      fail<UsageError>("descriptor '{}': Net '{}' has only {} layers", text, main.name, main.layers.size());
    }
  }
  return selections;
}

LinkedGraph link_for_session(const Dnn& dnn, const SessionOptions& options) {
  Chain chain{.main = &chosen_net(dnn, options.net), .fetch = options.fetch};
  if (options.net.empty()) {
    chain.preprocess = dnn.find_net(kPreprocessNet);
    chain.postprocess = dnn.find_net(kPostprocessNet);
  }
  const std::vector<Selection> selections = parse_selections(dnn, options.routines, options.net);
  return link(chain, [&](Operation& operation) {
    const bool is_main = operation.net == chain.main->name;
    operation.is_exempt = operation.net == kPreprocessNet || operation.net == kPostprocessNet;
    for (const Selection& selection : selections) {
      if (is_main ? !selection.names(operation.index) : !selection.ranges.empty()) continue;
      operation.request = selection.descriptor;
      operation.is_explicit = true;
    }
  });
}

void check_inputs(const LinkedGraph& graph, std::span<const Tensor> inputs) {
  if (inputs.size() != graph.inputs.size()) {
    fail<UsageError>("the model takes {} inputs, not {}", graph.inputs.size(), inputs.size());
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Port& port = graph.inputs[i].port;
    if (!inputs[i].defined()) fail<UsageError>("input '{}' is missing", port.name);
    check_port(port, inputs[i].dtype(), inputs[i].shape());
  }
}

}  // namespace softneuro
