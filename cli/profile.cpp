#include <algorithm>
#include <functional>

#include "commands.hpp"
#include "graph/check.hpp"
#include "graph/files.hpp"
#include "inputs.hpp"

namespace softneuro::cli {
namespace {

struct Options : ModelOptions {
  std::string trace;
  int loop = 10;

  void declare(Arguments& arguments) {
    ModelOptions::declare(arguments);
    arguments.count("--loop", loop, "Take each step's median over N runs (default 10)");
    arguments.option("--trace", "T.json", trace, "Write the steps as a trace for ui.perfetto.dev");
  }
};

struct Cost {
  std::string type = {};
  int steps = 0;
  double seconds = 0;
  double flops = 0;
  double bytes = 0;

  void add(const StepReport& step) {
    ++steps;
    seconds += step.seconds;
    flops += step.flops;
    bytes += step.bytes;
  }

  Record appended_to(Record record, const Cost& total) const {
    const auto rate = [this](double amount) { return seconds > 0 && amount > 0 ? amount / seconds * 1e-9 : Value(); };
    record.insert(record.end(), {{"ms", seconds * 1e3},
                                 {"share_percent", seconds > 0 ? 100 * seconds / total.seconds : 0.0},
                                 {"gflops", rate(flops)},
                                 {"gb_per_s", rate(bytes)}});
    return record;
  }
};

/// Fused layers count under the first one's type. The costliest type comes first.
List sum_by_type(const std::vector<StepReport>& steps, const Cost& total) {
  std::vector<Cost> costs;
  for (const StepReport& step : steps) {
    const std::string type = step.type.substr(0, step.type.find('+'));
    const auto found = std::ranges::find(costs, type, &Cost::type);
    (found == costs.end() ? costs.emplace_back(Cost{type}) : *found).add(step);
  }
  std::ranges::stable_sort(costs, std::greater(), &Cost::seconds);
  List rows;
  for (const Cost& cost : costs) {
    rows.emplace_back(cost.appended_to({{"type", cost.type}, {"steps", cost.steps}}, total));
  }
  return rows;
}

/// In the Trace Event Format, whose times are microseconds. The steps' medians lie end to end.
void write_trace(const std::vector<StepReport>& steps, const std::string& path) {
  List events;
  double start = 0;
  for (const StepReport& step : steps) {
    const double duration = step.seconds * 1e6;
    events.emplace_back(Record{{"name", step.type},
                               {"cat", step.net},
                               {"ph", "X"},
                               {"ts", start},
                               {"dur", duration},
                               {"pid", 1},
                               {"tid", 1},
                               {"args", describe_step(step)}});
    start += duration;
  }
  const std::string text = Value(Record{{"traceEvents", events}}).to_json();
  write_file(path, {std::as_bytes(std::span(text))});
}

void print_tables(const List& steps, const List& types) {
  constexpr Column kTime{"ms", "ms", Column::kPrecise};
  constexpr Column kShare{"share_percent", "%", Column::kTenths};
  constexpr Column kFlops{"gflops", "GFLOP/s", Column::kTenths};
  constexpr Column kBytes{"gb_per_s", "GB/s", Column::kTenths};
  print_steps({kTime, kShare, kFlops, kBytes, {"name", "name"}, {"fallback", "fallback"}}, steps);
  print_line();
  print_table({{"type", "type"}, {"steps", "steps"}, kTime, kShare, kFlops, kBytes}, types);
  print_line();
}

void profile(const Options& options) {
  const Session session(options.load(), options.session);
  const std::vector<StepReport> steps = session.profile(read_single_inputs(session, options), options.loop);
  if (!options.trace.empty()) write_trace(steps, options.trace);

  Cost total;
  for (const StepReport& step : steps) total.add(step);
  List rows;
  for (const StepReport& step : steps) {
    Cost cost;
    cost.add(step);
    rows.emplace_back(cost.appended_to(describe_step(step), total));
  }
  const List types = sum_by_type(steps, total);
  if (options.json) {
    return print_json(Record{{"runs", options.loop},
                             {"threads", session.threads()},
                             {"total_ms", total.seconds * 1e3},
                             {"steps", rows},
                             {"types", types}});
  }
  print_tables(rows, types);
  print_line(format_text("{:.3f} ms in {} on {}; each step's median of {}", total.seconds * 1e3,
                         counted(steps.size(), "step"), counted(session.threads(), "thread"),
                         counted(options.loop, "run")));
}

}  // namespace

Command profile_command() {
  return make_command("profile", "Time each step of a model, and sum the times by layer type",
                      {"model.dnn photo.jpg", "model.onnx --threads 1 --trace trace.json"}, profile);
}

}  // namespace softneuro::cli
