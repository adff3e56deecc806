// Measuring a model: stand-in inputs, latency, memory, and the error of one choice of routines.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "softneuro/session.hpp"

namespace softneuro {

/// By input name.
using InputShapes = std::map<std::string, Shape>;

/// Inputs that are the same on every machine for one seed. Reals lie in [-1, 1) and 8-bit integers span their range;
/// wider integers are 0 or 1, which suits indices and masks alike.
///
/// A dynamic axis takes its size from `shapes`, or from an axis of the same name there. Failing that, a first axis
/// counts as a batch of 1, and any other is a UsageError.
std::vector<Tensor> random_inputs(std::span<const Port> ports, const InputShapes& shapes = {}, uint32_t seed = 0);

struct Latency {
  double min_seconds = 0;
  double median_seconds = 0;
  double p90_seconds = 0;
};

/// Times each of `runs` runs. The first run on a shape also plans and packs, so warm the session up with one before.
Latency time_runs(const Session& session, std::span<const Tensor> inputs, int runs);

/// Of this process, mapped files included. Zero where the system doesn't tell.
int64_t resident_bytes();
int64_t peak_resident_bytes();

/// Both are infinite if the shapes differ, or if a NaN or an infinity stands in only one of the tensors.
struct Difference {
  double relative_l2 = 0;  ///< |actual - reference| / |reference|
  double max_absolute = 0;
};

Difference difference(const Tensor& actual, const Tensor& reference);

struct StepDifference {
  StepReport step;
  Difference difference;  ///< the worst among the step's outputs
};

/// Runs the model under `options` and under cpu/naive, and compares what each step of `main` (or of `options.net`)
/// makes. Layers fuse as in any run, and a step's error includes what it inherits from the steps before it.
std::vector<StepDifference> compare_with_naive(const Dnn& dnn, SessionOptions options, std::span<const Tensor> inputs);

}  // namespace softneuro
