#include "commands.hpp"
#include "graph/check.hpp"
#include "graph/text.hpp"
#include "model_options.hpp"
#include "softneuro/onnx.hpp"
#include "softneuro/processing.hpp"

namespace softneuro::cli {
namespace {

std::string processing_help(std::string_view net) {
  return format_text("The {} Net: a preset ({}), a JSON file or an ONNX file", net, join(preset_names(net), ", "));
}

struct Options {
  std::string input;
  std::string output;
  std::string preprocess;
  std::string postprocess;
  std::string labels;
  std::vector<std::string> shapes;
  std::vector<std::string> keep;

  void declare(Arguments& arguments) {
    arguments.required("IN", input, "The ONNX model");
    arguments.required("OUT", output, "The .dnn file to write");
    arguments.option("--preprocess", "P", preprocess, processing_help(kPreprocessNet));
    arguments.option("--postprocess", "P", postprocess, processing_help(kPostprocessNet));
    arguments.option("--labels", "FILE", labels, "The names of the classes, one on each line");
    arguments.option("--shape", "NAME=1x3x224x224", shapes, "Fix the dynamic axes of an input");
    arguments.option("--keep", "NAME", keep, "Keep an inner tensor through simplification, for `run --fetch`");
  }
};

void import_model(const Options& options) {
  std::error_code ignored;
  if (extension_of(options.output) == ".onnx" || std::filesystem::equivalent(options.input, options.output, ignored)) {
    fail<UsageError>("OUT is the .dnn file to write, but '{}' names an ONNX model", options.output);
  }
  Dnn dnn = import_onnx(options.input, {parse_shapes(options.shapes), options.keep});
  if (!options.preprocess.empty()) attach_preprocess(dnn, options.preprocess);
  if (!options.postprocess.empty()) attach_postprocess(dnn, options.postprocess);
  if (!options.labels.empty()) set_labels(dnn, read_labels(options.labels));
  save_dnn(dnn, options.output);
  print_progress(
      format_text("wrote {}: {} in main", options.output, counted(dnn.find_net(kMainNet)->layers.size(), "layer")));
}

}  // namespace

Command import_onnx_command() {
  return make_command("import-onnx", "Make a .dnn file from an ONNX model",
                      {"resnet18.onnx resnet18.dnn --preprocess imagenet --postprocess classify --labels labels.txt",
                       "model.onnx model.dnn --shape x=1x3x224x224"},
                      import_model);
}

}  // namespace softneuro::cli
