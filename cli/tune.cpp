#include "softneuro/tune.hpp"

#include <unistd.h>

#include "commands.hpp"
#include "graph/check.hpp"
#include "inputs.hpp"

namespace softneuro::cli {
namespace {

struct Options : ModelOptions {
  std::string output;
  std::vector<std::string> widening;

  void declare(Arguments& arguments) {
    arguments.required("IN", model, kModelHelp);
    arguments.required("OUT", output, "The .dnn file to write, which may be IN");
    declare_files(arguments);
    arguments.option("--routine", "D", widening,
                     "A descriptor whose routines compete too, beside those of cpu; may be repeated");
    declare_run(arguments);
  }
};

/// Before the timing, which may take minutes.
void check_call(const Options& options) {
  if (!options.session.net.empty() && options.session.net != kMainNet) {
    fail<UsageError>("only the Net 'main' can be tuned, not '{}'", options.session.net);
  }
  if (extension_of(options.output) == ".onnx") {
    fail<UsageError>("tuning is saved in a .dnn file, so OUT can't be '{}'", options.output);
  }
  const std::filesystem::path folder = std::filesystem::absolute(options.output).parent_path();
  SN_CHECK(std::filesystem::is_directory(folder), "can't write '{}': there is no such folder", options.output);
}

List describe_changes(const TuneReport& report) {
  List rows;
  for (const TunedChange& change : report.changes) {
    rows.emplace_back(Record{{"layers", Value::list(change.layers)},
                             {"type", change.type},
                             {"shape", Value::list(change.output_shape)},
                             {"before", change.before},
                             {"after", change.after},
                             {"before_ms", change.before_seconds * 1e3},
                             {"after_ms", change.after_seconds * 1e3}});
  }
  return rows;
}

void print_report(const TuneReport& report) {
  if (!report.changes.empty()) {
    print_table({{"layers", "layers"},
                 {"type", "type"},
                 {"shape", "shape", Column::kShape},
                 {"before_ms", "ms before", Column::kPrecise},
                 {"after_ms", "ms after", Column::kPrecise},
                 {"before", "before"},
                 {"after", "after"}},
                describe_changes(report));
    print_line();
  }
  if (report.is_reverted) print_line("The path that was found is no faster end to end, so the defaults are saved.");
  print_line(format_text(
      "{:.3f} ms before, {:.3f} ms after ({:.2f}x) on {}; {} from {} in {}", report.before_seconds * 1e3,
      report.after_seconds * 1e3, report.before_seconds / report.after_seconds, counted(report.threads, "thread"),
      counted(report.changes.size(), "change"), counted(report.candidates, "candidate"), counted(report.runs, "run")));
}

void tune_model(const Options& options) {
  check_call(options);
  Dnn dnn = options.load();
  const std::vector<Tensor> inputs = read_single_inputs(Session(dnn, options.session), options);
  TuneOptions settings{options.widening, options.session.threads, !options.session.net.empty(), print_note};
  if (isatty(STDERR_FILENO) != 0) settings.progress = print_progress;
  const TuneReport report = tune(dnn, inputs, settings);
  save_dnn(dnn, options.output);

  if (!report.is_exact) print_note("the graph has too many states for an exact search, so a faster path may exist");
  if (!options.json) return print_report(report);
  print_json(Record{{"before_ms", report.before_seconds * 1e3},
                    {"after_ms", report.after_seconds * 1e3},
                    {"threads", report.threads},
                    {"candidates", report.candidates},
                    {"runs", report.runs},
                    {"exact", report.is_exact},
                    {"reverted", report.is_reverted},
                    {"changes", describe_changes(report)}});
}

}  // namespace

Command tune_command() {
  return make_command("tune", "Time the candidate routines, and save the fastest choices for this machine",
                      {"model.dnn model.dnn", "model.onnx tuned.dnn --threads 2 --shape ids=1x128"}, tune_model);
}

}  // namespace softneuro::cli
