// A grid is [N, spatial..., rank]. Its points list their coordinates from the last axis to the first, as (x, y, z),
// each from -1 to 1 across the image: between the outermost pixels' edges, or with `align_corners` their centres.
#include <algorithm>

#include "layers/in_double.hpp"
#include "layers/named_input.hpp"
#include "layers/sliding_window.hpp"
#include "layers/stencil.hpp"

namespace softneuro {
namespace {

struct Sampling {
  Interpolation interpolation;
  Surround surround;
  bool align_corners;
};

Sampling sampling_of(const Params& params) {
  Sampling sampling{choice_of<Interpolation>(params, "mode", Choices{"nearest", "linear", "cubic"}),
                    choice_of<Surround>(params, "padding_mode", Choices{"zeros", "border", "reflection"}),
                    params.flag("align_corners")};
  if (sampling.surround == Surround::kMirrorOnEdge && sampling.align_corners) {
    sampling.surround = Surround::kMirrorOnCenter;
  }
  return sampling;
}

template <class T>
T to_pixels(T coordinate, T size, bool align_corners) {
  return align_corners ? (coordinate + 1) / 2 * (size - 1) : (((coordinate + 1) * size) - 1) / 2;
}

void sample(const Operands& operands, const Reals& grid, const TensorView& output) {
  const Sampling sampling = sampling_of(operands.params);
  // Which pixel is nearest to a tie depends on rounding, so that is decided in the grid's own precision.
  const bool in_float = sampling.interpolation == Interpolation::kNearest && operands[1].dtype != DType::kFloat64;
  const Dims image = spatial_shape(operands[0]);
  const int64_t pixels = element_count(image);
  const Lines lines(output.shape, 1, 2);
  const Reals x = operands[0].to_reals();
  Reals y(output.count());
  Reals point(image.size());
  for (int64_t line = 0; line < lines.count(); ++line) {
    for (size_t axis = 0; axis < image.size(); ++axis) {
      const double coordinate = grid[((line + 1) * image.size()) - 1 - axis];
      point[axis] = in_float ? to_pixels<float>(coordinate, image[axis], sampling.align_corners)
                             : to_pixels<double>(coordinate, image[axis], sampling.align_corners);
    }
    const Stencil stencil(image, point, sampling.interpolation, sampling.surround);
    for (int64_t channel = 0; channel < lines.size; ++channel) {
      y[lines.at(line, channel)] = stencil.value_in(&x[((line / lines.inner * lines.size) + channel) * pixels]);
    }
  }
  store(y, output);
}

TensorTypes sampled_type(const Operands& operands, Dims size) {
  const TensorView& x = operands[0];
  sampling_of(operands.params);
  SN_CHECK(is_floating(operands[1].dtype), "coordinates must be floating-point, not {}", name_of(operands[1].dtype));
  nonempty_image(x);
  return {{x.dtype, image_shape(x.shape[0], x.shape[1], size)}};
}

TensorTypes infer_grid_sample(const Operands& operands) {
  const int64_t rank = std::ssize(spatial_shape(operands[0]));
  const Dims grid = operands[1].shape;
  SN_CHECK(std::ssize(grid) == rank + 2 && grid[0] == operands[0].shape[0] && grid.back() == rank,
           "a grid of shape {} doesn't fit an input of shape {}", format_shape(grid), format_shape(operands[0].shape));
  return sampled_type(operands, grid.subspan(1, rank));
}

void run_grid_sample(const Operands& operands, Outputs outputs) {
  sample(operands, operands[1].to_reals(), outputs[0]);
}

/// Applies each of theta's matrices, [rank, rank + 1], to the centre of every pixel of an image of this size.
Reals affine_grid(const TensorView& theta, Dims size, bool align_corners) {
  const int64_t rank = std::ssize(size);
  const int64_t pixels = element_count(size);
  const Reals matrices = theta.to_reals();
  Reals point(rank + 1, 1);
  Reals grid;
  for (int64_t index = 0; index < theta.shape[0] * pixels; ++index) {
    int64_t rest = index;
    for (int64_t i = 0; i < rank; ++i) {
      const int64_t length = size[rank - 1 - i];
      const auto doubled = static_cast<double>(2 * (rest % length));
      point[i] = (align_corners ? doubled / std::max<double>(length - 1, 1) : (doubled + 1) / length) - 1;
      rest /= length;
    }
    for (int64_t row = rest * rank; row < (rest + 1) * rank; ++row) {
      grid.push_back(dot<double>(&matrices[row * (rank + 1)], point.data(), rank + 1));
    }
  }
  return grid;
}

TensorTypes infer_affine_grid(const Operands& operands) {
  NamedInput(operands, 0, "theta").expect_floating();
  Shape shape = operands[1].to_ints();
  SN_CHECK(shape.size() >= 3, "'size' must be [N, C, spatial...], but has {} values", shape.size());
  const int64_t rank = std::ssize(shape) - 2;
  NamedInput(operands, 0, "theta").expect_shape({shape[0], rank, rank + 1});
  shape.erase(shape.begin() + 1);
  shape.push_back(rank);
  return {{operands[0].dtype, shape}};
}

void run_affine_grid(const Operands& operands, Outputs outputs) {
  const Dims size = outputs[0].shape.subspan(1, outputs[0].rank() - 2);
  store(affine_grid(operands[0], size, operands.params.flag("align_corners")), outputs[0]);
}

TensorTypes infer_transformer(const Operands& operands) {
  const Dims image = spatial_shape(operands[0]);
  const Ints& size = operands.params.ints("size");
  SN_CHECK(size.empty() || size.size() == image.size(), "'size' has {} values, but needs {}", size.size(),
           image.size());
  NamedInput(operands, 1, "theta").expect_shape({operands[0].shape[0], std::ssize(image), std::ssize(image) + 1});
  return sampled_type(operands, size.empty() ? image : size);
}

void run_transformer(const Operands& operands, Outputs outputs) {
  sample(operands, affine_grid(operands[1], spatial_shape(outputs[0]), operands.params.flag("align_corners")),
         outputs[0]);
}

const LayerRegistration kRegistration{
    {.name = "grid_sample",
     .summary = "Reads the image at the grid's points: nearest, linear or cubic, within zeros, border or reflection",
     .inputs = {{"x"}, {"grid"}},
     .params = {{"mode", "linear"}, {"padding_mode", "zeros"}, {"align_corners", 0}},
     .infer = infer_grid_sample,
     .run = run_grid_sample,
     .layout = NaiveLayout::kChannels},
    {.name = "affine_grid",
     .summary = "The grid that the matrices [N, rank, rank + 1] make of an image of `size` [N, C, spatial...]",
     .inputs = {{"theta"}, {"size", kReadWhilePlanning}},
     .outputs = {{"grid"}},
     .params = {{"align_corners", 0}},
     .infer = infer_affine_grid,
     .run = run_affine_grid},
    {.name = "spatial_transformer",
     .summary = "affine_grid, then grid_sample; `size` is the output's spatial size, by default the input's",
     .inputs = {{"x"}, {"theta"}},
     .params = {{"size", Ints{}}, {"mode", "linear"}, {"padding_mode", "zeros"}, {"align_corners", 0}},
     .infer = infer_transformer,
     .run = run_transformer,
     .layout = NaiveLayout::kChannels},
};

}  // namespace
}  // namespace softneuro
