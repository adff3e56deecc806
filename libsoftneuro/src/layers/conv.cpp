#include "layers/conv.hpp"

#include <algorithm>

#include "layers/in_double.hpp"
#include "layers/named_input.hpp"

namespace softneuro {

Dims conv_kernel(const Operands& operands) {
  const Dims kernel = spatial_shape(operands[1]);
  const Param* stated = operands.params.find("kernel");
  SN_CHECK(stated == nullptr || std::ranges::equal(std::get<Ints>(*stated), kernel),
           "'kernel' is {}, but the weight's is {}", format_shape(std::get<Ints>(*stated)), format_shape(kernel));
  return kernel;
}

void resolve_conv(const Operands& operands, Params& resolved) {
  resolve_window(spatial_shape(operands[0]), conv_kernel(operands), resolved);
}

int64_t checked_group(const Operands& operands) {
  check_floating(operands);
  check_one_dtype(operands);
  const int64_t group = operands.params.integer("group");
  SN_CHECK(group >= 1 && operands[1].shape[0] % group == 0, "a weight of shape {} can't form {} groups",
           format_shape(operands[1].shape), group);
  return group;
}

TensorTypes infer_conv(const Operands& operands) {
  const int64_t group = checked_group(operands);
  const TensorView& x = operands[0];
  const Dims weight = operands[1].shape;
  SN_CHECK(x.shape[1] % group == 0 && x.shape[1] / group == weight[1],
           "the input has {} channels, but the weight takes {} in each of {} groups", x.shape[1], weight[1], group);
  NamedInput(operands, 2, "bias").expect_shape({weight[0]});
  const auto window = SlidingWindow::over_image(spatial_shape(x), operands.params);
  return {{x.dtype, image_shape(x.shape[0], weight[0], window.positions())}};
}

double conv_flops(const Operands& operands, const TensorTypes& outputs) {
  return 2 * static_cast<double>(element_count(outputs[0].shape)) *
         static_cast<double>(element_count(operands[1].shape.subspan(1)));
}

void convolve(const Operands& operands, const PatchReader& reader, const TensorView& output) {
  const Lines y_lines(output.shape, 1, 2);
  const int64_t group = operands.params.integer("group");
  const int64_t filters_per_group = y_lines.size / group;
  const int64_t depth = element_count(operands[1].shape.subspan(1));
  const Reals weight = operands[1].to_reals();
  const Reals bias = reals_or(operands, 2, y_lines.size, 0);
  Reals patch(group * depth);
  Reals y(output.count());
  for (int64_t line = 0; line < y_lines.count(); ++line) {
    std::ranges::fill(patch, 0);
    reader.read(line / y_lines.inner, line % y_lines.inner, patch);
    for (int64_t filter = 0; filter < y_lines.size; ++filter) {
      const double* seen = patch.data() + (filter / filters_per_group * depth);
      y[y_lines.at(line, filter)] = bias[filter] + dot<double>(seen, weight.data() + (filter * depth), depth);
    }
  }
  store(y, output);
}

namespace {

class WindowReader final : public PatchReader {
 public:
  explicit WindowReader(const Operands& operands)
      : window_(SlidingWindow::over_image(spatial_shape(operands[0]), operands.params)),
        x_(operands[0].to_reals()),
        lines_(operands[0].shape, 1, 2) {}

  void read(int64_t image, int64_t position, Reals& patch) const override {
    const std::vector<Tap> taps = window_.taps(position);
    const int64_t kernel_count = window_.kernel_count();
    for (int64_t channel = 0; channel < lines_.size; ++channel) {
      const double* plane = x_.data() + (((image * lines_.size) + channel) * lines_.inner);
      for (const Tap& tap : taps) patch[(channel * kernel_count) + tap.kernel] = plane[tap.pixel];
    }
  }

 private:
  SlidingWindow window_;
  Reals x_;
  Lines lines_;
};

void run(const Operands& operands, Outputs outputs) { convolve(operands, WindowReader(operands), outputs[0]); }

void resolve_conv2(const Operands& operands, Params& resolved) {
  SN_CHECK(operands[0].rank() == 4, "the input must be NxCxHxW, not {}", format_shape(operands[0].shape));
  resolve_conv(operands, resolved);
}

void resolve_depthwise(const Operands& operands, Params& resolved) {
  resolve_conv2(operands, resolved);
  const int64_t channels = operands[0].shape[1];
  if (resolved.find("group") == nullptr) resolved.set("group", channels);
  SN_CHECK(resolved.integer("group") == channels && operands[1].shape[0] == channels,
           "{} channels need as many groups and filters, not {} and {}", channels, resolved.integer("group"),
           operands[1].shape[0]);
}

LayerType conv_type(std::string_view name, std::string_view summary, decltype(LayerType::resolve) resolve,
                    ParamSpec::Presence group = ParamSpec::kDefaulted) {
  return {.name = name,
          .summary = summary,
          .inputs = {{"x"}, {"weight"}, {"bias", kOptional}},
          .params = window_params({{"group", 1, group}, {"kernel", Ints{}, ParamSpec::kMayBeAbsent}}),
          .resolve = resolve,
          .infer = infer_conv,
          .run = run,
          .layout = NaiveLayout::kChannels,
          .flops = conv_flops};
}

const LayerRegistration kRegistration{
    conv_type("conv", "Convolution over any number of spatial axes; the weight is [O, I / group, kernel...]",
              resolve_conv),
    conv_type("conv2", "Convolution over two spatial axes; the weight is [O, I / group, height, width]", resolve_conv2),
    conv_type("depthwise_conv2", "Convolution of each channel with its own filter; the weight is [C, 1, height, width]",
              resolve_depthwise, ParamSpec::kMayBeAbsent),
};

}  // namespace
}  // namespace softneuro
