// Moves square blocks of pixels between the channels of a deep tensor [N, C b b, H, W] and the rows and columns of a
// wide one [N, C, H b, W b]. Both are viewed as [N, C, H, b, W, b], so that either direction is one copy.
#include "layers/layer_type.hpp"

namespace softneuro {
namespace {

constexpr int64_t kMaxBlockSize = 1 << 16;

int64_t checked_block_size(const Operands& operands) {
  const int64_t block = operands.params.integer("block_size");
  const std::string& mode = operands.params.text("mode");
  SN_CHECK(operands[0].rank() == 4, "the input must be NxCxHxW, not {}", format_shape(operands[0].shape));
  SN_CHECK(block >= 1 && block <= kMaxBlockSize, "'block_size' must be from 1 to {}, not {}", kMaxBlockSize, block);
  SN_CHECK(mode == "DCR" || mode == "CRD", "'mode' must be DCR or CRD, not '{}'", mode);
  return block;
}

TensorTypes infer_depth_to_space(const Operands& operands) {
  const int64_t block = checked_block_size(operands);
  const Dims x = operands[0].shape;
  SN_CHECK(x[1] % (block * block) == 0, "{} channels don't make whole blocks of {}x{}", x[1], block, block);
  return {{operands[0].dtype, {x[0], x[1] / (block * block), x[2] * block, x[3] * block}}};
}

TensorTypes infer_space_to_depth(const Operands& operands) {
  const int64_t block = checked_block_size(operands);
  const Dims x = operands[0].shape;
  SN_CHECK(x[2] % block == 0 && x[3] % block == 0, "{}x{} pixels don't make whole blocks of {}x{}", x[2], x[3], block,
           block);
  return {{operands[0].dtype, {x[0], x[1] * block * block, x[2] / block, x[3] / block}}};
}

template <bool kToSpace>
void run(const Operands& operands, Outputs outputs) {
  const TensorView& deep = kToSpace ? operands[0] : outputs[0];
  const TensorView& wide = kToSpace ? outputs[0] : operands[0];
  const int64_t block = operands.params.integer("block_size");
  const int64_t channels = wide.shape[1];
  // A deep channel's index is (row, column, channel) in DCR order, and (channel, row, column) in CRD order.
  const bool is_dcr = operands.params.text("mode") == "DCR";
  const int64_t channel_stride = deep.strides[1] * (is_dcr ? 1 : block * block);
  const int64_t column_stride = deep.strides[1] * (is_dcr ? channels : 1);
  const int64_t shape[] = {deep.shape[0], channels, deep.shape[2], block, deep.shape[3], block};
  const int64_t deep_strides[] = {deep.strides[0],       channel_stride,  deep.strides[2],
                                  column_stride * block, deep.strides[3], column_stride};
  const int64_t wide_strides[] = {wide.strides[0], wide.strides[1],         wide.strides[2] * block,
                                  wide.strides[2], wide.strides[3] * block, wide.strides[3]};
  const TensorView deep_blocks = deep.restrided(shape, deep_strides);
  const TensorView wide_blocks = wide.restrided(shape, wide_strides);
  copy_elements(kToSpace ? deep_blocks : wide_blocks, kToSpace ? wide_blocks : deep_blocks);
}

std::vector<ParamSpec> block_params() { return {{"block_size", 0, ParamSpec::kRequired}, {"mode", "DCR"}}; }

const LayerRegistration kRegistration{
    {.name = "depth_to_space",
     .summary = "Spreads channels over square blocks of pixels; `mode` CRD is PyTorch's pixel shuffle",
     .params = block_params(),
     .infer = infer_depth_to_space,
     .run = run<true>,
     .layout = NaiveLayout::kStrided,
     .sees_half_types = true},
    {.name = "space_to_depth",
     .summary = "The inverse of depth_to_space",
     .params = block_params(),
     .infer = infer_space_to_depth,
     .run = run<false>,
     .layout = NaiveLayout::kStrided,
     .sees_half_types = true},
};

}  // namespace
}  // namespace softneuro
