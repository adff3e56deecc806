// Strides against the placements that routines ask for.
#pragma once

#include <string>

#include "graph/view.hpp"
#include "softneuro/plugin.h"

namespace softneuro {

sn_placement row_major_placement(DType dtype);
/// Dense, in the axis order that the strides have.
sn_placement placement_like(DType dtype, Dims shape, Dims strides);

/// Dense, in the placement's order.
Strides dense_strides(Dims shape, const sn_placement& placement);
/// Whether the strides have the placement's order and spacing.
bool lies_as(Dims shape, Dims strides, const sn_placement& placement);
/// Equal on every axis that is longer than 1.
bool same_strides(Dims shape, Dims first, Dims second);
bool is_dense(Dims shape, Dims strides);

/// "chf", "chl", "permuted" or "strided", for reports.
std::string_view layout_name(Dims shape, Dims strides);

}  // namespace softneuro
