// The right-hand side of a product that is no constant, and so is packed as it runs.
#pragma once

#include "simd/panels.hpp"

namespace softneuro::simd {

/// Asks that one of a tensor's last two axes be dense: the one that is so now, or else the last.
inline void need_dense_rows_or_columns(const Problem& problem, const Needs& needs, int index) {
  const sn_tensor& tensor = problem.tensor(index);
  const int last = tensor.rank - 1;
  needs[index].spacing = SN_ROWS;
  const bool rows_are_dense = tensor.dims[last] > 1 && tensor.strides[last] == 1;
  if (!rows_are_dense && tensor.strides[last - 1] == 1) {
    std::swap(needs[index].order[last - 1], needs[index].order[last]);
  }
}

/// Matrix `index` of a batch, for a tensor whose last axis is dense.
inline Matrix batch_matrix(const sn_tensor& tensor, std::span<const int64_t> batch, int64_t index) {
  return {static_cast<float*>(tensor.data) + batch_offset(tensor, batch, index), tensor.strides[tensor.rank - 2]};
}

/// Packs a panel of matrix `index` of a batch, for a tensor that lies as need_dense_rows_or_columns asks.
template <class Isa>
void pack_batch_panel(const Panels<Isa>& panels, int64_t panel, const sn_tensor& tensor, std::span<const int64_t> batch,
                      int64_t index, float* to) {
  const Matrix matrix = batch_matrix(tensor, batch, index);
  const int64_t column_stride = tensor.strides[tensor.rank - 1];
  if (column_stride == 1 || panels.columns() == 1) {
    panels.pack(panel, matrix, to);
  } else {
    panels.pack_transposed(panel, {matrix.data, column_stride}, 1, to);
  }
}

}  // namespace softneuro::simd
