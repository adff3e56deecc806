// NumPy's broadcasting: shapes are aligned at their last axes, and an axis of size 1, or a missing one, repeats.
#pragma once

#include "graph/view.hpp"

namespace softneuro {

/// Throws if the shapes don't broadcast.
Shape broadcast_shapes(Dims a, Dims b);

/// Whether `from` repeats to exactly `to`.
bool broadcasts_to(Dims from, Dims to);

/// The strides that make `view` a tensor of `shape`, which it broadcasts to: 0 along the axes that repeat.
Strides broadcast_strides(const TensorView& view, Dims shape);

/// Copies `from`, converted and repeated, over all of `to`.
void copy_broadcast(const TensorView& from, const TensorView& to);

void fill(const TensorView& view, double value);

}  // namespace softneuro
