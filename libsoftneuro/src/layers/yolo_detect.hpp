#pragma once

#include <cstdint>
#include <string_view>

#include "graph/view.hpp"

namespace softneuro {

/// How a YOLO model's output lists its candidates. The fields of each are the box's centre x, centre y, width and
/// height, then perhaps an objectness, then a score for each class.
struct YoloHead {
  int64_t candidates;
  int64_t classes;
  bool has_objectness;
  int64_t candidate_stride;
  int64_t field_stride;
};

/// `layout` is "v8" for [1, 4 + C, A], "v5" for [1, A, 5 + C], or "auto", which takes the longer axis for A.
/// Throws if the shape doesn't fit.
YoloHead yolo_head(Dims shape, std::string_view layout);

}  // namespace softneuro
