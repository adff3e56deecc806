#pragma once

#include "runtime/plan.hpp"
#include "runtime/weight_store.hpp"

namespace softneuro {

struct PlanOptions {
  int threads = 1;
  const Tuning* tuning = nullptr;
  bool lists_candidates = false;
};

/// Fuses, routes, adapts, packs, and lays out memory. The plan refers to the graph's operations, not to the graph.
Plan make_plan(const ShapedGraph& graph, const PlanOptions& options, WeightStore& weights);

}  // namespace softneuro
