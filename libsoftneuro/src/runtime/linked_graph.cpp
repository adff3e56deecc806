#include "runtime/linked_graph.hpp"

#include <algorithm>
#include <deque>
#include <unordered_map>

#include "layers/evaluate.hpp"
#include "layers/validate.hpp"

namespace softneuro {
namespace {

constexpr std::string_view kPreprocessScope = "preprocess/";

class Linker {
 public:
  explicit Linker(const std::function<void(Operation&)>& assign) : assign_(assign) {}

  LinkedGraph link(const Chain& chain) && {
    if (chain.preprocess != nullptr) {
      add_net(*chain.preprocess);
      preprocess_scope_ = scope_;
    }
    graph_.main_inputs = add_net(*chain.main);
    std::vector<LinkedPort> fetched;
    for (const std::string& name : chain.fetch) {
      if (!scope_.contains(name)) {
        fail<UsageError>("Net '{}' has no tensor named '{}'; import may have folded it away", chain.main->name, name);
      }
      fetched.push_back({{.name = name, .has_dtype = false, .has_shape = false}, scope_[name]});
    }
    if (chain.postprocess != nullptr) add_net(*chain.postprocess);
    graph_.outputs.insert(graph_.outputs.end(), fetched.begin(), fetched.end());
    drop_unused();
    return std::move(graph_);
  }

 private:
  int define(const std::string& name, Tensor weight = {}) {
    graph_.symbols.push_back({name, std::move(weight)});
    return scope_[name] = static_cast<int>(graph_.symbols.size()) - 1;
  }

  /// Returns its sources. The outputs so far feed them, and those left over stay outputs, after the Net's own.
  std::vector<LinkedPort> add_net(Net net) {
    complete_net(net);
    scope_.clear();
    for (const auto& [name, weight] : net.weights) define(name, weight);
    std::deque<LinkedPort> feeds(graph_.outputs.begin(), graph_.outputs.end());
    graph_.outputs.clear();

    const std::vector<Port> source_ports = net.inputs();
    const std::vector<Port> sink_ports = net.outputs();
    std::vector<LinkedPort> sources;
    for (size_t index = 0; index < net.layers.size(); ++index) {
      Layer& layer = net.layers[index];
      if (layer.type == "source") {
        const Port& port = source_ports[sources.size()];
        sources.push_back({port, scope_[layer.outputs[0]] = feed(port, feeds)});
      } else if (layer.type == "sink") {
        graph_.outputs.push_back({sink_ports[graph_.outputs.size()], scope_[layer.inputs[0]]});
      } else {
        add_layer(std::move(layer), net.name, static_cast<int>(index));
      }
    }
    graph_.outputs.insert(graph_.outputs.end(), feeds.begin(), feeds.end());
    return sources;
  }

  int feed(const Port& port, std::deque<LinkedPort>& feeds) {
    if (port.name.starts_with(kPreprocessScope)) {
      const auto found = preprocess_scope_.find(port.name.substr(kPreprocessScope.size()));
      if (found != preprocess_scope_.end()) return found->second;
    } else if (!feeds.empty()) {
      const int symbol = feeds.front().symbol;
      feeds.pop_front();
      return symbol;
    }
    graph_.symbols.push_back({port.name});
    graph_.inputs.push_back({port, static_cast<int>(graph_.symbols.size()) - 1});
    return graph_.inputs.back().symbol;
  }

  void add_layer(Layer layer, const std::string& net, int index) {
    const LayerType* type = find_layer_type(layer.type);
    LinkedOperation operation{{std::move(layer), type, net, index}};
    std::vector<Tensor> constants;
    bool is_constant = type->run_dynamic == nullptr;
    for (const std::string& name : operation.layer.inputs) {
      operation.inputs.push_back(name.empty() ? kNone : scope_[name]);
      constants.push_back(name.empty() ? Tensor() : graph_.symbols[scope_[name]].weight);
      is_constant &= name.empty() || constants.back().defined();
    }
    constants =
        is_constant ? evaluate_layer(operation.layer, constants) : std::vector<Tensor>(operation.layer.outputs.size());
    for (size_t i = 0; i < constants.size(); ++i) {
      operation.outputs.push_back(define(operation.layer.outputs[i], constants[i]));
    }
    if (is_constant) return;
    assign_(operation);
    graph_.operations.push_back(std::move(operation));
  }

  void drop_unused() {
    std::vector<bool> is_used(graph_.symbols.size());
    for (const LinkedPort& output : graph_.outputs) is_used[output.symbol] = true;
    const auto is_unused = [&](const LinkedOperation& operation) {
      return std::ranges::none_of(operation.outputs, [&](int symbol) { return is_used[symbol]; });
    };
    for (size_t index = graph_.operations.size(); index-- > 0;) {
      if (is_unused(graph_.operations[index])) continue;
      for (const int symbol : graph_.operations[index].inputs) {
        if (symbol != kNone) is_used[symbol] = true;
      }
    }
    std::erase_if(graph_.operations, is_unused);
    for (size_t symbol = 0; symbol < is_used.size(); ++symbol) {
      if (!is_used[symbol]) graph_.symbols[symbol].weight = {};
    }
  }

  const std::function<void(Operation&)>& assign_;
  LinkedGraph graph_;
  std::unordered_map<std::string, int> scope_;  ///< of the Net being added
  std::unordered_map<std::string, int> preprocess_scope_;
};

}  // namespace

LinkedGraph link(const Chain& chain, const std::function<void(Operation&)>& assign) {
  return Linker(assign).link(chain);
}

}  // namespace softneuro
