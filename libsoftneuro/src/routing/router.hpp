// From a unit and the descriptor asked of it to a routine.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "routing/routine.hpp"
#include "softneuro/dnn.hpp"
#include "softneuro/session.hpp"

namespace softneuro {

struct Route {
  const Routine* routine = nullptr;
  std::unique_ptr<Kernel> kernel = nullptr;
  std::string fallback = {};  ///< "float16 -> float32", if the data type or the device is not the one asked for
};

/// How much of a descriptor has been given up. Each stage includes those before it.
enum class Dropped : uint8_t { kNothing, kAux, kChannels, kDType, kDevice };

/// Why the descriptor rules the routine out, or null.
const char* mismatch(const Routine& routine, const Descriptor& request, Dropped dropped, bool has_floats);

/// The routine that a saved choice names, or null.
const Routine* find_routine(std::string_view kind, const TunedChoice& choice);

/// Whether saved tuning applies to it.
bool takes_tuning(const Node& node);
/// The nodes' indices in their Net, as a saved choice lists them.
std::vector<int32_t> layers_of(const ShapedGraph& graph, const Unit& unit);
/// With every input dense and row-major.
std::unique_ptr<Problem> rough_problem(const ShapedGraph& graph, const Unit& unit, int threads);
/// Output `index` of a view, whose first input has these strides. Nothing if that input must be made dense first.
std::optional<Window> find_window(const ShapedGraph& graph, const Node& node, const Strides& source, size_t index);

class Router {
 public:
  /// `tuning` may be null. Its choices are among those that sift_choices lets through.
  Router(const ShapedGraph& graph, const Tuning* tuning, int threads);

  /// Gathers each unbroken run of units that a device's subgraph routine accepts into one unit.
  std::vector<Unit> gather_subgraphs(std::vector<Unit> units) const;

  /// No route means that the unit runs unfused: as its parts or, for a view, as no step at all.
  std::optional<Route> route(const Unit& unit, const Problem& problem) const;
  /// Every routine for the unit's kind, with the reason why it would not run it.
  std::vector<Candidate> candidates(const Problem& problem) const;

  /// Null if `device` has no adapt routine that can. The host always can.
  static std::optional<Route> route_adapt(const Problem& problem, const Device* device, sn_level level);

 private:
  /// The descriptor that applies to a node: its saved choice's, or else its request.
  Descriptor request_of(int node) const;
  bool any_part_runs(const Unit& unit, const Descriptor& request, Dropped dropped) const;
  bool subgraph_accepts(int node) const;
  /// How many of the unit's nodes go to a subgraph routine.
  size_t subgraph_share(const Unit& unit) const;
  /// The saved choice for just this unit, or for the first of those that a subgraph gathers. Null if there is none.
  const TunedChoice* choice_for(const Unit& unit) const;
  bool has_tuned_node(const Unit& unit) const;

  const ShapedGraph& graph_;
  int threads_;
  std::vector<const TunedChoice*> tuned_;  ///< for each node
};

}  // namespace softneuro
