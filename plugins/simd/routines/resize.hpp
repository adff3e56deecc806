// Resizing of pictures, channels last.
#pragma once

#include "simd/enum_names.hpp"
#include "simd/epilogue.hpp"
#include "simd/resize_taps.hpp"

namespace softneuro::simd {

template <class Isa>
class Resize {
 public:
  static Refusal refusal(const Problem& problem) {
    const LayerView layer = problem.layer();
    if (!is_float(problem.tensor(0)) || problem.tensor(0).rank != 4) return "it takes floating-point pictures";
    if (layer.reals("scales")[0] != 1 || layer.reals("scales")[1] != 1) return "it resizes the last two axes only";
    if (options_of(layer).coordinates == CoordinateMode::kTfCropAndResize) return "it doesn't crop";
    for (int tensor = 1; tensor < problem.tensor_count(); ++tensor) {
      if (tensor > last_own_input(layer) && !is_float(problem.tensor(tensor))) return kNotFloat;
    }
    return Epilogue<Isa>::refusal(problem, 0, 1);
  }

  Resize(const Problem& problem, const Needs& needs)
      : epilogue_(problem, needs, 0, 1),
        down_(taps_of(problem, 2)),
        across_(taps_of(problem, 3)),
        output_(problem.output()) {
    use_float32(problem, needs);
    for (int input = 1; input <= last_own_input(problem.layer()); ++input) needs[input].spacing = SN_UNREAD;
    needs.channels_last(0, SN_PITCHED);
    needs.channels_last(output_, SN_PITCHED);
    needs->worker_bytes = problem.tensor(0).dims[3] * problem.tensor(0).dims[1] * sizeof(float);
  }

  void run(const Run& run) const {
    const int64_t* in_dims = run.tensor(0).dims;
    const int64_t* out_dims = run.tensor(output_).dims;
    const int64_t channels = in_dims[1];
    const ConstMatrix in = pixels_of(run.tensor(0));
    const Matrix out = pixels_of(run.tensor(output_));
    const BoundEpilogue<Isa> epilogue = epilogue_.bind(run);
    const int64_t work = out_dims[3] * divide_up(channels, Isa::kLanes) * (across_.width + 2);
    parallel_ranges(run, out_dims[0] * out_dims[2], work, [&](Range lines, int worker) {
      for (int64_t line = lines.begin; line < lines.end; ++line) {
        const int64_t y = line % out_dims[2];
        ConstMatrix source = in.at(((line / out_dims[2] * in_dims[2]) + down_.first[y]) * in_dims[3]);
        if (down_.count[y] > 1) {
          const Matrix blended{run.worker_space(worker), channels};
          const int64_t line_floats = in_dims[3] * in.pitch;
          const int64_t pieces = in.pitch == channels ? 1 : in_dims[3];
          for (int64_t i = 0; i < pieces; ++i) {
            blend(down_, y, {source.row(i), line_floats}, in_dims[3] * channels / pieces, blended.row(i));
          }
          source = blended;
        }
        const Range pixels{line * out_dims[3], (line + 1) * out_dims[3]};
        for (int64_t x = 0; x < out_dims[3]; ++x) {
          blend(across_, x, source.at(across_.first[x]), channels, out.row(pixels.begin + x));
        }
        epilogue.apply(out.at(pixels.begin), pixels, {0, channels});
      }
    });
  }

 private:
  using Vec = typename Isa::Vec;

  static int last_own_input(const LayerView& layer) {
    return std::max({0, layer.input(1), layer.input(2), layer.input(3)});
  }

  static ResizeOptions options_of(const LayerView& layer) {
    return {enum_named<ResizeMode>(kResizeModes, layer.text("mode")),
            enum_named<CoordinateMode>(kCoordinateModes, layer.text("coordinate_transformation_mode")),
            enum_named<NearestMode>(kNearestModes, layer.text("nearest_mode")),
            layer.reals("cubic_coeff_a")[0],
            layer.integer("exclude_outside") != 0,
            layer.integer("antialias") != 0};
  }

  /// An axis whose scale is 1 stays as it is, whatever the options.
  static ResizeTaps taps_of(const Problem& problem, int axis) {
    const LayerView layer = problem.layer();
    const double scale = layer.reals("scales")[axis];
    return resize_taps(scale == 1 ? ResizeOptions() : options_of(layer),
                       {problem.tensor(0).dims[axis], layer.ints("sizes")[axis], scale});
  }

  /// The weighted sum of the first rows of `from`.
  [[gnu::always_inline]] static void blend(const ResizeTaps& taps, int64_t index, ConstMatrix from, int64_t count,
                                           float* to) {
    const double* weights = &taps.weights[index * taps.width];
    const int64_t rows = taps.count[index];
    if (rows == 1) {
      return for_vectors<Isa>(count, [&](int64_t i, auto lanes) { lanes.store(to + i, lanes.load(from.data + i)); });
    }
    const Vec first(static_cast<float>(weights[0]));
    const Vec second(static_cast<float>(weights[1]));
    for_vectors<Isa>(count, [&](int64_t i, auto lanes) {
      Vec sum = xsimd::fma(lanes.load(from.row(1) + i), second, lanes.load(from.data + i) * first);
      for (int64_t row = 2; row < rows; ++row) {
        sum = xsimd::fma(lanes.load(from.row(row) + i), Vec(static_cast<float>(weights[row])), sum);
      }
      lanes.store(to + i, sum);
    });
  }

  Epilogue<Isa> epilogue_;
  ResizeTaps down_;
  ResizeTaps across_;
  int output_;
};

template <class Isa>
void add_resize_routines(Table& table) {
  table.add<Resize<Isa>>({"resize"}, {SN_CHANNELS_LAST, true});
}

}  // namespace softneuro::simd
