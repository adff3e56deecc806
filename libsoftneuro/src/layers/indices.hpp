// Reading the inputs that hold sizes, axes and indices, and addressing the elements that they name.
#pragma once

#include "layers/layer_type.hpp"

namespace softneuro {

/// Throws unless the input has an integer type. `name` is its slot's.
void expect_integers(const TensorView& input, std::string_view name);
/// The elements of an integer input of rank 0 or 1.
Ints read_list(const TensorView& input, std::string_view name);
/// The only element of an integer input.
int64_t read_integer(const TensorView& input, std::string_view name);

/// 0, 1, ..., rank - 1.
Ints all_axes(int rank);
/// Maps each axis to [0, rank), and throws on one that is out of range or named twice.
Ints normalize_axes(Ints axes, int rank);
/// The `resolve` of a layer whose only need is that parameter `axis` count from the first axis of input 0.
void resolve_axis(const Operands& operands, Params& resolved);
/// The shape rule of a layer whose output is like input 0.
TensorTypes infer_like_input(const Operands& operands);

/// Maps an index in [-size, size) to [0, size), and throws on any other.
inline int64_t normalize_index(int64_t index, int64_t size) {
  SN_CHECK(index >= -size && index < size, "index {} is out of range for an axis of size {}", index, size);
  return index < 0 ? index + size : index;
}

/// A copy of `values` with one of them replaced.
Ints replaced(Dims values, int64_t position, int64_t value);

/// The address of the element `offset` elements after the view's first.
inline std::byte* element_at(const TensorView& view, int64_t offset) {
  return view.data + (offset * static_cast<int64_t>(size_of(view.dtype)));
}

}  // namespace softneuro
