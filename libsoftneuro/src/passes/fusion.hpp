#pragma once

#include <vector>

#include "passes/shaped_graph.hpp"

namespace softneuro {

/// Groups the nodes into units, in an order in which they can run. A value that passes between the nodes of a unit has
/// no other reader and is no output, and the nodes of a unit all have the same request. Fusion only proposes: it
/// changes no node, and each unit keeps its unfused form.
std::vector<Unit> fuse(const ShapedGraph& graph);

}  // namespace softneuro
