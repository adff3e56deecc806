#include "model_options.hpp"

#include <cctype>
#include <charconv>

#include "graph/check.hpp"
#include "softneuro/onnx.hpp"

namespace softneuro::cli {
namespace {

/// Parses "1x3x224x224", or "scalar".
bool parse_sizes(std::string_view text, Shape& shape) {
  if (text == "scalar") return true;
  while (true) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), shape.emplace_back());
    if (error != std::errc() || shape.back() < 0) return false;
    text.remove_prefix(end - text.data());
    if (!text.starts_with('x')) return text.empty();
    text.remove_prefix(1);
  }
}

}  // namespace

void ModelOptions::declare_files(Arguments& arguments) {
  arguments.rest("FILE", files,
                 "Inputs in order, or as NAME=FILE: .npy or ONNX .pb tensors, or JPEG or PNG pictures.\n"
                 "With none, the input is seeded random data");
}

void ModelOptions::declare_run(Arguments& arguments) {
  arguments.count("--threads", session.threads, "By default, as many as the process may use");
  arguments.option("--net", "NAME", session.net, "Run this Net alone: main leaves out pre- and postprocessing");
  arguments.option("--shape", "NAME=1x128", shapes, "The shape of an input with dynamic axes, when no file gives it");
  arguments.flag("--json", json, kJsonHelp);
}

void ModelOptions::declare_after_model(Arguments& arguments) {
  declare_files(arguments);
  arguments.option("--routine", "D", session.routines,
                   "A descriptor, DEVICE[:DTYPE][:CH][/LEVEL][/AUX][@INDICES], such as cpu/faster or\n"
                   "cpu:chf/naive@2..23. Where several name a layer, the last wins");
  arguments.flag("--strict", session.strict, "Fail if a layer would fall back to another data type or device");
  declare_run(arguments);
}

void ModelOptions::declare(Arguments& arguments) {
  arguments.required("MODEL", model, kModelHelp);
  declare_after_model(arguments);
}

Dnn ModelOptions::load() const { return load_model(model, session.fetch); }

std::string extension_of(const std::filesystem::path& path) {
  std::string extension = path.extension().string();
  for (char& letter : extension) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return extension;
}

Dnn load_model(const std::filesystem::path& path, const std::vector<std::string>& keep) {
  return extension_of(path) == ".onnx" ? import_onnx(path, {.keep = keep}) : load_dnn(path);
}

InputShapes parse_shapes(const std::vector<std::string>& arguments) {
  InputShapes shapes;
  for (const std::string& argument : arguments) {
    const size_t equals = argument.rfind('=');
    Shape shape;
    if (equals == std::string::npos || !parse_sizes(std::string_view(argument).substr(equals + 1), shape)) {
      fail<UsageError>("--shape takes an input's name and its sizes, as in x=1x3x224x224, not '{}'", argument);
    }
    shapes[argument.substr(0, equals)] = shape;
  }
  return shapes;
}

Record describe_step(const StepReport& step) {
  return {{"net", step.net},
          {"layers", Value::list(step.layers)},
          {"name", step.name},
          {"type", step.type},
          {"shape", Value::list(step.output_shape)},
          {"routine", step.routine},
          {"plugin", step.plugin},
          {"fallback", step.fallback}};
}

void print_steps(const std::vector<Column>& own_columns, const List& rows) {
  std::vector<Column> columns = {{"net", "net"},         {"layers", "layers"},
                                 {"type", "type"},       {"shape", "shape", Column::kShape},
                                 {"routine", "routine"}, {"plugin", "plugin"}};
  columns.insert(columns.end(), own_columns.begin(), own_columns.end());
  print_table(columns, rows);
}

}  // namespace softneuro::cli
