#pragma once

#include <cstddef>
#include <optional>

#include "graph/view.hpp"

namespace softneuro {

/// The axis that lists the classes, if `shape` is that of a classifier's output: every other one but the batch is 1.
std::optional<size_t> class_axis(Dims shape);

}  // namespace softneuro
