// The constant tables of audio front ends: windows and mel filter banks.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "layers/in_double.hpp"
#include "layers/named_input.hpp"

namespace softneuro {
namespace {

TensorTypes infer_window(const Operands& operands) {
  return {{parse_dtype(operands.params.text("to")), {NamedInput(operands, 0, "size").integer()}}};
}

void run_window(const Operands& operands, Outputs outputs) {
  Reals window(outputs[0].count());
  const auto period = static_cast<double>(window.size() - (operands.params.flag("periodic") ? 0 : 1));
  for (size_t i = 0; i < window.size(); ++i) {
    // A symmetric window of one point is its peak.
    const double phase = 2 * std::numbers::pi * (period > 0 ? static_cast<double>(i) / period : 0.5);
    double harmonic = 0;
    for (const double coefficient : operands.params.reals("coefficients")) {
      window[i] += coefficient * std::cos(harmonic++ * phase);
    }
  }
  store(window, outputs[0]);
}

double to_mel(double hertz) { return 2595 * std::log10(1 + (hertz / 700)); }
double to_hertz(double mel) { return 700 * (std::pow(10, mel / 2595) - 1); }

struct FilterBank {
  explicit FilterBank(const Operands& operands)
      : bands(NamedInput(operands, 0, "bands").integer()),
        dft_length(NamedInput(operands, 1, "dft_length").integer()),
        sample_rate(NamedInput(operands, 2, "sample_rate").real()),
        lowest(NamedInput(operands, 3, "lower_edge_hertz").real()),
        highest(NamedInput(operands, 4, "upper_edge_hertz").real()) {
    SN_CHECK(dft_length > 0 && sample_rate > 0, "'dft_length' and 'sample_rate' must be positive");
    SN_CHECK(lowest >= 0 && lowest <= highest && bin_of(highest) < static_cast<double>(bins()),
             "{} to {} Hz is not within the spectrum of a sample rate of {}", lowest, highest, sample_rate);
  }

  int64_t bins() const { return (dft_length / 2) + 1; }
  double bin_of(double hertz) const { return std::floor((static_cast<double>(dft_length) + 1) * hertz / sample_rate); }

  /// Band b rises from corner b to corner b + 1 and falls to corner b + 2. As in ONNX, the last corner lies one step
  /// below the upper edge.
  int64_t corner(int64_t index) const {
    const double step = (to_mel(highest) - to_mel(lowest)) / static_cast<double>(bands + 2);
    const double bin = bin_of(to_hertz(to_mel(lowest) + (static_cast<double>(index) * step)));
    return std::min(static_cast<int64_t>(bin), bins() - 1);
  }

  int64_t bands, dft_length;
  double sample_rate, lowest, highest;
};

TensorTypes infer_mel(const Operands& operands) {
  const FilterBank bank(operands);
  return {{parse_dtype(operands.params.text("to")), {bank.bins(), bank.bands}}};
}

void run_mel(const Operands& operands, Outputs outputs) {
  const FilterBank bank(operands);
  Reals weights(outputs[0].count());
  for (int64_t band = 0; band < bank.bands; ++band) {
    const int64_t peak = bank.corner(band + 1);
    weights[(peak * bank.bands) + band] = 1;
    for (const int64_t foot : {bank.corner(band), bank.corner(band + 2)}) {
      for (int64_t bin = std::min(foot, peak) + 1; bin < std::max(foot, peak); ++bin) {
        weights[(bin * bank.bands) + band] = static_cast<double>(bin - foot) / static_cast<double>(peak - foot);
      }
    }
  }
  store(weights, outputs[0]);
}

const LayerRegistration kRegistration{
    {
        .name = "cosine_window",
        .summary = "The sum of coefficients[k] * cos(k * phase) over one period, as in Hann, Hamming and Blackman",
        .inputs = {{"size", kReadWhilePlanning}},
        .params = {{"coefficients", Reals{}, ParamSpec::kRequired}, {"periodic", 1}, {"to", "float32"}},
        .infer = infer_window,
        .run = run_window,
    },
    {
        .name = "mel_weight_matrix",
        .summary = "The [bin, band] matrix of triangular filters that maps a one-sided spectrum to the mel scale",
        .inputs = {{"bands", kReadWhilePlanning},
                   {"dft_length", kReadWhilePlanning},
                   {"sample_rate", kReadWhilePlanning},
                   {"lower_edge_hertz", kReadWhilePlanning},
                   {"upper_edge_hertz", kReadWhilePlanning}},
        .params = {{"to", "float32"}},
        .infer = infer_mel,
        .run = run_mel,
    },
};

}  // namespace
}  // namespace softneuro
