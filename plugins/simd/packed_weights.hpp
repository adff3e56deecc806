#pragma once

#include "simd/gemm.hpp"
#include "simd/gemm_tasks.hpp"

namespace softneuro::simd {

/// Where the first of a product's rows and its column 0 go, and what the epilogue calls them.
template <class Isa>
struct GemmTarget {
  Matrix out;
  const BoundEpilogue<Isa>* epilogue = nullptr;
  int64_t result_row = 0;
  int64_t result_column = 0;
  float* scratch = nullptr;  ///< scratch_bytes() of the weights, for this thread
  bool prefetches = true;

  PanelProduct<Isa> product(const float* weights, const float* biases, Range rows, Range columns) const {
    return {weights,
            biases + columns.begin,
            out.at(0, columns.begin),
            rows,
            {result_column + columns.begin, result_column + columns.end},
            epilogue,
            result_row,
            prefetches};
  }
};

/// Calls pack_panel(panel, worker) for each panel, on all threads.
template <class Isa, class PackPanel>
void pack_panels(const Run& run, const Panels<Isa>& panels, PackPanel pack_panel) {
  parallel_ranges(run, panels.count(), panels.depth() * Isa::kTileVectors * 4, [&](Range range, int worker) {
    for (int64_t panel = range.begin; panel < range.end; ++panel) pack_panel(panel, worker);
  });
}

/// Constant weights with their bias, packed as [bias][panels].
template <class Isa>
class PackedWeights {
 public:
  static constexpr bool kIsPaired = false;

  PackedWeights(int64_t depth, int64_t columns) : panels_(depth, columns) {}

  const Panels<Isa>& panels() const { return panels_; }
  int64_t floats() const { return panels_.padded_columns() + panels_.floats(); }
  size_t bytes() const { return floats() * sizeof(float); }
  static size_t scratch_bytes(int64_t /*rows*/) { return 0; }
  double cycles(int64_t rows) const { return gemm_cycles<Isa>(rows, panels_.floats()); }
  GemmTasks<Isa> tasks(int64_t rows, int64_t repeats, int threads, int64_t row_block) const {
    return {panels_, rows, repeats, threads, row_block};
  }

  /// From [columns][depth / taps][taps].
  void pack_transposed(const Run& run, const float* weight, int64_t taps, const float* bias, float* packed) const {
    panels_.pack_bias(bias, packed);
    pack_panels(run, panels_, [&](int64_t panel, int /*worker*/) {
      panels_.pack_transposed(panel, {weight, panels_.depth()}, taps, packed + offset_of(panel));
    });
  }
  /// From [depth][columns].
  void pack(const Run& run, ConstMatrix weight, const float* bias, float* packed) const {
    panels_.pack_bias(bias, packed);
    pack_panels(run, panels_,
                [&](int64_t panel, int /*worker*/) { panels_.pack(panel, weight, packed + offset_of(panel)); });
  }

  /// `rows` of `left` times some of the panels, on this thread.
  template <class Rows>
  void multiply(const Rows& left, Range rows, const float* packed, Range panels, const GemmTarget<Isa>& target) const {
    for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
      multiply_panel<Isa>(left, target.product(packed + offset_of(panel), packed, rows, panels_.columns_of(panel)));
    }
  }

 private:
  int64_t offset_of(int64_t panel) const { return panels_.padded_columns() + panels_.offset_of(panel); }

  Panels<Isa> panels_;
};

}  // namespace softneuro::simd
