#include "tuning/assignment.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "routing/layout.hpp"
#include "routing/router.hpp"
#include "tuning/path_search.hpp"

namespace softneuro {
namespace {

/// Enough for ten live tensors with two states each.
constexpr size_t kMaxStates = 1024;

/// The search's tensors are the graph's values, less the constants. Its first option makes the graph's inputs, and its
/// last reads the outputs. The placings foresee what the planner does.
class Assigner {
 public:
  Assigner(const Course& course, TensorStates& states, int threads)
      : course_(course), graph_(course.graph), states_(states), threads_(threads) {}

  Assignment assign() && {
    add_border({.outputs = variables(graph_.inputs)});
    for (size_t index = 0; index < course_.sites.size(); ++index) add_site(course_.sites[index], index);
    add_border({.inputs = variables(graph_.outputs)});
    problem_.place = [this](int option, const std::vector<int>& made) { return place(option, made); };
    problem_.adapt_seconds = [this](int, int made, int wanted) { return states_.adapt_seconds(made, wanted); };

    const Path path = find_fastest_path(problem_, kMaxStates);
    Assignment assignment{std::vector<std::vector<Pick>>(course_.sites.size()), path.is_exact};
    for (const int option : path.options) {
      const auto& [pick, top] = meanings_[option];
      if (pick.site != nullptr) assignment.picks[top].push_back(pick);
    }
    return assignment;
  }

 private:
  struct Meaning {
    Pick pick = {};  ///< null for the first option and the last
    size_t top = 0;  ///< the course's site that it is, or is part of
  };

  bool is_constant(int value) const { return graph_.values[value].constant.defined(); }

  std::vector<int> variables(std::span<const int> values) const {
    std::vector<int> found;
    std::ranges::copy_if(values, std::back_inserter(found), [&](int value) { return !is_constant(value); });
    return found;
  }

  void add_border(PathOption option) {
    option.first = position_;
    option.end = ++position_;
    problem_.options.push_back(std::move(option));
    meanings_.emplace_back();
  }

  void add_site(const Site& site, size_t top) {
    const int first = position_;
    for (const Site& part : site.parts) add_site(part, top);
    if (site.parts.empty()) ++position_;
    const std::unique_ptr<Problem> problem = rough_problem(graph_, site.unit, threads_);
    for (const Contender& contender : site.contest->contenders()) {
      const double seconds = contender.seconds() + (contender.is_default ? 0 : contender.noise());
      if (std::isinf(seconds)) continue;
      problem_.options.push_back(
          {first, position_, seconds, variables(problem->inputs()), variables(problem->outputs())});
      meanings_.push_back({{&site, &contender}, top});
    }
  }

  std::optional<Placing> place(int index, const std::vector<int>& made) {
    const PathOption& option = problem_.options[index];
    const auto& [site, contender] = meanings_[index].pick;
    if (site == nullptr) return place_plainly(option, made);
    const Node& node = graph_.nodes[site->unit.nodes[0]];
    if (contender->routine == nullptr) {
      if (made.empty()) return place_plainly(option, made);
      return node.type().view != nullptr ? place_view(node, made) : place_concat(node, made);
    }
    std::optional<Placing> placing = place_routine(site->unit, *contender, option, made);
    // Where the default declines, the router finds another routine.
    return placing || !contender->is_default ? placing : place_plainly(option, made);
  }

  /// On the host, dense and row-major.
  Placing place_plainly(const PathOption& option, const std::vector<int>& made) {
    Placing placing;
    for (size_t i = 0; i < made.size(); ++i) {
      const DType dtype = graph_.values[option.inputs[i]].dtype;
      placing.inputs.push_back(states_.adapted(made[i], row_major_placement(dtype), nullptr));
    }
    for (const int output : option.outputs) {
      const Value& value = graph_.values[output];
      placing.outputs.push_back(states_.dense(value.shape, row_major_placement(value.dtype), nullptr));
    }
    return placing;
  }

  std::optional<Placing> place_routine(const Unit& unit, const Contender& contender, const PathOption& option,
                                       const std::vector<int>& made) {
    const auto strides_of = [&](int value) {
      return states_[made[std::ranges::find(option.inputs, value) - option.inputs.begin()]].strides;
    };
    const Routine& routine = *contender.routine;
    const Problem problem(graph_, {routine.layer_type, unit.nodes}, strides_of, threads_);
    const std::unique_ptr<Kernel> kernel = routine.prepare(problem, contender.settings).kernel;
    if (kernel == nullptr) return std::nullopt;
    Placing placing;
    const sn_placement* placement = kernel->needs().placements;
    for (const int value : problem.inputs()) {
      if (!is_constant(value)) {
        placing.inputs.push_back(states_.adapted(made[placing.inputs.size()], *placement, routine.device));
      }
      ++placement;
    }
    for (const int value : problem.outputs()) {
      if (!is_constant(value)) {
        placing.outputs.push_back(states_.dense(graph_.values[value].shape, *placement, routine.device));
      }
      ++placement;
    }
    return placing;
  }

  Placing place_view(const Node& node, const std::vector<int>& made) {
    Placing placing{made, {}};
    for (size_t index = 0; index < node.outputs.size(); ++index) {
      if (is_constant(node.outputs[index])) continue;
      const TensorState& source = states_[made[0]];
      std::optional<Window> window = find_window(graph_, node, source.strides, index);
      if (!window) {
        placing.inputs[0] = states_.adapted(made[0], row_major_placement(source.dtype), source.device);
        window = find_window(graph_, node, states_[placing.inputs[0]].strides, index);
      }
      const Shape& shape = graph_.values[node.outputs[index]].shape;
      const Strides strides = window ? window->strides : row_major_strides(shape);
      placing.outputs.push_back(states_.number({source.device, source.dtype, shape, strides}));
    }
    return placing;
  }

  /// The result lies on the host, in the order of the largest input. Inputs in that order are made in their places.
  Placing place_concat(const Node& node, const std::vector<int>& made) {
    const int64_t axis = node.params.integer("axis");
    const TensorState& model =
        states_[std::ranges::max(made, {}, [&](int state) { return states_[state].shape[axis]; })];
    const Value& output = graph_.values[node.outputs[0]];
    const bool is_plain = same_strides(model.shape, model.strides, row_major_strides(model.shape));
    const sn_placement placement =
        is_plain ? row_major_placement(output.dtype) : placement_like(output.dtype, model.shape, model.strides);
    Placing placing{{}, {states_.dense(output.shape, placement, nullptr)}};
    for (const int state : made) placing.inputs.push_back(states_.adapted(state, placement, nullptr));
    return placing;
  }

  const Course& course_;
  const ShapedGraph& graph_;
  TensorStates& states_;
  int threads_;
  PathProblem problem_;
  std::vector<Meaning> meanings_;  ///< for each option
  int position_ = 0;
};

}  // namespace

Assignment assign_contenders(const Course& course, TensorStates& states, int threads) {
  return Assigner(course, states, threads).assign();
}

}  // namespace softneuro
