// From the FILE arguments to a session's inputs.
#pragma once

#include <filesystem>
#include <vector>

#include "model_options.hpp"

namespace softneuro::cli {

struct Inputs {
  std::vector<Tensor> tensors;  ///< one for each of the session's inputs
  /// If the arguments name several pictures or a folder: the files that go, in turn, to `tensors[series_input]`.
  std::vector<std::filesystem::path> series = {};
  size_t series_input = 0;
};

/// Reads the files, all but those of a series, or makes random data if there are none.
Inputs read_inputs(const Session& session, const ModelOptions& options);
/// For the commands that take no series.
std::vector<Tensor> read_single_inputs(const Session& session, const ModelOptions& options);

}  // namespace softneuro::cli
