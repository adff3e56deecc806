#include "tuning/heats.hpp"

#include <algorithm>
#include <chrono>
#include <map>
#include <set>

#include "runtime/planner.hpp"
#include "runtime/tensor_recycler.hpp"

namespace softneuro {
namespace {

constexpr int kMostTurns = 25;
/// After one that warms the caches.
constexpr int kTimedRunsPerTurn = 2;

struct Effort {
  int least_turns;
  double seconds_per_plan;
};
constexpr Effort kQualifyingEffort{2, 0.4};
constexpr Effort kFinalEffort{3, 1.0};

bool has_waiting(const Site& site) {
  return site.contest->has_waiting() || std::ranges::any_of(site.parts, has_waiting);
}

/// One plan of the whole model, with a waiting contender at each site that has one.
class Round {
 public:
  Round(std::span<const Course> courses, Heat heat, Engine& engine) : courses_(courses), heat_(heat) {
    for (const Course& course : courses) {
      for (const Site& site : course.sites) cover(site);
    }
    for (Contest* contest : to_advance_) contest->advance();
    const Tuning tuning{.machine = {}, .plugins = {}, .choices = choices_of(picks_)};
    for (const Course& course : courses) {
      plans_.push_back(make_plan(course.graph, {engine.threads(), &tuning}, engine.weights()));
    }
  }

  void run(Executor& executor, TensorRecycler& recycler, bool is_timed) const {
    std::vector<StepReport> steps;
    for (size_t index = 0; index < plans_.size(); ++index) {
      std::vector<const Tensor*> inputs;
      for (const Tensor& input : courses_[index].inputs) inputs.push_back(&input);
      std::deque<Tensor> results;
      std::vector<Tensor*> outputs;
      for (const TensorType& type : plans_[index].outputs) {
        outputs.push_back(&results.emplace_back(recycler.allocate(type.dtype, type.shape)));
      }
      executor.run(plans_[index], inputs, outputs, &steps);
    }
    for (const StepReport& step : steps) {
      if (is_timed && step.net == kMainNet) record(step);
    }
  }

 private:
  struct Entry {
    Contender* contender;
    double work;
  };

  void cover(const Site& site) {
    Contest& contest = *site.contest;
    if (contest.has_waiting()) {
      enter(site, contest.waiting());
      heat_ == Heat::kFinal ? void(to_advance_.insert(&contest)) : contest.advance();
    } else if (site.parts.empty() || (site.runs_by_default && !has_waiting(site))) {
      picks_.push_back({&site, &contest.stand_in()});
    } else {
      for (const Site& part : site.parts) cover(part);
    }
  }

  void enter(const Site& site, Contender& contender) {
    picks_.push_back({&site, &contender});
    if (!site.is_in_main() || contender.routine == nullptr) return;
    double work = 1;
    for (const int node : site.unit.nodes) work += site.graph->nodes[node].flops;
    entries_[site.operation().index] = {&contender, work};
  }

  /// A device's subgraph spans several sites, which share its time by their work.
  void record(const StepReport& step) const {
    for (const int32_t layer : step.layers) {
      const auto found = entries_.find(layer);
      if (found == entries_.end()) continue;
      const auto& [contender, work] = found->second;
      // It may have declined these strides.
      if (step.plugin != contender->routine->plugin || step.routine != to_string(contender->routine->descriptor)) {
        continue;
      }
      const double seconds = step.seconds * std::min(1.0, work / std::max(step.flops, 1.0));
      contender->samples.insert(std::ranges::upper_bound(contender->samples, seconds), seconds);
    }
  }

  std::span<const Course> courses_;
  Heat heat_;
  std::vector<Pick> picks_;
  std::map<int32_t, Entry> entries_;  ///< what is being timed, by the site's first layer
  std::set<Contest*> to_advance_;
  std::vector<Plan> plans_;  ///< for each course
};

}  // namespace

int time_heat(std::span<const Course> courses, Heat heat, Engine& engine) {
  std::deque<Round> rounds;
  const auto is_unfinished = [](const Course& course) { return std::ranges::any_of(course.sites, has_waiting); };
  while (std::ranges::any_of(courses, is_unfinished)) rounds.emplace_back(courses, heat, engine);

  int runs = 0;
  TensorRecycler recycler;
  const Effort& effort = heat == Heat::kFinal ? kFinalEffort : kQualifyingEffort;
  take_turns(effort.least_turns, effort.seconds_per_plan * static_cast<double>(rounds.size()), [&] {
    for (const Round& round : rounds) {
      for (int run = 0; run <= kTimedRunsPerTurn; ++run, ++runs) round.run(engine.executor(), recycler, run > 0);
    }
  });
  return runs;
}

void take_turns(int least, double seconds, const std::function<void()>& turn) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  for (int taken = 0; taken < least || (taken < kMostTurns && std::chrono::steady_clock::now() < end); ++taken) turn();
}

}  // namespace softneuro
