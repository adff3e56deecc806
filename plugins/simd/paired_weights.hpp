#pragma once

#include <memory>

#include "simd/balance.hpp"
#include "simd/packed_weights.hpp"

namespace softneuro::simd {

/// PackedWeights for paired sums. Each block of depth is balanced on its own, so they lie as [bias][the depth's
/// factors][block][panels]. A tap is at least 32 deep, so a block has no more than kMaxBlockTaps. The rows are copied
/// and balanced a block at a time, and that copy serves all the panels.
template <class Isa>
class PairedWeights {
 public:
  static constexpr bool kIsPaired = true;

  PairedWeights(int64_t depth, int64_t columns)
      : panels_(depth, columns),
        blocks_(divide_up(depth, kDepthBlock)),
        block_depth_(blocks_ == 1 ? depth : round_up(divide_up(depth, blocks_), 3 * kLineFloats)) {
    blocks_ = divide_up(depth, block_depth_);
  }

  const Panels<Isa>& panels() const { return panels_; }
  int64_t floats() const { return offset_of(blocks_ - 1, panels_.padded_columns()); }
  size_t bytes() const { return floats() * sizeof(float); }
  size_t scratch_bytes(int64_t rows) const { return rows * pitch() * sizeof(float); }

  double cycles(int64_t rows) const { return paired_cycles(panels_, rows, blocks_); }

  GemmTasks<Isa> tasks(int64_t rows, int64_t repeats, int threads, int64_t row_block) const {
    return GemmTasks<Isa>::keeping_rows_together(panels_, rows, repeats, threads, row_block,
                                                 tile_rows<PairedSums<Isa>>(Isa::kTileVectors));
  }

  void pack_transposed(const Run& run, const float* weight, int64_t taps, const float* bias, float* packed) const {
    Balance<Isa>::factors_of_transposed(run, weight, panels_.columns(), panels_.depth(), taps,
                                        packed + factors_offset(0));
    pack_with(run, bias, packed,
              [&](int64_t panel, float* to) { panels_.pack_transposed(panel, {weight, panels_.depth()}, taps, to); });
  }
  void pack(const Run& run, ConstMatrix weight, const float* bias, float* packed) const {
    Balance<Isa>::factors_of(weight, panels_.depth(), panels_.columns(), packed + factors_offset(0));
    pack_with(run, bias, packed, [&](int64_t panel, float* to) { panels_.pack(panel, weight, to); });
  }

  template <class Rows>
  void multiply(const Rows& left, Range rows, const float* packed, Range panels, const GemmTarget<Isa>& target) const {
    const Matrix balanced{target.scratch, pitch()};
    for (int64_t block = 0; block < blocks_; ++block) {
      const Range depths = depths_of(block);
      for (int64_t first = 0; first < rows.size(); first += kMaxTileRows) {
        const int64_t count = std::min<int64_t>(kMaxTileRows, rows.size() - first);
        gather(left, {rows.begin + first, rows.begin + first + count}, depths, balanced.at(first));
        Balance<Isa>::rows(balanced.at(first), count, depths.size(), packed + factors_offset(block));
      }
      const MatrixRows copy(balanced, balanced_depth(depths.size()));
      for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
        const Range columns = panels_.columns_of(panel);
        const PanelProduct<Isa> product =
            target.product(packed + offset_of(block, columns.begin), packed, {0, rows.size()}, columns);
        multiply_balanced_panel<Isa>(copy, product, block == 0, block == blocks_ - 1);
      }
    }
  }

 private:
  int64_t pitch() const { return balanced_pitch<Isa>(block_depth_); }
  Range depths_of(int64_t block) const {
    return {block * block_depth_, std::min((block + 1) * block_depth_, panels_.depth())};
  }

  int64_t factors_offset(int64_t block) const { return panels_.padded_columns() + (block * block_depth_); }
  int64_t offset_of(int64_t block, int64_t column) const {
    return factors_offset(0) + balanced_pitch<Isa>(panels_.depth()) +
           (block * balanced_depth(block_depth_) * panels_.padded_columns()) +
           (column * balanced_depth(depths_of(block).size()));
  }

  template <class PackPlainly>
  void pack_with(const Run& run, const float* bias, float* packed, PackPlainly pack_plainly) const {
    panels_.pack_bias(bias, packed);
    const int64_t panel_floats = panels_.depth() * Panels<Isa>::kMaxWidth;
    const auto plain = std::make_unique_for_overwrite<float[]>(run.threads() * panel_floats);
    pack_panels(run, panels_, [&](int64_t panel, int worker) {
      const Range columns = panels_.columns_of(panel);
      const int64_t width = round_up(columns.size(), Isa::kLanes);
      float* own = &plain[worker * panel_floats];
      pack_plainly(panel, own);
      for (int64_t block = 0; block < blocks_; ++block) {
        Balance<Isa>::panel(own + (depths_of(block).begin * width), depths_of(block).size(), width,
                            packed + factors_offset(block), packed + offset_of(block, columns.begin));
      }
    });
  }

  /// Copies a range of depth, counted through all the taps.
  template <class Rows>
  static void gather(const Rows& left, Range rows, Range depths, Matrix to) {
    const int64_t depth = left.depth();
    const Range taps{depths.begin / depth, divide_up(depths.end, depth)};
    const float* table[kMaxBlockTaps * kMaxTileRows];
    left.point(rows, taps, 0, table);
    for (int64_t tap = taps.begin; tap < taps.end; ++tap) {
      const int64_t first = std::max(depths.begin, tap * depth);
      const int64_t count = std::min(depths.end, (tap + 1) * depth) - first;
      for (int64_t r = 0; r < rows.size(); ++r) {
        const float* source = table[((tap - taps.begin) * kMaxTileRows) + r] + (first - (tap * depth));
        float* target = to.row(r) + (first - depths.begin);
        for_vectors<Isa>(count, [&](int64_t i, auto lanes) { lanes.store(target + i, lanes.load(source + i)); });
      }
    }
  }

  Panels<Isa> panels_;
  int64_t blocks_;
  int64_t block_depth_;  ///< of all but the last
};

}  // namespace softneuro::simd
