// The places in a model where a routine is to be chosen.
#pragma once

#include <deque>
#include <span>
#include <vector>

#include "softneuro/session.hpp"
#include "tuning/contest.hpp"

namespace softneuro {

/// A unit, which runs as one of its contest's contenders, or else as its parts.
struct Site {
  const ShapedGraph* graph;
  Unit unit;
  Contest* contest = nullptr;
  bool runs_by_default = false;  ///< as a whole
  std::vector<Site> parts = {};  ///< none, unless the unfused form is worth trying

  const Operation& operation() const { return *graph->nodes[unit.nodes[0]].operation; }
  bool is_in_main() const { return operation().net == kMainNet; }
};

/// One segment of a model, with the tensors that it met in a real run.
struct Course {
  ShapedGraph graph;
  std::vector<Tensor> inputs;
  std::vector<Site> sites = {};
};

/// A site, and what runs there.
struct Pick {
  const Site* site;
  const Contender* contender;
};

/// Those of `main` where something runs, as they are saved.
std::vector<TunedChoice> choices_of(std::span<const Pick> picks);
/// What runs for the site in an untuned model. Every contest must hold its default, as it does in the final.
std::vector<Pick> default_picks(const Site& site);

/// Fills in the sites of the courses, and returns their contests. `default_steps` are those of an untuned run, and
/// `selections` widen the search. Outside `main`, only the default is admitted.
std::deque<Contest> find_sites(std::span<Course> courses, std::span<const StepReport> default_steps,
                               std::span<const Selection> selections, int threads);

}  // namespace softneuro
