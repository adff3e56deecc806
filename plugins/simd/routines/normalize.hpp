// Normalisations. Variances are taken about the mean, in a second pass, so that a large mean costs no accuracy.
#pragma once

#include <cmath>

#include "simd/epilogue.hpp"
#include "simd/row_math.hpp"

namespace softneuro::simd {

/// layer_norm and rms_norm.
template <class Isa>
class RowNorm {
 public:
  static Refusal refusal(const Problem& problem) {
    if (!all_float(problem)) return kNotFloat;
    if (problem.output_count() > 1) return "it gives no statistics";
    const auto normalised = dims_of(problem.tensor(0)).subspan(problem.layer().integer("axis"));
    for (int input = 1; input < problem.input_count(); ++input) {
      const auto dims = dims_of(problem.tensor(input));
      if (product(dims) != product(normalised) ||
          product(dims.last(std::min(dims.size(), normalised.size()))) != product(dims)) {
        return "the scale or the bias is broadcast";
      }
    }
    return nullptr;
  }

  RowNorm(const Problem& problem, const Needs& needs)
      : columns_(product(dims_of(problem.tensor(0)).subspan(problem.layer().integer("axis")))),
        rows_(count_of(problem.tensor(0)) / columns_),
        epsilon_(problem.layer().real("epsilon")),
        centres_(problem.layer().type() == "layer_norm"),
        bias_(problem.layer().input(2)),
        output_(problem.output()) {
    use_float32(problem, needs);
    needs[output_].overwrites = 0;
  }

  void run(const Run& run) const {
    parallel_ranges(run, rows_, (divide_up(columns_, Isa::kLanes) * 8) + 60, [&](Range range, int /*worker*/) {
      for (int64_t first = range.begin; first < range.end; first += kRowsAtOnce) {
        run_rows({run.data(0) + (first * columns_), columns_}, {run.data(output_) + (first * columns_), columns_},
                 std::min(kRowsAtOnce, range.end - first), run.data(1), run.data(bias_));
      }
    });
  }

 private:
  using Vec = typename Isa::Vec;
  /// Each pass ends in a long chain of dependent operations. Those of several rows overlap.
  static constexpr int64_t kRowsAtOnce = 4;

  [[gnu::flatten]] void run_rows(ConstMatrix in, Matrix out, int64_t rows, const float* scale,
                                 const float* bias) const {
    const int64_t columns = columns_;
    const float share = 1 / static_cast<float>(columns);
    float means[kRowsAtOnce] = {};
    float factors[kRowsAtOnce];
    for (int64_t row = 0; row < rows && centres_; ++row) {
      means[row] = RowMath<Isa>::sum_of(in.row(row), columns) * share;
    }
    for (int64_t row = 0; row < rows; ++row) {
      const float squares = RowMath<Isa>::sum(columns, [&](int64_t i, auto lanes) {
        const Vec deviation = lanes.load(in.row(row) + i) - means[row];
        return deviation * deviation;
      });
      factors[row] = 1 / std::sqrt((squares * share) + epsilon_);
    }
    for (int64_t row = 0; row < rows; ++row) {
      const Vec mean(means[row]);
      const Vec factor(factors[row]);
      for_vectors<Isa>(columns, [&](int64_t i, auto lanes) {
        const Vec shift = bias == nullptr ? Vec(0.0F) : lanes.load(bias + i);
        lanes.store(out.row(row) + i,
                    xsimd::fma((lanes.load(in.row(row) + i) - mean) * factor, lanes.load(scale + i), shift));
      });
    }
  }

  int64_t columns_;
  int64_t rows_;
  float epsilon_;
  bool centres_;
  int bias_;
  int output_;
};

/// batch_norm, instance_norm and group_norm, channels last: (x - mean) * factor + bias with a value for each channel.
template <class Isa>
class ChannelNorm {
 public:
  static Refusal refusal(const Problem& problem) {
    if (!all_float(problem)) return kNotFloat;
    const LayerView layer = problem.layer();
    if (layer.output_count() > 1 || layer.integer("training_mode") != 0) return "it doesn't train";
    if (problem.tensor(0).rank < 2) return "it needs a channel axis";
    for (int slot = 1; slot < layer.input_count(); ++slot) {
      if (count_of(problem.tensor(layer.input(slot))) != problem.tensor(0).dims[1]) {
        return "it takes one weight for each channel";
      }
    }
    return Epilogue<Isa>::refusal(problem, 0, 1);
  }

