#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "softneuro/net.hpp"

namespace softneuro {

inline constexpr std::string_view kPreprocessNet = "preprocess";
inline constexpr std::string_view kMainNet = "main";
inline constexpr std::string_view kPostprocessNet = "postprocess";

/// The routine that the tuner chose for a layer of `main`, or for several that run fused.
struct TunedChoice {
  std::vector<int32_t> layers;  ///< indices in `main`
  std::string descriptor;
  std::string plugin;
  Params settings = {};  ///< the routine's tunable parameters
};

/// The result of one tuning run. It applies where all four keys match.
struct Tuning {
  std::string machine;  ///< the processor's model name
  std::string plugins;  ///< names and versions of the loaded plugins
  int32_t threads = 1;
  std::vector<Shape> input_shapes = {};  ///< of `main`
  std::vector<TunedChoice> choices = {};
};

/// What a .dnn file holds.
struct Dnn {
  std::vector<Net> nets = {};
  std::vector<std::string> labels = {};
  std::vector<Tuning> tunings = {};

  /// Null if there is no such Net.
  const Net* find_net(std::string_view name) const;
  Net* find_net(std::string_view name);
};

/// Verifies the whole file, then maps its weights.
Dnn load_dnn(const std::filesystem::path& path);
/// Replaces `path` in one step: a failure leaves the old file, or none.
void save_dnn(const Dnn& dnn, const std::filesystem::path& path);

}  // namespace softneuro
