// What the commands that run a model share.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "arguments.hpp"
#include "output.hpp"
#include "softneuro/measure.hpp"
#include "softneuro/session.hpp"

namespace softneuro::cli {

inline constexpr const char* kModelHelp = "A .dnn file, or an .onnx file, which is imported on the fly";
inline constexpr const char* kJsonHelp = "Print JSON in place of tables";

struct ModelOptions {
  std::string model;
  std::vector<std::string> files;   ///< each FILE or NAME=FILE
  std::vector<std::string> shapes;  ///< each NAME=1x3x224x224
  SessionOptions session = {.note = print_note};
  bool json = false;

  /// Declares all but the model, which comes first and so is declared by the command.
  void declare_after_model(Arguments& arguments);
  void declare(Arguments& arguments);
  /// The two parts of it that don't choose routines.
  void declare_files(Arguments& arguments);
  void declare_run(Arguments& arguments);

  Dnn load() const;
};

/// In lower case, with the dot.
std::string extension_of(const std::filesystem::path& path);
/// Loads a .dnn file, or imports an .onnx file and keeps the inner tensors that `keep` names.
Dnn load_model(const std::filesystem::path& path, const std::vector<std::string>& keep = {});
InputShapes parse_shapes(const std::vector<std::string>& arguments);

/// The fields that identify a step in every table.
Record describe_step(const StepReport& step);
/// Prints rows made by describe_step, with the command's own columns last.
void print_steps(const std::vector<Column>& own_columns, const List& rows);

}  // namespace softneuro::cli
