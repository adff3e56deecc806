// Greedy suppression of overlapping boxes, for every layer that picks detections.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace softneuro {

/// Two opposite corners, in either order.
struct ScoredBox {
  float x1;
  float y1;
  float x2;
  float y2;
  float score;        ///< not NaN
  int64_t label = 0;  ///< boxes with different labels never suppress each other
};

/// The indices of at most `limit` boxes, best first and earlier first among equals. A box is dropped if its
/// intersection over union with one that was kept exceeds `iou_threshold`.
std::vector<int64_t> suppress_overlaps(std::span<const ScoredBox> boxes, float iou_threshold, int64_t limit);

}  // namespace softneuro
