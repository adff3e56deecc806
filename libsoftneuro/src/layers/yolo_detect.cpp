#include "layers/yolo_detect.hpp"

#include <cmath>

#include "layers/layer_type.hpp"
#include "layers/non_max_suppression.hpp"

namespace softneuro {
namespace {

constexpr int64_t kBoxFields = 4;

struct BestClasses {
  std::vector<float> scores;
  std::vector<int32_t> classes;
};

/// Follows the memory order of either layout, as the scores are nearly all of the data.
BestClasses best_classes(const float* class_scores, const YoloHead& head) {
  BestClasses best{std::vector<float>(head.candidates), std::vector<int32_t>(head.candidates)};
  const auto consider = [&](int64_t candidate, int64_t label) {
    const float score = class_scores[candidate * head.candidate_stride + label * head.field_stride];
    if (score > best.scores[candidate]) {
      best.scores[candidate] = score;
      best.classes[candidate] = static_cast<int32_t>(label);
    }
  };
  if (head.candidate_stride == 1) {
    for (int64_t label = 0; label < head.classes; ++label) {
      for (int64_t candidate = 0; candidate < head.candidates; ++candidate) consider(candidate, label);
    }
  } else {
    for (int64_t candidate = 0; candidate < head.candidates; ++candidate) {
      for (int64_t label = 0; label < head.classes; ++label) consider(candidate, label);
    }
  }
  return best;
}

std::vector<ScoredBox> decode(const float* predictions, const YoloHead& head, float score_threshold) {
  if (head.candidates == 0) return {};
  const int64_t first_class = kBoxFields + (head.has_objectness ? 1 : 0);
  const BestClasses best = best_classes(predictions + first_class * head.field_stride, head);
  std::vector<ScoredBox> boxes;
  for (int64_t candidate = 0; candidate < head.candidates; ++candidate) {
    const auto field = [&](int64_t index) {
      return predictions[candidate * head.candidate_stride + index * head.field_stride];
    };
    const float score = best.scores[candidate] * (head.has_objectness ? field(kBoxFields) : 1);
    if (score > score_threshold && std::isfinite(field(0) + field(1) + field(2) + field(3))) {
      boxes.push_back({field(0) - field(2) / 2, field(1) - field(3) / 2, field(0) + field(2) / 2,
                       field(1) + field(3) / 2, score, best.classes[candidate]});
    }
  }
  return boxes;
}

float fraction(const Params& params, std::string_view name) {
  const double value = params.real(name);
  SN_CHECK(value >= 0 && value <= 1, "'{}' must be from 0 to 1, not {}", name, value);
  return static_cast<float>(value);
}

std::vector<Tensor> run(const Params& params, std::span<const Tensor> inputs, size_t /*output_count*/,
                        const SubnetRunner& /*subnets*/) {
  SN_CHECK(is_floating(inputs[0].dtype()), "predictions must be floating-point, not {}", name_of(inputs[0].dtype()));
  SN_CHECK(params.integer("max_boxes") > 0, "'max_boxes' must be positive");
  const YoloHead head = yolo_head(inputs[0].shape(), params.text("layout"));
  const Tensor predictions = inputs[0].converted(DType::kFloat32);
  const std::vector<ScoredBox> boxes =
      decode(predictions.values<float>().data(), head, fraction(params, "score_threshold"));

  std::vector<float> corners;
  std::vector<float> scores;
  Ints classes;
  for (const int64_t kept : suppress_overlaps(boxes, fraction(params, "iou_threshold"), params.integer("max_boxes"))) {
    const ScoredBox& box = boxes[kept];
    corners.insert(corners.end(), {box.x1, box.y1, box.x2, box.y2});
    scores.push_back(box.score);
    classes.push_back(box.label);
  }
  const int64_t count = std::ssize(scores);
  return {Tensor::of({count, kBoxFields}, corners), Tensor::of({count}, scores), Tensor::of({count}, classes)};
}

const LayerRegistration kRegistration{{
    .name = "yolo_detect",
    .summary = "Decodes a YOLO model's output and suppresses overlaps within each class; boxes are x1, y1, x2, y2",
    .inputs = {{"predictions"}},
    .outputs = {{"boxes"}, {"scores"}, {"classes"}},
    .params = {{"layout", "auto"}, {"score_threshold", 0.25}, {"iou_threshold", 0.45}, {"max_boxes", 300}},
    .run_dynamic = run,
}};

}  // namespace

YoloHead yolo_head(Dims shape, std::string_view layout) {
  SN_CHECK(layout == "auto" || layout == "v5" || layout == "v8", "'layout' must be auto, v5 or v8, not '{}'", layout);
  SN_CHECK(shape.size() == 3 && shape[0] == 1, "predictions must be [1, 4 + C, A] or [1, A, 5 + C], not {}",
           format_shape(shape));
  // YOLOv10 and exports with built-in suppression give 300 rows of corners, score and class. They would pass for v5.
  SN_CHECK(layout != "auto" || shape[1] != 300 || shape[2] != 6,
           "1x300x6 looks like finished detections, which need no decoding; if it is not, set 'layout' to v5");
  // An axis that is too short to hold the fields must count the candidates.
  const bool looks_like_v8 = shape[1] > kBoxFields && (shape[1] <= shape[2] || shape[2] <= kBoxFields + 1);
  const YoloHead head = (layout == "auto" ? looks_like_v8 : layout == "v8")
                            ? YoloHead{shape[2], shape[1] - kBoxFields, false, 1, shape[2]}
                            : YoloHead{shape[1], shape[2] - kBoxFields - 1, true, shape[2], 1};
  SN_CHECK(head.classes > 0, "predictions of {} have no room for a class score", format_shape(shape));
  return head;
}

}  // namespace softneuro
