#include "layers/non_max_suppression.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "layers/layer_type.hpp"

namespace softneuro {
namespace {

float overlap(float a1, float a2, float b1, float b2) {
  return std::max(std::min(std::max(a1, a2), std::max(b1, b2)) - std::max(std::min(a1, a2), std::min(b1, b2)), 0.0F);
}

float area(const ScoredBox& box) { return std::abs((box.x2 - box.x1) * (box.y2 - box.y1)); }

float intersection_over_union(const ScoredBox& a, const ScoredBox& b) {
  const float intersection = overlap(a.x1, a.x2, b.x1, b.x2) * overlap(a.y1, a.y2, b.y1, b.y2);
  return intersection > 0 ? intersection / (area(a) + area(b) - intersection) : 0;
}

template <class T>
T scalar_or(std::span<const Tensor> inputs, size_t index, std::string_view name, T fallback) {
  if (index >= inputs.size() || !inputs[index].defined()) return fallback;
  SN_CHECK(inputs[index].count() == 1, "'{}' must hold one value, not {}", name, inputs[index].count());
  return inputs[index].converted(dtype_of<T>()).template values<T>()[0];
}

/// Overlap is the same with the axes swapped, so ONNX's (y1, x1, y2, x2) needs no reordering.
ScoredBox read_box(const float* box, bool centered, float score) {
  if (!centered) return {box[0], box[1], box[2], box[3], score};
  return {box[0] - (box[2] / 2), box[1] - (box[3] / 2), box[0] + (box[2] / 2), box[1] + (box[3] / 2), score};
}

std::vector<Tensor> run(const Params& params, std::span<const Tensor> inputs, size_t /*output_count*/,
                        const SubnetRunner& /*subnets*/) {
  const Tensor boxes = inputs[0].converted(DType::kFloat32);
  const Tensor scores = inputs[1].converted(DType::kFloat32);
  const Shape& shape = scores.shape();
  SN_CHECK(shape.size() == 3 && boxes.shape() == Shape({shape[0], shape[2], 4}),
           "boxes must be [N, B, 4] and scores [N, C, B], not {} and {}", format_shape(boxes.shape()),
           format_shape(shape));
  const auto limit = scalar_or<int64_t>(inputs, 2, "max_boxes_per_class", 0);
  const auto iou_threshold = scalar_or<float>(inputs, 3, "iou_threshold", 0);
  const auto score_threshold = scalar_or(inputs, 4, "score_threshold", -std::numeric_limits<float>::infinity());
  SN_CHECK(iou_threshold >= 0 && iou_threshold <= 1, "'iou_threshold' is {}, which is not in 0..1", iou_threshold);
  const bool centered = params.flag("center_point_box");
  const int64_t box_count = shape[2];

  Ints selected;
  for (int64_t row = 0; row * box_count < scores.count(); ++row) {
    const int64_t image = row / shape[1];
    const float* row_scores = scores.values<float>().data() + (row * box_count);
    const float* image_boxes = boxes.values<float>().data() + (image * box_count * 4);
    std::vector<ScoredBox> candidates;
    Ints origins;
    for (int64_t box = 0; box < box_count; ++box) {
      if (!(row_scores[box] > score_threshold)) continue;  // NaN too
      candidates.push_back(read_box(image_boxes + (4 * box), centered, row_scores[box]));
      origins.push_back(box);
    }
    for (const int64_t kept : suppress_overlaps(candidates, iou_threshold, limit)) {
      selected.insert(selected.end(), {image, row % shape[1], origins[kept]});
    }
  }
  return {Tensor::of<int64_t>({std::ssize(selected) / 3, 3}, selected)};
}

const LayerRegistration kRegistration{{
    .name = "non_max_suppression",
    .summary = "Picks each class's best boxes that overlap little, as rows of (image, class, box)",
    .inputs = {{"boxes"},
               {"scores"},
               {"max_boxes_per_class", kOptional},
               {"iou_threshold", kOptional},
               {"score_threshold", kOptional}},
    .outputs = {{"selected"}},
    .params = {{"center_point_box", 0}},
    .run_dynamic = run,
}};

}  // namespace

std::vector<int64_t> suppress_overlaps(std::span<const ScoredBox> boxes, float iou_threshold, int64_t limit) {
  Ints order(boxes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](int64_t a, int64_t b) {
    return boxes[a].score != boxes[b].score ? boxes[a].score > boxes[b].score : a < b;
  });
  Ints kept;
  for (const int64_t index : order) {
    if (std::ssize(kept) >= limit) break;
    const ScoredBox& box = boxes[index];
    const auto suppresses = [&](int64_t better) {
      return boxes[better].label == box.label && intersection_over_union(boxes[better], box) > iou_threshold;
    };
    if (std::ranges::none_of(kept, suppresses)) kept.push_back(index);
  }
  return kept;
}

}  // namespace softneuro
