#include "layers/sliding_window.hpp"

#include <algorithm>

#include "layers/in_double.hpp"

namespace softneuro {
namespace {

/// Keeps the product of any two parameters within 64 bits.
constexpr int64_t kLimit = INT32_MAX;

enum class AutoPad : uint8_t { kNotSet, kValid, kSameUpper, kSameLower };

/// Gives a list its full length, with `fallback` throughout if it is empty.
Ints resolve_list(Params& params, std::string_view name, size_t length, int64_t fallback, int64_t lowest) {
  Ints values = params.find(name) != nullptr ? params.ints(name) : Ints{};
  if (values.empty()) values.assign(length, fallback);
  SN_CHECK(values.size() == length, "'{}' has {} values, but needs {}", name, values.size(), length);
  for (const int64_t value : values) {
    SN_CHECK(value >= lowest && value <= kLimit, "'{}' holds {}, which is not in {}..{}", name, value, lowest, kLimit);
  }
  params.set(name, values);
  return values;
}

/// All that doesn't depend on the direction. Returns the `auto_pad` that is left to apply.
AutoPad resolve_lists(size_t rank, Dims kernel, int64_t lowest_pad, Params& params) {
  SN_CHECK(kernel.size() == rank, "the kernel has {} axes, but the input has {} spatial ones", kernel.size(), rank);
  params.set("kernel", Ints(kernel.begin(), kernel.end()));
  element_count(resolve_list(params, "kernel", rank, 1, 1));
  resolve_list(params, "strides", rank, 1, 1);
  resolve_list(params, "dilations", rank, 1, 1);
  resolve_list(params, "pads", 2 * rank, 0, lowest_pad);
  if (params.find("auto_pad") == nullptr) return AutoPad::kNotSet;
  const auto mode = choice_of<AutoPad>(params, "auto_pad", Choices{"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  params.set("auto_pad", "NOTSET");
  if (mode != AutoPad::kNotSet) params.set("pads", Ints(2 * rank, 0));
  return mode;
}

bool is_same(AutoPad mode) { return mode == AutoPad::kSameUpper || mode == AutoPad::kSameLower; }

/// Halves each axis's total. The odd element goes to the end under SAME_UPPER, and so does a negative total.
Ints split_pads(Dims totals, AutoPad mode) {
  Ints pads(2 * totals.size());
  for (size_t i = 0; i < totals.size(); ++i) {
    pads[i] = std::max<int64_t>(totals[i] + (mode == AutoPad::kSameUpper ? 0 : 1), 0) / 2;
    pads[totals.size() + i] = totals[i] - pads[i];
  }
  return pads;
}

SlidingWindow::Axis axis_of(const Params& params, size_t i) {
  const Ints& pads = params.ints("pads");
  return {.kernel = params.ints("kernel")[i],
          .stride = params.ints("strides")[i],
          .dilation = params.ints("dilations")[i],
          .pad_begin = pads[i],
          .pad_end = pads[(pads.size() / 2) + i]};
}

/// The length that the kernels at `positions` cover together, with the output padding.
int64_t covered_length(const Params& params, size_t i, int64_t positions) {
  const SlidingWindow::Axis axis = axis_of(params, i);
  return element_count(Shape{positions, axis.stride}) - axis.stride + axis.extent() + params.ints("output_padding")[i];
}

int64_t count_positions(const SlidingWindow::Axis& axis, bool ceil_mode) {
  const int64_t slack = axis.pad_begin + axis.image + axis.pad_end - axis.extent();
  const int64_t travel = slack + (ceil_mode ? axis.stride - 1 : 0);
  if (travel < 0 && axis.image == 0) return 0;
  SN_CHECK(travel >= 0, "the kernel spans {} elements, but the padded input has only {}", axis.extent(),
           axis.extent() + slack);
  const int64_t last = travel / axis.stride;
  return ceil_mode && axis.start(last) >= axis.image ? last : last + 1;  // rounding up adds no window past the image
}

}  // namespace

std::vector<ParamSpec> window_params(std::initializer_list<ParamSpec> others) {
  std::vector<ParamSpec> specs{{"strides", Ints{}}, {"dilations", Ints{}}, {"pads", Ints{}}, {"auto_pad", "NOTSET"}};
  specs.insert(specs.end(), others);
  return specs;
}

Dims spatial_shape(const TensorView& tensor) {
  SN_CHECK(tensor.rank() >= 3, "shape {} has no spatial axis after its first two", format_shape(tensor.shape));
  return tensor.shape.subspan(2);
}

Dims nonempty_image(const TensorView& tensor) {
  const Dims image = spatial_shape(tensor);
  SN_CHECK(element_count(image) > 0, "an image of shape {} has no pixels", format_shape(tensor.shape));
  return image;
}

Shape image_shape(int64_t batch, int64_t channels, Dims spatial) {
  Shape shape(2 + spatial.size(), batch);
  shape[1] = channels;
  std::ranges::copy(spatial, shape.begin() + 2);
  return shape;
}

void resolve_window(Dims image, Dims kernel, Params& params) {
  const AutoPad mode = resolve_lists(image.size(), kernel, 0, params);
  // ONNX's formulas for automatic padding give the same size whichever way they round.
  if (mode != AutoPad::kNotSet && params.find("ceil_mode") != nullptr) params.set("ceil_mode", 0);
  if (!is_same(mode)) return;
  Ints totals(image.size());
  for (size_t i = 0; i < image.size(); ++i) {
    const SlidingWindow::Axis axis = axis_of(params, i);
    const int64_t positions = (image[i] + axis.stride - 1) / axis.stride;
    totals[i] = std::max<int64_t>(axis.start(positions - 1) + axis.extent() - image[i], 0);
  }
  params.set("pads", split_pads(totals, mode));
  resolve_list(params, "pads", 2 * image.size(), 0, 0);
}

void resolve_transposed_window(Dims positions, Dims kernel, Params& params) {
  const size_t rank = positions.size();
  const AutoPad mode = resolve_lists(rank, kernel, -kLimit, params);
  resolve_list(params, "output_padding", rank, 0, 0);
  Ints image = params.find("output_shape") != nullptr ? params.ints("output_shape") : Ints{};
  if (image.empty() && !is_same(mode)) return;
  if (image.size() == rank + 2) image.erase(image.begin(), image.begin() + 2);  // some exporters include N and C
  SN_CHECK(image.empty() || image.size() == rank, "'output_shape' has {} values, but needs {}", image.size(), rank);
  element_count(image);
  Ints totals(rank);
  for (size_t i = 0; i < rank; ++i) {
    totals[i] = covered_length(params, i, positions[i]);
    totals[i] -= image.empty() ? positions[i] * params.ints("strides")[i] : image[i];
  }
  params.set("pads", split_pads(totals, mode));
  resolve_list(params, "pads", 2 * rank, 0, -kLimit);
}

int64_t SlidingWindow::Axis::elements_before(int64_t position, int64_t coordinate) const {
  return std::clamp<int64_t>((coordinate - start(position) + dilation - 1) / dilation, 0, kernel);
}

SlidingWindow::SlidingWindow(const Params& params) {
  for (size_t i = 0; i < params.ints("kernel").size(); ++i) axes_.push_back(axis_of(params, i));
}

SlidingWindow SlidingWindow::over_image(Dims image, const Params& params) {
  SlidingWindow window(params);
  const bool ceil_mode = params.find("ceil_mode") != nullptr && params.flag("ceil_mode");
  for (size_t i = 0; i < image.size(); ++i) {
    Axis& axis = window.axes_[i];
    axis.image = image[i];
    axis.positions = count_positions(axis, ceil_mode);
  }
  return window;
}

SlidingWindow SlidingWindow::from_positions(Dims positions, const Params& params) {
  SlidingWindow window(params);
  for (size_t i = 0; i < positions.size(); ++i) {
    Axis& axis = window.axes_[i];
    axis.positions = positions[i];
    axis.image = covered_length(params, i, positions[i]) - axis.pad_begin - axis.pad_end;
    SN_CHECK(axis.image >= 0, "the pads of spatial axis {} take away more than the whole output", i);
  }
  return window;
}

Shape SlidingWindow::sizes(int64_t Axis::* member) const {
  Shape shape;
  for (const Axis& axis : axes_) shape.push_back(axis.*member);
  return shape;
}

std::vector<Tap> SlidingWindow::taps(int64_t position) const {
  std::vector<Tap> taps{{0, 0}};
  Tap step{1, 1};
  for (size_t i = axes_.size(); i-- > 0;) {
    const Axis& axis = axes_[i];
    const int64_t here = position % axis.positions;
    const int64_t last = axis.elements_before(here, axis.image);
    std::vector<Tap> wider;
    for (int64_t k = axis.elements_before(here, 0); k < last; ++k) {
      const int64_t coordinate = axis.start(here) + (k * axis.dilation);
      for (const Tap& tap : taps) {
        wider.push_back({tap.kernel + (k * step.kernel), tap.pixel + (coordinate * step.pixel)});
      }
    }
    taps = std::move(wider);
    step = {step.kernel * axis.kernel, step.pixel * axis.image};
    position /= axis.positions;
  }
  return taps;
}

int64_t SlidingWindow::padded_tap_count(int64_t position) const {
  int64_t count = 1;
  for (size_t i = axes_.size(); i-- > 0;) {
    const Axis& axis = axes_[i];
    count *= axis.elements_before(position % axis.positions, axis.image + axis.pad_end);
    position /= axis.positions;
  }
  return count;
}

}  // namespace softneuro
