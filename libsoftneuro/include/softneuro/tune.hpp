// Choosing a model's routines by measurement.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "softneuro/session.hpp"

namespace softneuro {

struct TuneOptions {
  std::vector<std::string> routines = {};  ///< descriptors whose routines compete with those of the default, "cpu"
  int threads = 0;                         ///< 0: what the process may use
  bool main_only = false;                  ///< the inputs are those of `main`: no pre- or postprocessing runs
  NoteSink note = {};                      ///< by default, notes go to stderr
  std::function<void(const std::string&)> progress = {};  ///< told what the tuner is about to do
};

/// Layers that no longer run as they do by default. The times leave out adapts.
struct TunedChange {
  std::vector<int32_t> layers;  ///< indices in `main`
  std::string type;             ///< of the first layer, or the name of a composite
  Shape output_shape;
  std::string before;  ///< each step's descriptor and settings, joined by " + "
  std::string after;
  double before_seconds = 0;
  double after_seconds = 0;
};

struct TuneReport {
  double before_seconds = 0;  ///< of a whole run, untuned
  double after_seconds = 0;   ///< the same as before, if there are no changes
  std::vector<TunedChange> changes = {};
  bool is_exact = true;      ///< false if the search had to drop states, and so may have missed the best path
  bool is_reverted = false;  ///< the path that it found was no faster end to end, so the defaults are saved
  int threads = 0;
  int candidates = 0;  ///< routines and settings that were timed; those of identical layers count once
  int runs = 0;        ///< of the whole model
};

/// Times the candidate routines of `main` on these inputs, which are those of a Session, and adds the fastest choices
/// to `dnn.tunings`, in place of any tuning with the same keys. If it throws, `dnn` is unchanged.
TuneReport tune(Dnn& dnn, std::span<const Tensor> inputs, const TuneOptions& options = {});

}  // namespace softneuro
