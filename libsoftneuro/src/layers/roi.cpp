// Layers that cut regions out of NxCxHxW images and pool each to a grid of bins: [regions, C, rows, columns].
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "layers/in_double.hpp"
#include "layers/named_input.hpp"
#include "layers/stencil.hpp"

namespace softneuro {
namespace {

/// A region along one axis, in the image's pixels.
struct Extent {
  double start;
  double end;
};

/// Index 0 is the vertical axis.
struct Region {
  const double* planes;  ///< of its image
  std::array<Extent, 2> extents;
};

/// `corners` is (x1, y1, x2, y2).
Region read_region(const Operands& operands, const Reals& x, double image, const double* corners) {
  const Lines planes(operands[0].shape, 1, 2);
  SN_CHECK(image >= 0 && image < planes.outer, "a region is in image {}, but the batch has {}", image, planes.outer);
  const auto scaled = [&](int i) -> double {
    // Rounded as in the network that was trained, since the number of samples and pixels follows from it.
    const auto value = static_cast<float>(corners[i] * operands.params.real("spatial_scale"));
    SN_CHECK(std::isfinite(value), "a region has a corner at {}", value);
    return operands[0].dtype == DType::kFloat64 ? corners[i] * operands.params.real("spatial_scale") : value;
  };
  return {&x[static_cast<int64_t>(image) * planes.size * planes.inner],
          {{{scaled(1), scaled(3)}, {scaled(0), scaled(2)}}}};
}

TensorTypes pooled_type(const Operands& operands, int64_t values_per_region) {
  const TensorView& x = operands[0];
  const TensorView& regions = operands[1];
  SN_CHECK(is_floating(x.dtype) && is_floating(regions.dtype), "the input and the regions must be floating-point");
  SN_CHECK(x.rank() == 4 && x.shape[2] > 0 && x.shape[3] > 0, "the input must be NxCxHxW, not {}",
           format_shape(x.shape));
  SN_CHECK(regions.rank() == 2 && regions.shape[1] == values_per_region, "the regions must be Rx{}, not {}",
           values_per_region, format_shape(regions.shape));
  const Ints& size = operands.params.ints("size");
  SN_CHECK(size.size() == 2 && size[0] > 0 && size[1] > 0, "the output's size must be two positive numbers");
  return {{x.dtype, {regions.shape[0], x.shape[1], size[0], size[1]}}};
}

struct AlignOptions {
  explicit AlignOptions(const Params& params)
      : takes_maximum(find_choice(params, "mode", Choices{"avg", "max"}) == 1),
        half_pixel(find_choice(params, "coordinate_transformation_mode", Choices{"half_pixel", "output_half_pixel"}) ==
                   0),
        sampling_ratio(params.integer("sampling_ratio")) {}

