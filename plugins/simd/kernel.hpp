// What all the kernels share: loops over vectors, splitting work, and the common demands on tensors.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <xsimd/xsimd.hpp>

#include "simd/table.hpp"

/// Unrolls the next loop, whose count is a constant, so that arrays of vectors live in registers.
#define SN_UNROLL _Pragma("GCC unroll 32")

namespace softneuro::simd {

constexpr int64_t divide_up(int64_t count, int64_t step) { return (count + step - 1) / step; }
constexpr int64_t round_up(int64_t count, int64_t step) { return divide_up(count, step) * step; }
inline constexpr int64_t kFloatBytes = sizeof(float);
inline constexpr int64_t kLineFloats = 16;

struct Range {
  int64_t begin = 0;
  int64_t end = 0;
  int64_t size() const { return end - begin; }
};

/// Part `index` of [0, count) cut into `parts` whose sizes differ by at most 1.
constexpr Range even_part(int64_t count, int64_t parts, int64_t index) {
  return {count * index / parts, count * (index + 1) / parts};
}

/// One core's level-2 cache, in floats. It steers blocking only, never the order of a sum.
inline int64_t cache_floats() {
  static const int64_t kFloats = std::max<int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE), 256 << 10) / kFloatBytes;
  return kFloats;
}

// ---- Vectors ----

template <class Isa>
struct AllLanes {
  using Vec = typename Isa::Vec;
  Vec load(const float* from) const { return Vec::load_unaligned(from); }
  void store(float* to, Vec value) const { value.store_unaligned(to); }
  /// `value` in the lanes that count, and `other` in the rest.
  Vec keep(Vec value, Vec /*other*/) const { return value; }
};

template <class Isa>
class FirstLanes {
 public:
  using Vec = typename Isa::Vec;
  explicit FirstLanes(int64_t count)
      : mask_(Isa::first_lanes(static_cast<int>(count))), count_(static_cast<float>(count)) {}
  Vec load(const float* from) const { return Isa::load(from, mask_); }
  void store(float* to, Vec value) const { Isa::store(to, value, mask_); }
  Vec keep(Vec value, Vec other) const {
    static constexpr float kIndices[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return xsimd::select(Vec::load_unaligned(kIndices) < Vec(count_), value, other);
  }

 private:
  typename Isa::Mask mask_;
  float count_;
};

/// Calls body(index, lanes) for each vector of [0, count). `lanes` loads and stores only what is in range.
template <class Isa, class Body>
[[gnu::always_inline]] inline void for_vectors(int64_t count, Body body) {
  int64_t index = 0;
  for (; index + Isa::kLanes <= count; index += Isa::kLanes) body(index, AllLanes<Isa>());
  if (index < count) body(index, FirstLanes<Isa>(count - index));
}

// ---- Threads ----

/// How many tasks `work` is worth, counted in vector operations. Handing one over, with its data, costs several
/// thousand.
inline int64_t task_count(int threads, int64_t work) {
  constexpr int64_t kLeastWork = 12288;
  constexpr int64_t kTasksPerThread = 4;  // so that a slow core doesn't hold up the rest
  const int64_t worthwhile = work / kLeastWork;
  if (threads == 1 || worthwhile < 2) return 1;
  return worthwhile < threads ? worthwhile : std::min(worthwhile / threads, kTasksPerThread) * threads;
}

/// Calls body(range, worker) on parts of [0, count), where an item is `item_work` vector operations.
template <class Body>
void parallel_ranges(const Run& run, int64_t count, int64_t item_work, Body body) {
  const int64_t tasks = std::min(count, task_count(run.threads(), count * item_work));
  run.parallel_for(tasks, [&](int64_t task, int worker) { body(even_part(count, tasks, task), worker); });
}

// ---- Tensors ----

/// The routines compute in float32. The host widens the 16-bit types for them.
inline bool is_float(const sn_tensor& tensor) {
  return tensor.dtype == SN_FLOAT32 || tensor.dtype == SN_FLOAT16 || tensor.dtype == SN_BFLOAT16;
}

inline constexpr Refusal kNotFloat = "it takes floating-point tensors of up to 32 bits";

inline bool all_float(const Problem& problem) {
  for (int index = 0; index < problem.tensor_count(); ++index) {
    if (!is_float(problem.tensor(index))) return false;
  }
  return true;
}

/// Every floating-point input and output is to be float32.
inline void use_float32(const Problem& problem, const Needs& needs) {
  for (int index = 0; index < problem.input_count() + problem.output_count(); ++index) {
    if (is_float(problem.tensor(index))) needs[index].dtype = SN_FLOAT32;
  }
}

/// Whether the layer's inputs from `first_slot` on, as far as it has them, are constants.
inline bool has_constant_inputs(const Problem& problem, const LayerView& layer, int first_slot) {
  for (int slot = first_slot; slot < layer.input_count(); ++slot) {
    if (layer.input(slot) >= 0 && !problem.is_constant(layer.input(slot))) return false;
  }
  return true;
}

inline std::optional<float> scalar_constant(const Problem& problem, int index) {
  const sn_tensor& tensor = problem.tensor(index);
  if (!problem.is_constant(index) || count_of(tensor) != 1 || tensor.dtype != SN_FLOAT32) return std::nullopt;
  return *static_cast<const float*>(tensor.data);
}

inline int64_t product(std::span<const int64_t> sizes) {
  int64_t count = 1;
  for (const int64_t size : sizes) count *= size;
  return count;
}

/// Rows of floats that lie `pitch` apart.
template <class T>
struct MatrixOf {
  T* data = nullptr;
  int64_t pitch = 0;

  T* row(int64_t index) const { return data + (index * pitch); }
  MatrixOf at(int64_t first_row, int64_t first_column = 0) const { return {row(first_row) + first_column, pitch}; }
  operator MatrixOf<const T>() const { return {data, pitch}; }
};
using Matrix = MatrixOf<float>;
using ConstMatrix = MatrixOf<const float>;

/// A tensor that is SN_PITCHED with `column_axis` innermost. All its other axes together number the rows.
inline Matrix as_matrix(const sn_tensor& tensor, int column_axis) {
  int64_t pitch = 0;
  for (int axis = 0; axis < tensor.rank; ++axis) {
    if (axis != column_axis && tensor.dims[axis] > 1 && (pitch == 0 || tensor.strides[axis] < pitch)) {
      pitch = tensor.strides[axis];
    }
  }
  return {static_cast<float*>(tensor.data), pitch == 0 ? tensor.dims[column_axis] : pitch};
}

inline Matrix pixels_of(const sn_tensor& channels_last) { return as_matrix(channels_last, 1); }
inline Matrix rows_of(const sn_tensor& row_major) { return as_matrix(row_major, row_major.rank - 1); }

/// Where a tensor has matrix `index` of a batch, when its leading axes are broadcast against `batch`.
inline int64_t batch_offset(const sn_tensor& tensor, std::span<const int64_t> batch, int64_t index) {
  int64_t offset = 0;
  int axis = tensor.rank - 3;
  for (size_t batch_axis = batch.size(); batch_axis-- > 0 && axis >= 0; --axis) {
    if (tensor.dims[axis] > 1) offset += index % batch[batch_axis] * tensor.strides[axis];
    index /= batch[batch_axis];
  }
  return offset;
}

}  // namespace softneuro::simd
