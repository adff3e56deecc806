#include "routing/router.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "routing/registry.hpp"

namespace softneuro {
namespace {

/// Of the matching routines that accept, those of the highest level and priority compete on cost.
std::optional<Route> best_route(const Problem& problem, const Descriptor& request, Dropped dropped) {
  std::optional<Route> best;
  const bool has_floats = problem.has_floats();
  for (const Routine* routine : Registry::instance().routines_for(problem.kind())) {
    if (mismatch(*routine, request, dropped, has_floats) != nullptr) continue;
    if (best &&
        (routine->descriptor.level < best->routine->descriptor.level || routine->priority < best->routine->priority)) {
      break;
    }
    std::unique_ptr<Kernel> kernel = routine->prepare(problem, {}).kernel;
    if (kernel == nullptr) continue;
    if (!best || kernel->needs().cost < best->kernel->needs().cost) best = Route{routine, std::move(kernel)};
  }
  const bool is_named = dropped == Dropped::kNothing && !request.aux.empty();
  if (best && best->kernel->needs().on_request != 0 && !is_named && problem.abi().layer_count > 1) return std::nullopt;
  return best;
}

std::string describe_fallback(const Descriptor& request, const Descriptor& got, bool has_floats) {
  if (got.device != request.device) return format_text("{} -> {}", request.device, got.device);
  if (!has_floats || got.dtype == request.dtype) return {};
  return format_text("{} -> {}", descriptor_dtype_name(request.dtype), descriptor_dtype_name(got.dtype));
}

}  // namespace

const char* mismatch(const Routine& routine, const Descriptor& request, Dropped dropped, bool has_floats) {
  const Descriptor& offer = routine.descriptor;
  if (offer.device != (dropped >= Dropped::kDevice ? kHostDevice : request.device)) {
    return "another device is asked for";
  }
  if (has_floats && offer.dtype != (dropped >= Dropped::kDType ? SN_FLOAT32 : request.dtype)) {
    return "another data type is asked for";
  }
  if (offer.level > request.level) return "a lower level is asked for";
  if (dropped < Dropped::kChannels && offer.channels != SN_CHANNELS_ANY && offer.channels != request.channels) {
    return "the other channel order is asked for";
  }
  if (dropped < Dropped::kAux && !request.aux.empty() && offer.aux != request.aux) {
    return "another algorithm is asked for";
  }
  return nullptr;
}

const Routine* find_routine(std::string_view kind, const TunedChoice& choice) {
  for (const Routine* routine : Registry::instance().routines_for(kind)) {
    if (routine->plugin == choice.plugin && to_string(routine->descriptor) == choice.descriptor) return routine;
  }
  return nullptr;
}

bool takes_tuning(const Node& node) { return node.operation->net == kMainNet && !node.operation->is_explicit; }

std::vector<int32_t> layers_of(const ShapedGraph& graph, const Unit& unit) {
  std::vector<int32_t> layers(unit.nodes.size());
  std::ranges::transform(unit.nodes, layers.begin(), [&](int node) { return graph.nodes[node].operation->index; });
  return layers;
}

std::unique_ptr<Problem> rough_problem(const ShapedGraph& graph, const Unit& unit, int threads) {
  return std::make_unique<Problem>(
      graph, unit, [&](int value) { return row_major_strides(graph.values[value].shape); }, threads);
}

std::optional<Window> find_window(const ShapedGraph& graph, const Node& node, const Strides& source, size_t index) {
  std::vector<TensorView> inputs(node.inputs.size());
  std::vector<Strides> strides(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (node.inputs[i] == kNone) continue;
    const Value& value = graph.values[node.inputs[i]];
    strides[i] = i == 0 ? source : row_major_strides(value.shape);
    inputs[i] = {value.dtype, value.shape, strides[i], value.constant.data(), true};
  }
  return node.type().view({node.params, inputs, node.outputs.size()}, index, graph.values[node.outputs[index]].shape);
}

Router::Router(const ShapedGraph& graph, const Tuning* tuning, int threads)
    : graph_(graph), threads_(threads), tuned_(graph.nodes.size()) {
  if (tuning == nullptr) return;
  std::unordered_map<int, const TunedChoice*> by_layer;
  for (const TunedChoice& choice : tuning->choices) {
    for (const int layer : choice.layers) by_layer[layer] = &choice;
  }
  for (size_t node = 0; node < tuned_.size(); ++node) {
    if (takes_tuning(graph.nodes[node])) tuned_[node] = by_layer[graph.nodes[node].operation->index];
  }
}

Descriptor Router::request_of(int node) const {
  const TunedChoice* choice = tuned_[node];
  return choice == nullptr ? graph_.nodes[node].operation->request : parse_selection(choice->descriptor).descriptor;
}

bool Router::subgraph_accepts(int node) const {
  const Descriptor request = request_of(node);
  if (request.device == kHostDevice) return false;
  const auto accepts = [&](std::string_view kind, Dropped dropped) {
    return best_route(*rough_problem(graph_, {kind, {node}}, threads_), request, dropped).has_value();
  };
  // The data type is given up before the device, but not where the layer's own routine keeps it.
  return accepts(kSubgraphKind, Dropped::kChannels) ||
         (accepts(kSubgraphKind, Dropped::kDType) && !accepts(graph_.nodes[node].type().name, Dropped::kChannels));
}

size_t Router::subgraph_share(const Unit& unit) const {
  if (!has_tuned_node(unit)) return std::ranges::count_if(unit.nodes, [&](int node) { return subgraph_accepts(node); });
  const TunedChoice* choice = choice_for(unit);
  return choice != nullptr && find_routine(unit.kind, *choice) == nullptr ? unit.nodes.size() : 0;
}

std::vector<Unit> Router::gather_subgraphs(std::vector<Unit> units) const {
  if (Registry::instance().routines_for(kSubgraphKind).empty()) return units;
  std::vector<Unit> gathered;
  const auto gather = [&](const auto& self, Unit unit) -> void {
    const size_t accepted = subgraph_share(unit);
    if (accepted == 0) {
      gathered.push_back(std::move(unit));
    } else if (accepted < unit.nodes.size()) {
      for (Unit& part : unit.parts) self(self, std::move(part));
    } else {
      const bool continues = !gathered.empty() && gathered.back().kind == kSubgraphKind &&
                             request_of(gathered.back().nodes[0]) == request_of(unit.nodes[0]);
      Unit& subgraph = continues ? gathered.back() : gathered.emplace_back(Unit{kSubgraphKind, {}});
      subgraph.nodes.insert(subgraph.nodes.end(), unit.nodes.begin(), unit.nodes.end());
      subgraph.parts.push_back(std::move(unit));
    }
  };
  for (Unit& unit : units) gather(gather, std::move(unit));
  return gathered;
}

bool Router::any_part_runs(const Unit& unit, const Descriptor& request, Dropped dropped) const {
  return std::ranges::any_of(unit.parts, [&](const Unit& part) {
    return best_route(*rough_problem(graph_, part, threads_), request, dropped) ||
           any_part_runs(part, request, dropped);
  });
}

const TunedChoice* Router::choice_for(const Unit& unit) const {
  const TunedChoice* choice = tuned_[unit.nodes[0]];
  const bool fits = choice != nullptr && (unit.kind == kSubgraphKind || choice->layers == layers_of(graph_, unit));
  return fits ? choice : nullptr;
}

bool Router::has_tuned_node(const Unit& unit) const {
  return std::ranges::any_of(unit.nodes, [&](int node) { return tuned_[node] != nullptr; });
}

std::optional<Route> Router::route(const Unit& unit, const Problem& problem) const {
  if (const TunedChoice* choice = choice_for(unit)) {
    if (const Routine* routine = find_routine(unit.kind, *choice)) {
      std::unique_ptr<Kernel> kernel = routine->prepare(problem, choice->settings).kernel;
      if (kernel != nullptr) return Route{routine, std::move(kernel)};
    }
  } else if (!unit.parts.empty() && has_tuned_node(unit)) {
    return std::nullopt;
  }

  const Descriptor& request = problem.first_node()->operation->request;
  for (const Dropped dropped :
       {Dropped::kNothing, Dropped::kAux, Dropped::kChannels, Dropped::kDType, Dropped::kDevice}) {
    if (std::optional<Route> route = best_route(problem, request, dropped)) {
      route->fallback = describe_fallback(request, route->routine->descriptor, problem.has_floats());
      return route;
    }
    // Keeping to the descriptor comes before fusing.
    if (any_part_runs(unit, request, dropped)) break;
  }
  return std::nullopt;
}

std::vector<Candidate> Router::candidates(const Problem& problem) const {
  const Descriptor& request = problem.first_node()->operation->request;
  std::vector<Candidate> candidates;
  const auto consider = [&](std::string_view kind) {
    for (const Routine* routine : Registry::instance().routines_for(kind)) {
      const char* excluded = mismatch(*routine, request, Dropped::kNothing, problem.has_floats());
      candidates.push_back({to_string(routine->descriptor), routine->plugin,
                            excluded != nullptr ? excluded : routine->prepare(problem, {}).refusal});
    }
  };
  consider(problem.kind());
  if (problem.kind() != kSubgraphKind && request.device != kHostDevice) consider(kSubgraphKind);
  return candidates;
}

std::optional<Route> Router::route_adapt(const Problem& problem, const Device* device, sn_level level) {
  for (const Routine* routine : Registry::instance().routines_for("adapt")) {
    if (routine->device != device || routine->descriptor.level > level) continue;
    if (std::unique_ptr<Kernel> kernel = routine->prepare(problem, {}).kernel) return Route{routine, std::move(kernel)};
  }
  return std::nullopt;
}

}  // namespace softneuro
