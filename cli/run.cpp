#include <algorithm>
#include <chrono>
#include <set>

#include "commands.hpp"
#include "graph/check.hpp"
#include "inputs.hpp"
#include "results.hpp"
#include "softneuro/image.hpp"
#include "softneuro/tensor_file.hpp"

namespace softneuro::cli {
namespace {

using Clock = std::chrono::steady_clock;
using Path = std::filesystem::path;

struct Options : ModelOptions {
  std::string output;
  int loop = 0;

  void declare(Arguments& arguments) {
    ModelOptions::declare(arguments);
    arguments.option("--output", "DIR", output,
                     "Write the outputs as DIR/0.npy, DIR/1.npy, ...; for several pictures, as DIR/PICTURE/0.npy");
    arguments.option("--fetch", "NAME", session.fetch, "Append an inner tensor, by its ONNX name, to the outputs");
    arguments.count("--loop", loop, "Time N more runs after the first, and report latency and peak memory");
  }
};

double milliseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

double mebibytes(int64_t bytes) { return static_cast<double>(bytes) / 0x1p20; }

void write_outputs(std::span<const Tensor> outputs, const Path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  SN_CHECK(!error, "can't make the folder '{}': {}", folder.string(), error.message());
  for (size_t index = 0; index < outputs.size(); ++index) {
    write_npy(outputs[index], folder / format_text("{}.npy", index));
  }
}

void expect_distinct_names(const std::vector<Path>& pictures) {
  std::set<Path> names;
  for (const Path& picture : pictures) {
    if (names.insert(picture.filename()).second) continue;
    fail<UsageError>("two pictures are named '{}', so their outputs would share a folder", picture.filename().string());
  }
}

/// One picture of a series.
Record run_picture(const Session& session, const Inputs& inputs, const Path& picture, const Options& options) {
  std::vector<Tensor> tensors = inputs.tensors;
  tensors[inputs.series_input] = read_picture(picture);
  const std::vector<Tensor> outputs = session.run(tensors);
  if (!options.output.empty()) write_outputs(outputs, options.output / picture.filename());
  const Results results(session, outputs);
  if (options.json) return results.to_record();
  print_line(picture.string());
  results.print();
  print_line();
  return {};
}

void run_series(const Session& session, const Inputs& inputs, const Options& options) {
  if (options.loop > 0) fail<UsageError>("--loop takes one picture, not several or a folder");
  if (!options.output.empty()) expect_distinct_names(inputs.series);
  List reports;
  size_t started = 0;
  size_t failures = 0;
  for (const Path& picture : inputs.series) {
    print_progress(format_text("[{}/{}] {}", ++started, inputs.series.size(), picture.string()));
    Record report = {{"file", picture.string()}};
    try {
      std::ranges::copy(run_picture(session, inputs, picture, options), std::back_inserter(report));
    } catch (const UsageError&) {
      throw;  // it would be the same for every picture
    } catch (const Error& error) {
      print_error(error.what());
      report.emplace_back("error", error.what());
      ++failures;
    }
    if (options.json) reports.emplace_back(report);
  }
  if (options.json) print_json(reports);
  SN_CHECK(failures == 0, "{} of {} failed", failures, counted(started, "picture"));
}

void print_timing(const Record& report) {
  print_line();
  print_table({{"runs", "runs"},
               {"threads", "threads"},
               {"load_ms", "load ms", Column::kPrecise},
               {"first_run_ms", "first run ms", Column::kPrecise},
               {"min_ms", "min ms", Column::kPrecise},
               {"median_ms", "median ms", Column::kPrecise},
               {"p90_ms", "p90 ms", Column::kPrecise},
               {"peak_memory_mb", "peak MiB", Column::kTenths},
               {"added_memory_mb", "added MiB", Column::kTenths}},
              {report});
}

void run(const Options& options) {
  const int64_t memory_before = resident_bytes();
  const Clock::time_point load_start = Clock::now();
  const Session session(options.load(), options.session);
  const double load_ms = milliseconds_since(load_start);

  const Inputs inputs = read_inputs(session, options);
  if (!inputs.series.empty()) return run_series(session, inputs, options);

  const Clock::time_point run_start = Clock::now();
  std::vector<Tensor> outputs = session.run(inputs.tensors);
  const double first_run_ms = milliseconds_since(run_start);
  if (!options.output.empty()) write_outputs(outputs, options.output);
  const Results results(session, outputs);
  outputs.clear();

  Record report;
  if (options.loop > 0) {
    const Latency latency = time_runs(session, inputs.tensors, options.loop);
    const int64_t peak = peak_resident_bytes();
    report = {{"runs", options.loop},
              {"threads", session.threads()},
              {"load_ms", load_ms},
              {"first_run_ms", first_run_ms},
              {"min_ms", latency.min_seconds * 1e3},
              {"median_ms", latency.median_seconds * 1e3},
              {"p90_ms", latency.p90_seconds * 1e3},
              {"peak_memory_mb", mebibytes(peak)},
              {"added_memory_mb", mebibytes(peak - memory_before)}};
  }
  if (options.json) {
    std::ranges::copy(results.to_record(), std::back_inserter(report));
    return print_json(report);
  }
  results.print();
  if (options.loop > 0) print_timing(report);
}

}  // namespace

Command run_command() {
  return make_command(
      "run", "Run a model on tensors, a picture, several pictures or a folder of them",
      {"model.dnn photo.jpg", "model.dnn photos/ --json", "model.onnx ids=ids.npy mask=mask.npy --output results",
       "model.onnx --shape x=1x3x224x224 --threads 1 --loop 100"},
      run);
}

}  // namespace softneuro::cli
