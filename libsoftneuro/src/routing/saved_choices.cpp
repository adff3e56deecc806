#include "routing/saved_choices.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "passes/fusion.hpp"
#include "routing/router.hpp"

namespace softneuro {
namespace {

bool can_run(const ShapedGraph& graph, const Unit& unit, const TunedChoice& choice, int threads) try {
  const Routine* routine = find_routine(unit.kind, choice);
  if (routine == nullptr) routine = find_routine(kSubgraphKind, choice);
  if (routine == nullptr) return false;
  if (routine->device != nullptr) routine->device->open();
  const std::unique_ptr<Problem> problem = rough_problem(graph, {routine->layer_type, unit.nodes}, threads);
  return routine->prepare(*problem, choice.settings).kernel != nullptr;
} catch (const Error&) {
  return false;
}

}  // namespace

SiftedChoices sift_choices(const ShapedGraph& graph, const std::vector<TunedChoice>& choices, int threads) {
  std::set<int32_t> tunable_layers;
  for (const Node& node : graph.nodes) {
    if (takes_tuning(node)) tunable_layers.insert(node.operation->index);
  }
  std::map<std::vector<int32_t>, const TunedChoice*> by_layers;
  for (const TunedChoice& choice : choices) {
    if (std::ranges::any_of(choice.layers, [&](int32_t layer) { return tunable_layers.contains(layer); })) {
      by_layers[choice.layers] = &choice;
    }
  }

  SiftedChoices sifted;
  const auto sift = [&](const auto& self, const Unit& unit) -> void {
    const auto found = by_layers.find(layers_of(graph, unit));
    if (found != by_layers.end() && can_run(graph, unit, *found->second, threads)) {
      return sifted.usable.push_back(*found->second);
    }
    for (const Unit& part : unit.parts) self(self, part);
  };
  for (const Unit& unit : fuse(graph)) {
    if (takes_tuning(graph.nodes[unit.nodes[0]])) sift(sift, unit);
  }
  sifted.unusable = by_layers.size() - sifted.usable.size();
  return sifted;
}

}  // namespace softneuro