  ChannelNorm(const Problem& problem, const Needs& needs)
      : epilogue_(problem, needs, 0, 1),
        channels_(problem.tensor(0).dims[1]),
        epsilon_(problem.layer().real("epsilon")),
        is_batch_norm_(problem.layer().type() == "batch_norm"),
        group_channels_(problem.layer().type() == "group_norm" ? channels_ / problem.layer().integer("groups") : 1),
        pictures_(is_batch_norm_ ? 1 : problem.tensor(0).dims[0]),
        pixels_(count_of(problem.tensor(0)) / channels_ / pictures_),
        sums_(pixels_, channels_),
        output_(problem.output()) {
    use_float32(problem, needs);
    needs.channels_last(0, SN_PITCHED);
    needs.channels_last(output_, SN_PITCHED);
    needs[output_].overwrites = 0;
    needs->workspace_bytes = (sums_.scratch_floats() + (2 * channels_)) * sizeof(float);
  }

  void run(const Run& run) const {
    const BoundEpilogue<Isa> epilogue = epilogue_.bind(run);
    float* means = run.workspace() + sums_.scratch_floats();
    float* factors = means + channels_;
    for (int64_t picture = 0; picture < pictures_; ++picture) {
      const ConstMatrix in = pixels_of(run.tensor(0)).at(picture * pixels_);
      const Matrix out = pixels_of(run.tensor(output_)).at(picture * pixels_);
      if (is_batch_norm_) {
        std::copy_n(run.data(3), channels_, means);
        std::copy_n(run.data(4), channels_, factors);
      } else {
        measure(run, in, means, factors);
      }
      for (int64_t channel = 0; channel < channels_; ++channel) {
        factors[channel] = run.data(1)[channel] / std::sqrt(factors[channel] + epsilon_);
      }
      parallel_ranges(run, pixels_, divide_up(channels_, Isa::kLanes) * 4, [&](Range range, int /*worker*/) {
        const int64_t step = divide_up(2048, channels_);
        for (int64_t first = range.begin; first < range.end; first += step) {
          const int64_t count = std::min(step, range.end - first);
          normalize(in.at(first), out.at(first), count, means, factors, run.data(2));
          epilogue.apply(out.at(first), {(picture * pixels_) + first, (picture * pixels_) + first + count},
                         {0, channels_});
        }
      });
    }
  }

 private:
  using Vec = typename Isa::Vec;

  void measure(const Run& run, ConstMatrix in, float* means, float* variances) const {
    const float share = 1 / static_cast<float>(pixels_);
    sums_.run(run, in, share, means, run.workspace());
    average_groups(means);
    sums_.run(run, in, share, variances, run.workspace(), [means](Vec value, int64_t channel, auto lanes) {
      const Vec deviation = value - lanes.load(means + channel);
      return deviation * deviation;
    });
    average_groups(variances);
  }

  void average_groups(float* values) const {
    for (int64_t first = 0; first < channels_ && group_channels_ > 1; first += group_channels_) {
      std::fill_n(values + first, group_channels_,
                  RowMath<Isa>::sum_of(values + first, group_channels_) / static_cast<float>(group_channels_));
    }
  }

  void normalize(ConstMatrix in, Matrix out, int64_t pixels, const float* means, const float* factors,
                 const float* biases) const {
    for_vectors<Isa>(channels_, [&](int64_t i, auto lanes) {
      const Vec mean = lanes.load(means + i);
      const Vec factor = lanes.load(factors + i);
      const Vec bias = lanes.load(biases + i);
      for (int64_t pixel = 0; pixel < pixels; ++pixel) {
        lanes.store(out.row(pixel) + i, xsimd::fma(lanes.load(in.row(pixel) + i) - mean, factor, bias));
      }
    });
  }

  Epilogue<Isa> epilogue_;
  int64_t channels_;
  float epsilon_;
  bool is_batch_norm_;
  int64_t group_channels_;
  int64_t pictures_;  ///< that have statistics of their own
  int64_t pixels_;
  ColumnSums<Isa> sums_;
  int output_;
};

template <class Isa>
void add_normalize_routines(Table& table) {
  table.add<RowNorm<Isa>>({"layer_norm", "rms_norm"}, {});
  table.add<ChannelNorm<Isa>>({"batch_norm", "instance_norm", "group_norm"}, {SN_CHANNELS_LAST, true});
}

}  // namespace softneuro::simd
