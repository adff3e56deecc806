#include <algorithm>

#include "commands.hpp"
#include "graph/check.hpp"
#include "inputs.hpp"
#include "softneuro/catalog.hpp"

namespace softneuro::cli {
namespace {

struct Options : ModelOptions {
  bool layer_types = false;

  void declare(Arguments& arguments) {
    arguments.optional("MODEL_OR_TYPE", model, "A .dnn or .onnx file, or a layer type. With neither: every routine");
    declare_after_model(arguments);
    arguments.flag("--layer-types", layer_types, "List the layer types, with their inputs, outputs and parameters");
  }
};

void list_types(const Options& options) {
  List rows;
  for (const LayerTypeInfo& type : list_layer_types()) {
    if (!options.model.empty() && type.name != options.model) continue;
    rows.emplace_back(Record{{"name", type.name},
                             {"inputs", Value::list(type.inputs)},
                             {"outputs", Value::list(type.outputs)},
                             {"params", Value::list(type.params)},
                             {"summary", type.summary}});
  }
  if (rows.empty()) fail<UsageError>("'{}' is not a layer type", options.model);
  if (options.json) return print_json(rows);
  print_table({{"name", "type"},
               {"summary", "summary"},
               {"inputs", "inputs"},
               {"outputs", "outputs"},
               {"params", "parameters"}},
              rows);
}

void list_installed(const Options& options) {
  List rows;
  for (const RoutineInfo& routine : list_routines()) {
    if (!options.model.empty() && routine.layer_type != options.model) continue;
    rows.emplace_back(Record{{"layer_type", routine.layer_type},
                             {"descriptor", routine.descriptor},
                             {"plugin", routine.plugin},
                             {"tunables", Value::list(routine.tunables)}});
  }
  const auto is_named = [&](const LayerTypeInfo& type) { return type.name == options.model; };
  if (rows.empty() && std::ranges::none_of(list_layer_types(), is_named)) {
    fail<UsageError>("'{}' is neither a file nor a layer type; `softneuro routines --layer-types` lists the types",
                     options.model);
  }
  if (rows.empty()) print_note(format_text("'{}' needs no routine", options.model));
  if (options.json) return print_json(rows);
  print_table({{"layer_type", "type"}, {"descriptor", "routine"}, {"plugin", "plugin"}, {"tunables", "tunables"}},
              rows);
}

bool is_chosen(const Candidate& candidate, const StepReport& step) {
  return candidate.descriptor == step.routine && candidate.plugin == step.plugin && candidate.refusal.empty();
}

Record with_candidates(const StepReport& step) {
  List candidates;
  for (const Candidate& candidate : step.candidates) {
    candidates.emplace_back(Record{{"descriptor", candidate.descriptor},
                                   {"plugin", candidate.plugin},
                                   {"chosen", is_chosen(candidate, step)},
                                   {"refusal", candidate.refusal}});
  }
  Record record = describe_step(step);
  record.emplace_back("candidates", candidates);
  return record;
}

/// The step with the chosen routine, then a row for each other candidate.
void add_table_rows(const StepReport& step, List& rows) {
  Record chosen = describe_step(step);
  chosen.emplace_back("status", step.fallback.empty() ? "chosen" : "chosen as a fallback: " + step.fallback);
  rows.emplace_back(chosen);
  for (const Candidate& other : step.candidates) {
    if (is_chosen(other, step)) continue;
    rows.emplace_back(Record{{"routine", other.descriptor},
                             {"plugin", other.plugin},
                             {"status", other.refusal.empty() ? "possible" : "declined: " + other.refusal}});
  }
}

void explain_model(const Options& options) {
  const Session session(options.load(), options.session);
  List rows;
  for (const StepReport& step : session.explain(read_single_inputs(session, options))) {
    if (options.json) {
      rows.emplace_back(with_candidates(step));
    } else {
      add_table_rows(step, rows);
    }
  }
  if (options.json) return print_json(rows);
  print_steps({{"status", "status"}}, rows);
}

void routines(const Options& options) {
  if (options.layer_types) return list_types(options);
  std::error_code ignored;
  const bool is_path = options.model.find_first_of("./") != std::string::npos;
  if (is_path || std::filesystem::is_regular_file(options.model, ignored)) return explain_model(options);
  if (!options.files.empty() || !options.session.routines.empty()) {
    fail<UsageError>("input files and --routine need a model; see `softneuro routines --help`");
  }
  list_installed(options);
}

}  // namespace

Command routines_command() {
  return make_command("routines", "List the routines, or show which one runs each layer of a model and why",
                      {"conv2", "model.dnn --routine cpu/faster", "--layer-types"}, routines);
}

}  // namespace softneuro::cli