  bool takes_maximum;
  bool half_pixel;
  int64_t sampling_ratio;
};

TensorTypes infer_align(const Operands& operands) {
  SN_CHECK(AlignOptions(operands.params).sampling_ratio >= 0, "'sampling_ratio' must not be negative");
  TensorTypes types = pooled_type(operands, 4);
  NamedInput(operands, 2, "batch_indices").expect_integral().expect_shape({operands[1].shape[0]});
  return types;
}

/// For each bin along an axis, the coordinates of its samples.
std::vector<Reals> place_samples(const AlignOptions& options, Extent extent, int64_t bins, int64_t image_size) {
  constexpr int64_t kSpareSamples = 256;
  const double start = extent.start - (options.half_pixel ? 0.5 : 0);
  const double length = options.half_pixel ? extent.end - extent.start : std::max(extent.end - extent.start, 1.0);
  const double bin_size = length / bins;
  const double count = options.sampling_ratio > 0 ? options.sampling_ratio : std::ceil(static_cast<float>(bin_size));
  SN_CHECK(count <= image_size + kSpareSamples, "a bin takes {} samples along an axis of only {} pixels", count,
           image_size);
  std::vector<Reals> samples(bins);
  for (int64_t bin = 0; bin < bins; ++bin) {
    for (int64_t i = 0; i < count; ++i) samples[bin].push_back(start + ((bin + ((i + 0.5) / count)) * bin_size));
  }
  return samples;
}

/// ONNX's `max` mode takes the largest of the four weighted pixels, not their sum.
double largest_term(const Stencil& stencil, const double* plane) {
  double largest = -std::numeric_limits<double>::infinity();
  for (const Stencil::Term& term : stencil.terms()) largest = std::max(largest, term.weight * plane[term.pixel]);
  return largest;
}

/// One bin's value in every channel. A sample more than a pixel outside the image counts as 0.
Reals pool_samples(const Region& region, Dims shape, const Reals& rows, const Reals& columns, bool takes_maximum) {
  const auto height = static_cast<double>(shape[2]);
  const auto width = static_cast<double>(shape[3]);
  const auto count = static_cast<double>(rows.size() * columns.size());
  Reals values(shape[1], takes_maximum && count > 0 ? -std::numeric_limits<double>::infinity() : 0);
  for (const double y : rows) {
    for (const double x : columns) {
      const bool outside = y < -1 || y > height || x < -1 || x > width;
      const std::array point{std::clamp(y, 0.0, height - 1), std::clamp(x, 0.0, width - 1)};
      const Stencil stencil(shape.subspan(2), point, Interpolation::kLinear, Surround::kBorder);
      const double* plane = region.planes;
      for (double& value : values) {
        if (takes_maximum) {
          value = std::max(value, outside ? 0 : largest_term(stencil, plane));
        } else if (!outside) {
          value += stencil.value_in(plane) / count;
        }
        plane += shape[2] * shape[3];
      }
    }
  }
  return values;
}

void run_align(const Operands& operands, Outputs outputs) {
  const AlignOptions options(operands.params);
  const Dims shape = operands[0].shape;
  const Lines lines(outputs[0].shape, 1, 2);
  const Reals x = operands[0].to_reals();
  const Reals corners = operands[1].to_reals();
  const Reals images = operands[2].to_reals();
  Reals y(outputs[0].count());
  int64_t line = 0;
  for (size_t index = 0; index < images.size(); ++index) {
    const Region region = read_region(operands, x, images[index], &corners[4 * index]);
    const std::vector<Reals> column_bins = place_samples(options, region.extents[1], outputs[0].shape[3], shape[3]);
    for (const Reals& rows : place_samples(options, region.extents[0], outputs[0].shape[2], shape[2])) {
      for (const Reals& columns : column_bins) {
        const Reals values = pool_samples(region, shape, rows, columns, options.takes_maximum);
        for (int64_t channel = 0; channel < lines.size; ++channel) y[lines.at(line, channel)] = values[channel];
        ++line;
      }
    }
  }
  store(y, outputs[0]);
}

TensorTypes infer_max_pool(const Operands& operands) { return pooled_type(operands, 5); }

/// The pixels [first, end) of a bin. The region is rounded to whole pixels, and includes its last one.
std::pair<int64_t, int64_t> bin_pixels(Extent extent, int64_t bin, int64_t bins, int64_t image_size) {
  const double start = std::round(extent.start);
  const double length = std::max(std::round(extent.end) - start + 1, 1.0);
  const auto inside = [&](double offset) {
    return static_cast<int64_t>(std::clamp<double>(start + offset, 0, image_size));
  };
  return {inside(std::floor(bin * length / bins)), inside(std::ceil((bin + 1) * length / bins))};
}

void run_max_pool(const Operands& operands, Outputs outputs) {
  const Dims shape = operands[0].shape;
  const Dims size = outputs[0].shape.subspan(2);
  const Lines lines(outputs[0].shape, 1, 2);
  const Reals x = operands[0].to_reals();
  const Reals regions = operands[1].to_reals();
  Reals y(outputs[0].count());
  for (int64_t line = 0; line < lines.count(); ++line) {
    const double* values = &regions[5 * (line / lines.inner)];
    const Region region = read_region(operands, x, values[0], values + 1);
    const auto [top, bottom] = bin_pixels(region.extents[0], line / size[1] % size[0], size[0], shape[2]);
    const auto [left, right] = bin_pixels(region.extents[1], line % size[1], size[1], shape[3]);
    if (top >= bottom || left >= right) continue;
    for (int64_t channel = 0; channel < lines.size; ++channel) {
      double largest = -std::numeric_limits<double>::infinity();
      for (int64_t row = top; row < bottom; ++row) {
        const double* pixels = region.planes + (((channel * shape[2]) + row) * shape[3]);
        largest = std::max(largest, *std::max_element(pixels + left, pixels + right));
      }
      y[lines.at(line, channel)] = largest;
    }
  }
  store(y, outputs[0]);
}

const LayerRegistration kRegistration{
    {.name = "roi_align",
     .summary = "Pools bilinear samples of each region (x1, y1, x2, y2) into `size` bins",
     .inputs = {{"x"}, {"regions"}, {"batch_indices"}},
     .params = {{"size", Ints{1, 1}},
                {"spatial_scale", 1.0},
                {"sampling_ratio", 0},
                {"mode", "avg"},
                {"coordinate_transformation_mode", "half_pixel"}},
     .infer = infer_align,
     .run = run_align,
     .layout = NaiveLayout::kChannels},
    {.name = "max_roi_pool",
     .summary = "The maximum in each of `size` bins of each region (image, x1, y1, x2, y2)",
     .inputs = {{"x"}, {"regions"}},
     .params = {{"size", Ints{}, ParamSpec::kRequired}, {"spatial_scale", 1.0}},
     .infer = infer_max_pool,
     .run = run_max_pool,
     .layout = NaiveLayout::kChannels},
};

}  // namespace
}  // namespace softneuro
