// Gives a model its preprocess and postprocess Nets and its labels. Link softneuro::processing.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "softneuro/dnn.hpp"

namespace softneuro {

/// Adds the Net, or replaces it, after checking that it fits `main`. `spec` is a preset's name, a JSON file or an
/// ONNX file. A failure leaves `dnn` as it was.
void attach_preprocess(Dnn& dnn, const std::string& spec);
void attach_postprocess(Dnn& dnn, const std::string& spec);

/// The presets for kPreprocessNet or kPostprocessNet.
std::vector<std::string> preset_names(std::string_view net);

/// One label for each line of a UTF-8 file.
std::vector<std::string> read_labels(const std::filesystem::path& path);
/// Throws if the model's shapes tell its number of classes and that is not the number of labels. Attach the
/// postprocess Net first.
void set_labels(Dnn& dnn, std::vector<std::string> labels);

}  // namespace softneuro
