// From a model and a session's options to the graph that runs.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "runtime/linked_graph.hpp"
#include "softneuro/session.hpp"

namespace softneuro {

/// Throws unless something offers what each descriptor asks for, and the Net (`main`, for "") has the layers it names.
std::vector<Selection> parse_selections(const Dnn& dnn, std::span<const std::string> descriptors,
                                        const std::string& net);

LinkedGraph link_for_session(const Dnn& dnn, const SessionOptions& options);

/// Throws unless the tensors may feed the graph.
void check_inputs(const LinkedGraph& graph, std::span<const Tensor> inputs);

}  // namespace softneuro
