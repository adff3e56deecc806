// One or more Nets joined into one graph, with numbers in place of names. It doesn't depend on shapes.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "passes/shaped_graph.hpp"

namespace softneuro {

struct LinkedOperation : Operation {
  std::vector<int> inputs = {};  ///< symbols; kNone for one that is left out
  std::vector<int> outputs = {};
};

struct Symbol {
  std::string name;
  Tensor weight = {};  ///< defined for a constant
};

struct LinkedPort {
  Port port;
  int symbol;
};

struct LinkedGraph {
  std::vector<Symbol> symbols;
  std::vector<LinkedOperation> operations;  ///< no source, no sink, none that is constant, none that is unused
  std::vector<LinkedPort> inputs;
  std::vector<LinkedPort> outputs;
  std::vector<LinkedPort> main_inputs;  ///< whether the caller or the preprocess Net feeds them
};

struct Chain {
  const Net* preprocess = nullptr;
  const Net* main = nullptr;
  const Net* postprocess = nullptr;
  std::span<const std::string> fetch = {};  ///< tensors of `main` to append to the outputs
};

/// The sinks of `preprocess` feed the first sources of `main`, and the sinks of `main` feed the sources of
/// `postprocess`, except that one named "preprocess/NAME" reads that Net's tensor NAME. Sources that nothing feeds are
/// inputs. `assign` sets what is asked of each operation.
LinkedGraph link(const Chain& chain, const std::function<void(Operation&)>& assign);

}  // namespace softneuro
