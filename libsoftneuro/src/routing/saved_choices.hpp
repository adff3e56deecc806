// Saved tuning comes from a file, and perhaps from before a plugin or a device changed.
#pragma once

#include <vector>

#include "passes/shaped_graph.hpp"
#include "softneuro/dnn.hpp"

namespace softneuro {

struct SiftedChoices {
  std::vector<TunedChoice> usable;  ///< each names a unit, and a routine that accepts it; no two overlap
  size_t unusable = 0;              ///< not counting those for layers outside the graph, or under a descriptor
};

SiftedChoices sift_choices(const ShapedGraph& graph, const std::vector<TunedChoice>& choices, int threads);

}  // namespace softneuro
