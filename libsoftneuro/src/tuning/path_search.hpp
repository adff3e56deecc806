// The fastest way through a graph, adapts included. It knows tensors and their states only as numbers.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <vector>

namespace softneuro {

/// One way to do the work at positions [first, end). A fused routine spans the positions of its parts.
struct PathOption {
  int first = 0;
  int end = 0;
  double seconds = 0;
  std::vector<int> inputs = {};  ///< tensors, which every path makes before `first`
  std::vector<int> outputs = {};
};

/// The state in which an option wants each input, and that in which it makes each output.
struct Placing {
  std::vector<int> inputs;
  std::vector<int> outputs;
};

struct PathProblem {
  std::vector<PathOption> options;
  /// Given the states in which the option's inputs were made. Nothing if it can't run on those.
  std::function<std::optional<Placing>(int option, const std::vector<int>& made)> place;
  /// Paid once for each tensor and wanted state, other than the one in which it was made.
  std::function<double(int tensor, int made, int wanted)> adapt_seconds;
};

struct Path {
  std::vector<int> options;  ///< from position 0 to the last, each starting where the one before it ends
  double seconds = 0;
  bool is_exact = true;
};

/// Dynamic programming over the states of the live tensors. Where a position has more than `max_states` of them, only
/// the cheapest go on, and the path is not exact. Throws if it finds no path.
Path find_fastest_path(const PathProblem& problem, size_t max_states);

}  // namespace softneuro
