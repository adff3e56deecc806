// Layers that surround a tensor with a constant or with copies of its own elements.
#include <algorithm>

#include "layers/broadcast.hpp"
#include "layers/indices.hpp"

namespace softneuro {
namespace {

/// Keeps the sums of sizes and pads far from overflow.
constexpr int64_t kMaxPad = int64_t{1} << 48;

/// What becomes of one axis. Negative pads crop first, and the padding repeats only what is kept.
struct PaddedAxis {
  int64_t cropped;  ///< input elements dropped at the start
  int64_t kept;
  int64_t before;  ///< padding at the start
  int64_t size;    ///< of the output
};

PaddedAxis padded_axis(int64_t size, int64_t begin, int64_t end) {
  const int64_t cropped = std::clamp<int64_t>(-begin, 0, size);
  const int64_t kept = std::max<int64_t>(size - cropped + std::min<int64_t>(end, 0), 0);
  return {cropped, kept, kept > 0 ? std::max<int64_t>(begin, 0) : 0, size + begin + end};
}

std::vector<PaddedAxis> padded_axes(const Operands& operands) {
  const TensorView& x = operands[0];
  const Ints& pads = operands.params.ints("pads");
  std::vector<PaddedAxis> axes(x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) {
    axes[axis] = padded_axis(x.shape[axis], pads[axis], pads[axis + x.rank()]);
  }
  return axes;
}

void resolve_pad(const Operands& operands, Params& resolved) {
  const int rank = operands[0].rank();
  const Ints given = read_list(operands[1], "pads");
  const Ints axes = operands.has(3) ? normalize_axes(read_list(operands[3], "axes"), rank) : all_axes(rank);
  SN_CHECK(given.size() == 2 * axes.size(), "{} axes need {} pads, not {}", axes.size(), 2 * axes.size(), given.size());
  for (const int64_t pad : given) SN_CHECK(pad > -kMaxPad && pad < kMaxPad, "a pad of {} is too large", pad);
  Ints pads(2 * operands[0].shape.size(), 0);
  for (size_t i = 0; i < axes.size(); ++i) {
    pads[axes[i]] = given[i];
    pads[axes[i] + rank] = given[i + axes.size()];
  }
  resolved.set("pads", std::move(pads));
}

TensorTypes infer_pad(const Operands& operands) {
  const std::string& mode = operands.params.text("mode");
  SN_CHECK(mode == "constant" || mode == "reflect" || mode == "edge" || mode == "wrap",
           "'mode' must be constant, reflect, edge or wrap, not '{}'", mode);
  SN_CHECK(!operands.has(2) || operands[2].count() == 1, "'value' must be one element, not {}", operands[2].count());
  Shape shape;
  for (const PaddedAxis& axis : padded_axes(operands)) {
    SN_CHECK(axis.size >= 0, "the pads crop more than all of axis {}", shape.size());
    SN_CHECK(mode == "constant" || axis.kept > 0 || axis.size == 0, "axis {} has no elements to repeat in {} mode",
             shape.size(), mode);
    shape.push_back(axis.size);
  }
  return {{operands[0].dtype, shape}};
}

int64_t modulo(int64_t index, int64_t period) { return ((index % period) + period) % period; }

/// The element of an axis that stands at `index`, which lies outside it.
int64_t source_index(std::string_view mode, int64_t index, int64_t size) {
  if (mode == "wrap") return modulo(index, size);
  if (mode == "edge" || size == 1) return std::clamp<int64_t>(index, 0, size - 1);
  const int64_t phase = modulo(index, 2 * (size - 1));
  return std::min(phase, (2 * (size - 1)) - phase);
}

/// Fills the padding along one axis of `region`, a slab at a time.
void pad_axis(const Operands& operands, const TensorView& region, int axis, const PaddedAxis& padded) {
  const std::string& mode = operands.params.text("mode");
  const int64_t stride = region.strides[axis];
  const int64_t after = padded.before + padded.kept;
  for (const auto& [begin, end] : {std::pair(int64_t{0}, padded.before), std::pair(after, padded.size)}) {
    const Shape shape = replaced(region.shape, axis, mode == "constant" ? end - begin : 1);
    const auto slab = [&](int64_t index) { return region.restrided(shape, region.strides, index * stride); };
    if (mode != "constant") {
      for (int64_t index = begin; index < end; ++index) {
        copy_elements(slab(padded.before + source_index(mode, index - padded.before, padded.kept)), slab(index));
      }
    } else if (operands.has(2)) {
      copy_broadcast(operands[2].restrided({}, {}), slab(begin));
    } else {
      fill(slab(begin), 0);
    }
  }
}

/// Copies the kept elements, then widens that region of the output along one axis after another.
void run_pad(const Operands& operands, Outputs outputs) {
  const TensorView& x = operands[0];
  const TensorView& y = outputs[0];
  const std::vector<PaddedAxis> axes = padded_axes(operands);
  Shape region(x.rank());
  int64_t x_offset = 0;
  int64_t y_offset = 0;
  for (int axis = 0; axis < x.rank(); ++axis) {
    region[axis] = axes[axis].kept;
    x_offset += axes[axis].cropped * x.strides[axis];
    y_offset += axes[axis].before * y.strides[axis];
  }
  copy_elements(x.restrided(region, x.strides, x_offset), y.restrided(region, y.strides, y_offset));
  for (int axis = x.rank(); axis-- > 0;) {
    region[axis] = axes[axis].size;
    y_offset -= axes[axis].before * y.strides[axis];
    pad_axis(operands, y.restrided(region, y.strides, y_offset), axis, axes[axis]);
  }
}

TensorTypes infer_tile(const Operands& operands) {
  const TensorView& x = operands[0];
  Shape shape = read_list(operands[1], "repeats");
  SN_CHECK(shape.size() == x.shape.size(), "it has {} repeats for a tensor of rank {}", shape.size(), x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t repeats = shape[axis];
    SN_CHECK(repeats >= 0 && !__builtin_mul_overflow(repeats, x.shape[axis], &shape[axis]),
             "it can't repeat an axis {} times", repeats);
  }
  return {{x.dtype, shape}};
}

/// Copies the input to the output's corner, then doubles that region until it fills each axis.
void run_tile(const Operands& operands, Outputs outputs) {
  const TensorView& y = outputs[0];
  Shape region = operands[0].to_shape();
  copy_elements(operands[0], y.restrided(region, y.strides));
  for (int axis = y.rank(); axis-- > 0;) {
    while (region[axis] < y.shape[axis]) {
      const Shape copied = replaced(region, axis, std::min(region[axis], y.shape[axis] - region[axis]));
      copy_elements(y.restrided(copied, y.strides), y.restrided(copied, y.strides, region[axis] * y.strides[axis]));
      region[axis] += copied[axis];
    }
  }
}

const LayerRegistration kRegistration{
    {.name = "pad",
     .summary =
         "Pads by all the begins, then all the ends; negative pads crop. `mode` is constant, reflect, edge or wrap",
     .inputs = {{"x"}, {"pads", kReadWhilePlanning}, {"value", kOptional}, {"axes", kOptional | kReadWhilePlanning}},
     .params = {{"mode", "constant"}},
     .resolve = resolve_pad,
     .infer = infer_pad,
     .run = run_pad,
     .layout = NaiveLayout::kStrided,
     .sees_half_types = true},
    {.name = "tile",
     .summary = "Repeats the whole tensor along each axis",
     .inputs = {{"x"}, {"repeats", kReadWhilePlanning}},
     .infer = infer_tile,
     .run = run_tile,
     .layout = NaiveLayout::kStrided,
     .sees_half_types = true},
};

}  // namespace
}  // namespace softneuro
