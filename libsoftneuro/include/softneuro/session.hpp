#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "softneuro/dnn.hpp"

namespace softneuro {

/// Receives remarks that are not errors, one line at a time.
using NoteSink = std::function<void(const std::string&)>;

struct SessionOptions {
  std::vector<std::string> routines = {};  ///< descriptors; where several name a layer, the last wins
  bool strict = false;                     ///< a fallback to another data type or device is an error
  int threads = 0;                         ///< 0: what the process may use
  std::string net = {};                    ///< run this Net alone; by default preprocess, main and postprocess
  std::vector<std::string> fetch = {};     ///< inner tensors of `main` (or of `net`) to append to the outputs
  NoteSink note = {};                      ///< by default, notes go to stderr
};

/// A routine that was considered for a step.
struct Candidate {
  std::string descriptor;
  std::string plugin;
  std::string refusal;  ///< why it can't run the step, or why the descriptor rules it out; empty if it could
};

/// One step of a run: a layer, several fused layers, or an adapt.
struct StepReport {
  std::string net = {};
  std::vector<int32_t> layers = {};       ///< indices in `net`; none for an adapt
  std::string name = {};                  ///< of the first layer; for an adapt, of the tensor
  std::string type = {};                  ///< "conv2+add+relu", or "adapt"
  std::string routine = {};               ///< a descriptor; "view" if nothing runs; for an adapt, what it changes
  std::string plugin = {};                ///< "core" for the built-in routines
  std::string fallback = {};              ///< set if the routine's data type or device is not the one asked for
  std::vector<std::string> outputs = {};  ///< the tensors that it makes, by their names in `net`
  Shape output_shape = {};
  double flops = 0;
  double bytes = 0;  ///< read and written, weights included
  double seconds = 0;
  std::vector<Candidate> candidates = {};  ///< filled by `explain` only
};

/// A model that is ready to run. One session may run on many threads at once.
class Session {
 public:
  explicit Session(Dnn dnn, SessionOptions options = {});
  explicit Session(const std::filesystem::path& dnn_file, SessionOptions options = {});
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  const std::vector<Port>& inputs() const;
  const std::vector<Port>& outputs() const;
  const std::vector<std::string>& labels() const;
  int threads() const;

  /// Inputs and outputs are in the order of `inputs()` and `outputs()`. Inputs are never written to.
  std::vector<Tensor> run(std::span<const Tensor> inputs) const;
  std::vector<Tensor> run(const Tensor& input) const { return run({&input, 1}); }

  /// The steps for these inputs, with each step's median time over `runs` runs after a warm-up.
  std::vector<StepReport> profile(std::span<const Tensor> inputs, int runs) const;
  /// The steps for these inputs, with every routine that was considered. Runs the model once.
  std::vector<StepReport> explain(std::span<const Tensor> inputs) const;

 private:
  struct State;
  std::unique_ptr<const State> state_;
};

}  // namespace softneuro
