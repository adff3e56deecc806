// Transposed convolution, channels last. Along a line, the outputs that lie a stride apart see the same taps, applied
// to neighbouring inputs. So each such phase of a line is a plain product, and no multiply falls on an inserted zero.
#pragma once

#include <vector>

#include "simd/packed_weights.hpp"
#include "simd/window.hpp"

namespace softneuro::simd {

template <class Isa>
class TransposedConv {
 public:
  static Refusal refusal(const Problem& problem) {
    if (const Refusal refusal = conv_refusal<Epilogue<Isa>>(problem)) return refusal;
    const Window window(problem);
    if (problem.layer().integer("group") != 1) return "it takes no groups";
    const auto is_plain = [](const WindowAxis& axis) { return axis.dilation == 1 && axis.kernel >= axis.stride; };
    return is_plain(window.y) && is_plain(window.x) ? nullptr
                                                    : "it takes neither dilation nor a stride beyond the kernel";
  }

  TransposedConv(const Problem& problem, const Needs& needs)
      : window_(problem),
        epilogue_(problem, needs, 0, 1),
        zeros_(window_.in_channels),
        bias_(problem.layer().input(2)),
        output_(problem.output()) {
    int64_t floats = 0;
    for (int64_t y = 0; y < window_.y.stride; ++y) {
      for (int64_t x = 0; x < window_.x.stride; ++x) {
        const int64_t rows = divide_up(window_.y.kernel - y, window_.y.stride);
        const int64_t columns = divide_up(window_.x.kernel - x, window_.x.stride);
        phases_.push_back({y, x, rows, columns, {rows * columns * window_.in_channels, window_.out_channels}, floats});
        floats += phases_.back().weights.floats();
      }
    }
    use_float32(problem, needs);
    needs.channels_last(0, SN_PITCHED);
    needs.channels_last(output_, SN_PITCHED);
    needs.add_pack("conv_transpose", (window_.y.stride << 32) + window_.x.stride, floats * sizeof(float), {1, bias_});
  }

  /// The weight is [in][out][y][x].
  void pack(int /*index*/, const Run& run, void* packed) const {
    const int64_t columns = window_.out_channels;
    for (const Phase& phase : phases_) {
      std::vector<float> matrix;
      for (int64_t y = phase.y; y < window_.y.kernel; y += window_.y.stride) {
        for (int64_t x = phase.x; x < window_.x.kernel; x += window_.x.stride) {
          const float* tap = run.data(1) + (y * window_.x.kernel) + x;
          for (int64_t i = 0; i < window_.in_channels * columns; ++i) matrix.push_back(tap[i * window_.taps()]);
        }
      }
      phase.weights.pack(run, {matrix.data(), columns}, run.data(bias_), static_cast<float*>(packed) + phase.offset);
    }
  }

  void run(const Run& run) const {
    const ConstMatrix in = pixels_of(run.tensor(0));
    const Matrix out = pixels_of(run.tensor(output_));
    const BoundEpilogue<Isa> epilogue = epilogue_.bind(run);
    const int64_t line_work = window_.x.output * phases_[0].weights.floats() / Isa::kLanes;
    parallel_ranges(run, window_.batch * window_.y.output, line_work, [&](Range lines, int /*worker*/) {
      // A few lines at a time, so that a phase's weights serve several while the lines stay in the cache.
      for (int64_t first = lines.begin; first < lines.end; first += kLinesAtOnce) {
        const Range some{first, std::min(first + kLinesAtOnce, lines.end)};
        for (const Phase& phase : phases_) {
          for (int64_t line = some.begin; line < some.end; ++line) run_phase(phase, line, in, run.pack(0), out);
        }
        const Range pixels{some.begin * window_.x.output, some.end * window_.x.output};
        epilogue.apply(out.at(pixels.begin), pixels, {0, window_.out_channels});
      }
    });
  }

 private:
  static constexpr int64_t kLinesAtOnce = 8;

  /// The taps (y + i * stride, x + j * stride) for i < rows and j < columns.
  struct Phase {
    int64_t y;
    int64_t x;
    int64_t rows;
    int64_t columns;
    PackedWeights<Isa> weights;
    int64_t offset;
  };

  /// Tap (i, j) of row r reads the input pixel (y - i, x + r - j).
  struct Rows {
    const TransposedConv& conv;
    const Phase& phase;
    ConstMatrix picture;
    int64_t y;
    int64_t x;

    int64_t taps() const { return phase.rows * phase.columns; }
    int64_t depth() const { return conv.window_.in_channels; }

    void point(Range rows, Range taps, int64_t first_k, const float** table) const {
      const Window& window = conv.window_;
      for (int64_t tap = taps.begin; tap < taps.end; ++tap, table += kMaxTileRows) {
        const int64_t line = y - (tap / phase.columns);
        const int64_t first = x + rows.begin - (tap % phase.columns);
        for (int64_t r = 0; r < rows.size(); ++r) {
          const bool is_inside = window.y.contains(line) && window.x.contains(first + r);
          table[r] = is_inside ? picture.row((line * window.x.input) + first + r) + first_k : conv.zeros_.data();
        }
      }
    }
  };

  static int64_t modulo(int64_t value, int64_t step) { return ((value % step) + step) % step; }

  void run_phase(const Phase& phase, int64_t line, ConstMatrix in, const float* packed, Matrix out) const {
    const WindowAxis& y = window_.y;
    const WindowAxis& x = window_.x;
    const int64_t shifted = (line % y.output) + y.pad - phase.y;
    const int64_t first = modulo(phase.x - x.pad, x.stride);
    if (modulo(shifted, y.stride) != 0 || first >= x.output) return;
    const Rows rows{*this, phase, in.at(line / y.output * y.input * x.input), shifted / y.stride,
                    (first + x.pad - phase.x) / x.stride};
    phase.weights.multiply(rows, {0, divide_up(x.output - first, x.stride)}, packed + phase.offset,
                           {0, phase.weights.panels().count()},
                           {{out.row((line * x.output) + first), out.pitch * x.stride}});
  }

  Window window_;
  Epilogue<Isa> epilogue_;
  std::vector<Phase> phases_;
  std::vector<float> zeros_;
  int bias_;
  int output_;
};

template <class Isa>
void add_conv_transpose_routines(Table& table) {
  table.add<TransposedConv<Isa>>({"conv_transpose"}, {SN_CHANNELS_LAST, true});
}

}  // namespace softneuro::simd
