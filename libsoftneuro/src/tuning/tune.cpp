#include "softneuro/tune.hpp"

#include <algorithm>
#include <utility>

#include "graph/text.hpp"
#include "routing/router.hpp"
#include "runtime/program.hpp"
#include "runtime/session_graph.hpp"
#include "softneuro/measure.hpp"
#include "tuning/assignment.hpp"
#include "tuning/heats.hpp"

namespace softneuro {
namespace {

/// Once the heats have added this much memory, the next packs its weights anew, and those of the losers are freed.
constexpr int64_t kSpareBytes = int64_t{1} << 30;

constexpr int kLeastConfirmingTurns = 5;
constexpr double kConfirmingSeconds = 3;
constexpr int kConfirmingRunsPerTurn = 3;
/// A smaller gain, end to end, can't be told from noise.
constexpr double kLeastGain = 0.005;

std::string describe(std::span<const Pick> picks) {
  std::vector<std::string> texts;
  for (const Pick& pick : picks) texts.push_back(pick.contender->describe());
  return join(texts, " + ");
}

double seconds_of(std::span<const Pick> picks) {
  double seconds = 0;
  for (const Pick& pick : picks) seconds += pick.contender->seconds();
  return seconds;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

class Tuner {
 public:
  Tuner(Dnn dnn, std::span<const Tensor> inputs, const TuneOptions& options)
      : dnn_(std::move(dnn)),
        inputs_(inputs),
        options_(options),
        session_{
            .threads = options.threads, .net = std::string(options.main_only ? kMainNet : ""), .note = options.note} {
    dnn_.tunings.clear();
  }

  std::pair<Tuning, TuneReport> tune() && {
    search();
    confirm();
    return {std::move(tuning_), std::move(report_)};
  }

 private:
  void search() {
    const std::vector<Selection> selections = parse_selections(dnn_, options_.routines, session_.net);
    Engine engine(session_, {});
    const Program program(link_for_session(dnn_, session_), engine);
    check_inputs(program.graph(), inputs_);

    announce("running the model untuned");
    std::vector<Course> courses;
    Trace trace{.observe = [&](ShapedGraph graph, std::vector<Tensor> inputs) {
      courses.push_back({std::move(graph), std::move(inputs)});
    }};
    program.run(inputs_, &trace);
    ++report_.runs;
    report_.threads = engine.threads();
    tuning_ = engine.tuning_keys(trace.main_input_shapes);

    std::deque<Contest> contests = find_sites(courses, trace.steps, selections, engine.threads());
    hold_heats(courses, contests, engine);
    announce("searching for the fastest path");
    TensorStates states(engine);
    for (const Course& course : courses) adopt(course, assign_contenders(course, states, engine.threads()));
  }

  void hold_heats(std::span<const Course> courses, std::deque<Contest>& contests, Engine& engine) {
    const int64_t memory_limit = resident_bytes() + kSpareBytes;
    const auto hold = [&](Heat heat, const std::string& subject) {
      announce("timing " + subject);
      if (resident_bytes() > memory_limit) engine.forget_weights();
      report_.runs += time_heat(courses, heat, engine);
    };
    size_t tunables = 0;
    for (Contest& contest : contests) {
      contest.start_first_heat();
      for (const Contender& contender : contest.contenders()) {
        if (contender.routine == nullptr) continue;
        tunables = std::max(tunables, contender.routine->tunables.size());
        ++report_.candidates;
      }
    }
    hold(Heat::kQualifying, format_text("{} routines", report_.candidates));
    for (size_t tunable = 0; tunable < tunables; ++tunable) {
      int entered = 0;
      for (Contest& contest : contests) entered += contest.start_tunable_heat(tunable);
      report_.candidates += entered;
      hold(Heat::kQualifying, format_text("{} settings of tunable {} of {}", entered, tunable + 1, tunables));
    }
    for (Contest& contest : contests) contest.start_final();
    hold(Heat::kFinal, "the winners against the defaults");
  }

  void adopt(const Course& course, const Assignment& assignment) {
    report_.is_exact &= assignment.is_exact;
    for (size_t index = 0; index < course.sites.size(); ++index) {
      const Site& site = course.sites[index];
      const std::vector<Pick> before = default_picks(site);
      const std::vector<Pick>& after = assignment.picks[index];
      std::ranges::move(choices_of(before), std::back_inserter(default_choices_));
      std::ranges::move(choices_of(after), std::back_inserter(tuning_.choices));
      if (std::ranges::equal(before, after, {}, &Pick::contender, &Pick::contender)) continue;
      const Value& result = course.graph.values[course.graph.nodes[site.unit.nodes.back()].outputs[0]];
      report_.changes.push_back({layers_of(course.graph, site.unit), std::string(site.unit.kind), result.shape,
                                 describe(before), describe(after), seconds_of(before), seconds_of(after)});
    }
  }

  /// Runs the model untuned and tuned, in turns, and as a user would.
  void confirm() {
    announce("confirming end to end");
    std::vector<Session> sessions;
    sessions.emplace_back(dnn_, session_);
    dnn_.tunings = {tuning_};
    if (!report_.changes.empty()) sessions.emplace_back(dnn_, session_);

    std::vector<double> untuned;
    std::vector<double> ratios;
    take_turns(kLeastConfirmingTurns, kConfirmingSeconds, [&] {
      std::vector<double> times;
      for (const Session& session : sessions) {
        times.push_back(time_runs(session, inputs_, kConfirmingRunsPerTurn).min_seconds);
        report_.runs += kConfirmingRunsPerTurn;
      }
      untuned.push_back(times.front());
      ratios.push_back(times.back() / times.front());
    });
    report_.before_seconds = median(untuned);
    report_.after_seconds = report_.before_seconds * median(ratios);
    if (report_.changes.empty() || median(ratios) < 1 - kLeastGain) return;
    tuning_.choices = std::move(default_choices_);
    report_.changes.clear();
    report_.after_seconds = report_.before_seconds;
    report_.is_reverted = true;
  }

  void announce(const std::string& text) const {
    if (options_.progress) options_.progress(text);
  }

  Dnn dnn_;
  std::span<const Tensor> inputs_;
  const TuneOptions& options_;
  SessionOptions session_;
  Tuning tuning_;
  std::vector<TunedChoice> default_choices_;
  TuneReport report_;
};

}  // namespace

TuneReport tune(Dnn& dnn, std::span<const Tensor> inputs, const TuneOptions& options) {
  std::pair<Tuning, TuneReport> result = Tuner(dnn, inputs, options).tune();
  std::erase_if(dnn.tunings, [&](const Tuning& old) { return have_same_keys(old, result.first); });
  dnn.tunings.push_back(std::move(result.first));
  return std::move(result.second);
}

}  // namespace softneuro
