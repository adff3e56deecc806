// Resizes and normalises a picture in one pass. The permute that usually follows is a view.
#pragma once

#include "simd/enum_names.hpp"
#include "simd/kernel.hpp"
#include "simd/picture.hpp"

namespace softneuro::simd {

template <class Isa>
class FitPicture {
 public:
  static Refusal refusal(const Problem& problem) {
    if (problem.layer_count() == 1) return nullptr;
    const auto is_per_channel = [&](int index) {
      const sn_tensor& tensor = problem.tensor(index);
      return problem.is_constant(index) && tensor.dtype == SN_FLOAT32 &&
             (count_of(tensor) == 1 || (count_of(tensor) == 3 && dims_of(tensor).back() == 3));
    };
    const bool is_madd = problem.layer_count() == 2 && problem.layer(1).type() == "madd" &&
                         problem.layer(1).input(0) == problem.layer().output();
    return is_madd && is_per_channel(1) && is_per_channel(2)
               ? nullptr
               : "its epilogue is one madd with constants for each channel";
  }

  FitPicture(const Problem& problem, const Needs& needs) : resampler_(fit_of(problem)), output_(problem.output()) {
    if (problem.layer_count() > 1) {
      canvas_.scale = per_channel(problem.tensor(1));
      canvas_.shift = per_channel(problem.tensor(2));
      needs[1].spacing = needs[2].spacing = SN_UNREAD;
    }
    needs->worker_bytes = resampler_.workspace_floats() * sizeof(float);
  }

  void run(const Run& run) const {
    const sn_tensor& out = run.tensor(output_);
    const PictureCanvas canvas{run.data(output_), out.strides[0], out.strides[1],
                               out.strides[2],    canvas_.scale,  canvas_.shift};
    parallel_ranges(run, out.dims[0], out.dims[1] * 16, [&](Range rows, int worker) {
      resampler_.run(run.data<uint8_t>(0), canvas, rows.begin, rows.end, run.worker_space(worker));
    });
  }

 private:
  static std::array<float, 3> per_channel(const sn_tensor& tensor) {
    const auto* values = static_cast<const float*>(tensor.data);
    const int64_t step = count_of(tensor) == 1 ? 0 : 1;
    return {values[0], values[step], values[2 * step]};
  }

  static PictureFit fit_of(const Problem& problem) {
    const LayerView layer = problem.layer();
    const int64_t* source = problem.tensor(0).dims;
    const auto axis = [&](int i) {
      return PictureAxis{source[i], layer.ints("resized")[i], layer.ints("offset")[i], layer.ints("size")[i]};
    };
    const auto color = [&](std::string_view name) {
      std::array<uint8_t, 3> levels{};
      std::copy_n(layer.ints(name).begin(), levels.size(), levels.begin());
      return levels;
    };
    return {axis(0),
            axis(1),
            source[2],
            enum_named<PictureFormat>(kPictureFormats, layer.text("format")),
            enum_named<PictureFilter>(kPictureFilters, layer.text("resize_mode")),
            layer.integer("antialias") != 0,
            color("padding_color"),
            color("background_color")};
  }

  PictureResampler<Isa> resampler_;
  PictureCanvas canvas_{};  ///< only its scale and shift are set
  int output_;
};

template <class Isa>
void add_fit_picture_routines(Table& table) {
  table.add<FitPicture<Isa>>({"fit_picture"}, {.takes_epilogue = true});
}

}  // namespace softneuro::simd
