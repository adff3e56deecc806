#include "runtime/engine.hpp"

#include <algorithm>
#include <cstdio>
#include <map>

#include "routing/registry.hpp"
#include "routing/router.hpp"
#include "routing/saved_choices.hpp"
#include "runtime/machine.hpp"
#include "runtime/planner.hpp"
#include "runtime/thread_pool.hpp"

namespace softneuro {

bool have_same_keys(const Tuning& first, const Tuning& second) {
  return first.machine == second.machine && first.plugins == second.plugins && first.threads == second.threads &&
         first.input_shapes == second.input_shapes;
}

Engine::Engine(const SessionOptions& options, std::vector<Tuning> tunings)
    : threads_(options.threads == 0 ? std::min(available_threads(), kMaxThreads) : options.threads),
      strict_(options.strict),
      note_(options.note),
      tunings_(std::move(tunings)) {
  if (threads_ < 1 || threads_ > kMaxThreads) {
    fail<UsageError>("the thread count must be from 1 to {}, not {}", kMaxThreads, threads_);
  }
  if (!note_) note_ = [](const std::string& text) { std::fprintf(stderr, "note: %s\n", text.c_str()); };
}

Plan Engine::plan(const ShapedGraph& graph, bool lists_candidates) {
  const Tuning tuning = usable_tuning(graph);
  Plan plan = make_plan(graph, {threads_, &tuning, lists_candidates}, *weights_);
  review_fallbacks(plan);
  return plan;
}

Tuning Engine::tuning_keys(std::vector<Shape> main_input_shapes) const {
  return {machine_name(), Registry::instance().plugin_versions(), threads_, std::move(main_input_shapes)};
}

Tuning Engine::usable_tuning(const ShapedGraph& graph) {
  const Tuning* saved = find_tuning(graph);
  if (saved == nullptr) return {};
  SiftedChoices sifted = sift_choices(graph, saved->choices, threads_);
  if (sifted.unusable > 0) {
    note_once(format_text("{} of the saved tuning's choices can't be used, so those layers take their defaults",
                          sifted.unusable));
  }
  return {.machine = {}, .plugins = {}, .choices = std::move(sifted.usable)};
}

const Tuning* Engine::find_tuning(const ShapedGraph& graph) {
  if (tunings_.empty() || std::ranges::none_of(graph.nodes, takes_tuning)) return nullptr;
  const Tuning keys = tuning_keys(graph.main_input_shapes);
  for (const Tuning& tuning : tunings_) {
    if (have_same_keys(tuning, keys)) return &tuning;
  }
  note_once("the saved tuning is for another machine, other plugins, threads or shapes, so the defaults apply");
  return nullptr;
}

void Engine::review_fallbacks(const Plan& plan) {
  std::map<std::string, size_t> counts;
  for (const Step& step : plan.steps) {
    const StepReport& report = step.report;
    if (report.fallback.empty()) continue;
    SN_CHECK(!strict_, "layer {} '{}' ({}) has no such routine and would fall back ({}), which strict mode forbids",
             report.layers[0], report.name, report.type, report.fallback);
    counts[report.fallback] += report.layers.size();
  }
  for (const auto& [change, count] : counts) {
    note_once(format_text("{} {} back: {}", count, count == 1 ? "layer falls" : "layers fall", change));
  }
}

void Engine::note_once(const std::string& text) {
  const std::scoped_lock lock(notes_mutex_);
  if (notes_.insert(text).second) note_(text);
}

}  // namespace softneuro
