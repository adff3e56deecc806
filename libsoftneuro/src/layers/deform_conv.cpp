// A convolution that moves each kernel element by a learnt offset at every position.
//
// `offset` is [N, offset_group * kernel elements * rank, positions...], and `mask` the same without the rank.
#include "layers/conv.hpp"
#include "layers/in_double.hpp"
#include "layers/named_input.hpp"
#include "layers/stencil.hpp"

namespace softneuro {
namespace {

enum Input : uint8_t { kX, kWeight, kBias, kOffset, kMask };

TensorTypes infer(const Operands& operands) {
  TensorTypes types = infer_conv(operands);
  const Dims image = nonempty_image(operands[kX]);
  const int64_t channels = operands[kX].shape[1];
  const int64_t groups = operands.params.integer("offset_group");
  SN_CHECK(groups >= 1 && channels % groups == 0, "{} channels can't form {} offset groups", channels, groups);
  Shape shape = types[0].shape;
  shape[1] = element_count(Shape{groups, element_count(conv_kernel(operands))});
  NamedInput(operands, kMask, "mask").expect_shape(shape);
  shape[1] *= std::ssize(image);
  NamedInput(operands, kOffset, "offset").expect_shape(shape);
  return types;
}

class DeformedReader final : public PatchReader {
 public:
  explicit DeformedReader(const Operands& operands)
      : image_(spatial_shape(operands[kX])),
        window_(SlidingWindow::over_image(image_, operands.params)),
        channels_(operands[kX].shape[1]),
        groups_(operands.params.integer("offset_group")),
        x_(operands[kX].to_reals()),
        offsets_(operands[kOffset].to_reals()),
        mask_(reals_or(operands, kMask, std::ssize(offsets_) / std::ssize(image_), 1)) {}

  void read(int64_t image, int64_t position, Reals& patch) const override {
    const int64_t kernel_count = window_.kernel_count();
    const int64_t positions = window_.position_count();
    const int64_t pixels = element_count(image_);
    const int64_t group_size = channels_ / groups_;
    for (int64_t group = 0; group < groups_; ++group) {
      for (int64_t element = 0; element < kernel_count; ++element) {
        const int64_t plane = (((image * groups_) + group) * kernel_count) + element;
        Reals point = resting_point(position, element);
        for (size_t axis = 0; axis < point.size(); ++axis) {
          point[axis] += offsets_[(((plane * point.size()) + axis) * positions) + position];
        }
        const Stencil stencil(image_, point, Interpolation::kLinear, Surround::kZeros);
        for (int64_t channel = group * group_size; channel < (group + 1) * group_size; ++channel) {
          const double value = stencil.value_in(&x_[((image * channels_) + channel) * pixels]);
          patch[(channel * kernel_count) + element] = value * mask_[(plane * positions) + position];
        }
      }
    }
  }

 private:
  /// Where the kernel element would lie without its offset.
  Reals resting_point(int64_t position, int64_t element) const {
    Reals point(image_.size());
    for (size_t i = point.size(); i-- > 0;) {
      const SlidingWindow::Axis& axis = window_.axes()[i];
      point[i] = static_cast<double>(axis.start(position % axis.positions) + (element % axis.kernel * axis.dilation));
      position /= axis.positions;
      element /= axis.kernel;
    }
    return point;
  }

  Dims image_;
  SlidingWindow window_;
  int64_t channels_;
  int64_t groups_;
  Reals x_;
  Reals offsets_;
  Reals mask_;
};

void run(const Operands& operands, Outputs outputs) { convolve(operands, DeformedReader(operands), outputs[0]); }

const LayerRegistration kRegistration{{
    .name = "deform_conv",
    .summary = "Convolution whose kernel elements move by `offset` and are weighted by `mask` at each position",
    .inputs = {{"x"}, {"weight"}, {"bias", kOptional}, {"offset"}, {"mask", kOptional}},
    .params = window_params({{"group", 1}, {"offset_group", 1}, {"kernel", Ints{}, ParamSpec::kMayBeAbsent}}),
    .resolve = resolve_conv,
    .infer = infer,
    .run = run,
    .layout = NaiveLayout::kChannels,
    .flops = conv_flops,
}};

}  // namespace
}  // namespace softneuro
