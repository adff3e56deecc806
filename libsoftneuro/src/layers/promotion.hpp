// The type of a result whose operands differ in type. The rules are PyTorch's.
#pragma once

#include <span>

#include "graph/view.hpp"

namespace softneuro {

/// The types fall in three kinds: bool, integers and floats, in rising order. Of two kinds the higher wins; within one,
/// the result is the smallest type that holds both. Throws for uint64 and a signed integer, which no type holds.
DType promote_types(DType a, DType b);

/// Promotes the operands that are present. Those of rank 0 count only if their kind is higher than the others'.
DType promote_operands(std::span<const TensorView> operands);

/// Whether a result may be stored in type `to`: it may lose precision, but not drop to a lower kind.
bool can_store(DType result, DType to);

}  // namespace softneuro
