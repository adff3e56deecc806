#include "tuning/sites.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "passes/fusion.hpp"
#include "routing/router.hpp"

namespace softneuro {
namespace {

/// The nodes' types and parameters, and their tensors' types and shapes, are the same.
bool are_identical(const Site& first, const Site& second) {
  const auto same_value = [&](int left, int right) {
    if (left == kNone || right == kNone) return left == right;
    const Value& a = first.graph->values[left];
    const Value& b = second.graph->values[right];
    return a.dtype == b.dtype && a.shape == b.shape && a.constant.defined() == b.constant.defined();
  };
  const auto same_node = [&](int left, int right) {
    const Node& a = first.graph->nodes[left];
    const Node& b = second.graph->nodes[right];
    return &a.type() == &b.type() && std::ranges::equal(a.inputs, b.inputs, same_value) &&
           std::ranges::equal(a.outputs, b.outputs, same_value) && std::ranges::equal(a.params, b.params);
  };
  return first.unit.kind == second.unit.kind && std::ranges::equal(first.unit.nodes, second.unit.nodes, same_node);
}

class SiteFinder {
 public:
  SiteFinder(std::span<const StepReport> default_steps, std::span<const Selection> selections, int threads)
      : selections_(selections), threads_(threads) {
    for (const StepReport& step : default_steps) default_steps_[{step.net, step.layers}] = &step;
  }

  /// `within_default` tells that by default the unit runs as part of a larger one.
  Site make_site(const ShapedGraph& graph, const Unit& unit, bool is_top, bool within_default) {
    Site site{&graph, unit};
    const auto step = default_steps_.find({site.operation().net, layers_of(graph, unit)});
    site.runs_by_default = step != default_steps_.end();
    const std::vector<Descriptor> requests = requests_for(site);
    const std::vector<Contender> contenders =
        contenders_for(site, requests, site.runs_by_default ? step->second : nullptr, is_top);
    site.contest = contest_for(site, contenders);

    within_default |= site.runs_by_default;
    const auto is_served = [&](const Descriptor& request) {
      return std::ranges::any_of(contenders, [&](const Contender& contender) {
        return contender.routine != nullptr && contender.routine->descriptor.device == request.device &&
               contender.routine->descriptor.dtype == request.dtype;
      });
    };
    // An epilogue is never faster apart, if a routine takes it.
    const bool is_composite = unit.kind != site.operation().type->name;
    if (!within_default || (site.is_in_main() && is_composite) || !std::ranges::all_of(requests, is_served)) {
      for (const Unit& part : unit.parts) site.parts.push_back(make_site(graph, part, false, within_default));
    }
    return site;
  }

  std::deque<Contest> contests() && { return std::move(contests_); }

 private:
  struct Known {
    Site site;
    std::vector<Contender> contenders;
  };

  std::vector<Descriptor> requests_for(const Site& site) const {
    if (!site.is_in_main()) return {};
    std::vector<Descriptor> requests(1);
    const std::vector<int32_t> layers = layers_of(*site.graph, site.unit);
    for (const Selection& selection : selections_) {
      if (std::ranges::all_of(layers, [&](int32_t layer) { return selection.names(layer); })) {
        requests.push_back(selection.descriptor);
      }
    }
    return requests;
  }

  std::vector<Contender> contenders_for(const Site& site, std::span<const Descriptor> requests,
                                        const StepReport* default_step, bool is_top) const {
    const Unit& unit = site.unit;
    const Contender idle{.is_default = default_step != nullptr};
    if (site.operation().type->view != nullptr) return {idle};

    std::vector<const Routine*> routines = admissible_routines(*rough_problem(*site.graph, unit, threads_), requests);
    if (is_top && requests.size() > 1) add_subgraph_routines(site, requests, routines);
    std::vector<Contender> contenders;
    if (unit.kind == "concat" && unit.parts.empty()) {
      std::erase_if(routines, [](const Routine* routine) { return routine->device == nullptr; });
      contenders.push_back(idle);
    } else if (default_step != nullptr) {
      const Routine* routine = find_routine(unit.kind, {{}, default_step->routine, default_step->plugin});
      std::erase(routines, routine);
      contenders.push_back({.routine = routine, .is_default = true});
    }
    for (const Routine* routine : routines) contenders.push_back({routine});
    return contenders;
  }

  void add_subgraph_routines(const Site& site, std::span<const Descriptor> requests,
                             std::vector<const Routine*>& routines) const {
    const auto admitted = [&](std::vector<int> nodes) {
      return admissible_routines(*rough_problem(*site.graph, {kSubgraphKind, std::move(nodes)}, threads_), requests);
    };
    // As in any plan, such a routine is offered each layer alone first.
    if (std::ranges::any_of(site.unit.nodes, [&](int node) { return admitted({node}).empty(); })) return;
    for (const Routine* routine : admitted(site.unit.nodes)) {
      // A saved choice would name the routine of the unit's own kind.
      if (find_routine(site.unit.kind, {{}, to_string(routine->descriptor), routine->plugin}) == nullptr) {
        routines.push_back(routine);
      }
    }
  }

  Contest* contest_for(const Site& site, const std::vector<Contender>& contenders) {
    const auto same = [](const Contender& a, const Contender& b) {
      return a.routine == b.routine && a.is_default == b.is_default;
    };
    for (size_t index = 0; index < known_.size(); ++index) {
      const Known& known = known_[index];
      if (known.site.is_in_main() == site.is_in_main() && std::ranges::equal(known.contenders, contenders, same) &&
          are_identical(known.site, site)) {
        return &contests_[index];
      }
    }
    known_.push_back({site, contenders});
    return &contests_.emplace_back(rough_problem(*site.graph, site.unit, threads_), contenders);
  }

  std::span<const Selection> selections_;
  int threads_;
  std::map<std::pair<std::string, std::vector<int32_t>>, const StepReport*> default_steps_;  ///< by Net and layers
  std::deque<Contest> contests_;
  std::vector<Known> known_;  ///< for each contest
};

}  // namespace

std::vector<TunedChoice> choices_of(std::span<const Pick> picks) {
  std::vector<TunedChoice> choices;
  for (const auto& [site, contender] : picks) {
    if (!site->is_in_main() || contender->routine == nullptr) continue;
    choices.push_back({layers_of(*site->graph, site->unit), to_string(contender->routine->descriptor),
                       contender->routine->plugin, contender->settings});
  }
  return choices;
}

std::vector<Pick> default_picks(const Site& site) {
  if (site.runs_by_default) return {{&site, &site.contest->stand_in()}};
  std::vector<Pick> picks;
  for (const Site& part : site.parts) std::ranges::copy(default_picks(part), std::back_inserter(picks));
  return picks;
}

std::deque<Contest> find_sites(std::span<Course> courses, std::span<const StepReport> default_steps,
                               std::span<const Selection> selections, int threads) {
  SiteFinder finder(default_steps, selections, threads);
  for (Course& course : courses) {
    for (const Unit& unit : fuse(course.graph)) {
      course.sites.push_back(finder.make_site(course.graph, unit, true, false));
    }
  }
  return std::move(finder).contests();
}

}  // namespace softneuro
