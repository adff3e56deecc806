// The statistics that normalisation layers divide by.
#pragma once

#include <cmath>
#include <span>

namespace softneuro {

inline constexpr double kDefaultEpsilon = 1e-5;

struct Moments {
  double mean = 0;
  double variance = 0;

  /// Two passes, so that a large mean costs the variance no accuracy.
  static Moments of(std::span<const double> samples) {
    double sum = 0;
    for (const double sample : samples) sum += sample;
    return about(sum / static_cast<double>(samples.size()), samples);
  }
  static Moments about(double mean, std::span<const double> samples) {
    double squares = 0;
    for (const double sample : samples) squares += (sample - mean) * (sample - mean);
    return {mean, squares / static_cast<double>(samples.size())};
  }

  double inverse_deviation(double epsilon) const { return 1 / std::sqrt(variance + epsilon); }
};

}  // namespace softneuro
