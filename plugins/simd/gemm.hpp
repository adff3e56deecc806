// Products of many rows with packed panels: the loops around the tile, and their division among threads.
//
// The left-hand side is any class with taps(), depth() and point(rows, taps, first_k, table), which fills the tile's
// table of row pointers. So a matrix and a convolution's windows are both read in place.
#pragma once

#include "simd/epilogue.hpp"
#include "simd/gemm_tile.hpp"
#include "simd/panels.hpp"

namespace softneuro::simd {

/// Rows that lie evenly apart, as do their taps.
class MatrixRows {
 public:
  MatrixRows(ConstMatrix matrix, int64_t depth, int64_t taps = 1, int64_t tap_stride = 0)
      : matrix_(matrix), depth_(depth), taps_(taps), tap_stride_(tap_stride) {}

  int64_t taps() const { return taps_; }
  int64_t depth() const { return depth_; }
  void point(Range rows, Range taps, int64_t first_k, const float** __restrict table) const {
    for (int64_t tap = taps.begin; tap < taps.end; ++tap, table += kMaxTileRows) {
      const float* row = matrix_.row(rows.begin) + (tap * tap_stride_) + first_k;
      SN_UNROLL for (int r = 0; r < kMaxTileRows; ++r) table[r] = row + (r * matrix_.pitch);
    }
  }

 private:
  ConstMatrix matrix_;
  int64_t depth_;
  int64_t taps_;
  int64_t tap_stride_;
};

/// One panel of the right-hand side, and where its product goes.
template <class Isa>
struct PanelProduct {
  const float* weights;
  const float* bias;  ///< of the panel's first column; may be null
  Matrix out;         ///< at the first row and the panel's first column
  Range rows;         ///< of the left-hand side
  Range columns;      ///< of the result
  const BoundEpilogue<Isa>* epilogue = nullptr;
  int64_t result_row = 0;  ///< what the epilogue calls the first row
  bool prefetches = true;  ///< the memory after the panel is needed next, and may not be in the cache
};

/// Long sums go in blocks of this depth, so that a block and the next stay in the level-2 cache.
inline constexpr int64_t kDepthBlock = 768;
inline constexpr int64_t kMaxBlockTaps = 32;

template <class Isa, class Rows>
class PanelMultiplier {
 public:
  PanelMultiplier(const Rows& left, const PanelProduct<Isa>& product)
      : left_(left), product_(product), vectors_(divide_up(product.columns.size(), Isa::kLanes)) {
    const int64_t rows = product.rows.size();
    tiles_ = divide_up(rows, tile_rows<Isa>(static_cast<int>(vectors_)));
    short_rows_ = rows / tiles_;
    tall_tiles_ = rows % tiles_;
    tile_.rows = table_;
    tile_.weights = product.weights;
    tile_.last_lanes = static_cast<int>(product.columns.size() - ((vectors_ - 1) * Isa::kLanes));
  }

  void run() {
    const int64_t taps = left_.taps();
    const int64_t depth = left_.depth();
    if (taps <= kMaxBlockTaps && taps * depth <= kDepthBlock) return run_block({0, taps}, {0, depth}, true, true);
    const int64_t tap_blocks = divide_up(taps, std::clamp<int64_t>(kDepthBlock / depth, 1, kMaxBlockTaps));
    const int64_t depth_blocks = divide_up(depth, kDepthBlock);
    for (int64_t t = 0; t < tap_blocks; ++t) {
      for (int64_t d = 0; d < depth_blocks; ++d) {
        run_block(even_part(taps, tap_blocks, t), even_part(depth, depth_blocks, d), t == 0 && d == 0,
                  t == tap_blocks - 1 && d == depth_blocks - 1);
      }
    }
  }

 private:
  /// The rest of an epilogue waits for this many results: enough to pay for its calls, and still in the level-1 cache.
  static constexpr int64_t kFinishVectors = 96;

  /// The first block adds the bias and the addend. Later ones add what is stored so far.
  void run_block(Range taps, Range depth, bool is_first, bool is_last) {
    const BoundEpilogue<Isa>* epilogue = product_.epilogue;
    const int64_t row_bytes = vectors_ * Isa::kLanes * kFloatBytes;
    const int64_t steps = taps.size() * depth.size();
    const float* next_weights = tile_.weights + (steps * vectors_ * Isa::kLanes);
    tile_.taps = taps.size();
    tile_.depth = depth.size();
    tile_.bias = is_first ? product_.bias : nullptr;
    tile_.out = product_.out;
    tile_.addend = is_first ? ConstMatrix() : ConstMatrix(product_.out);
    if (is_first && epilogue != nullptr && epilogue->addend.data != nullptr) {
      tile_.addend = epilogue->addend.at(product_.result_row, product_.columns.begin);
    }
    tile_.clamps = is_last && epilogue != nullptr && (epilogue->low != -kInfinity || epilogue->high != kInfinity);
    if (tile_.clamps) std::tie(tile_.low, tile_.high) = std::pair(epilogue->low, epilogue->high);
    // The tiles share out the fetching of the next block, so that it goes on evenly.
    const bool prefetches = product_.prefetches || !is_last;
    tile_.prefetch = reinterpret_cast<const char*>(prefetches ? next_weights : tile_.weights);
    tile_.prefetch_step = prefetches ? std::min(divide_up(row_bytes, tiles_), kLineFloats * kFloatBytes) : 0;
    const bool finishes = is_last && epilogue != nullptr && !epilogue->rest.empty();

    int64_t row = 0;
    int64_t finished = 0;
    for (int64_t index = 0; index < tiles_; ++index) {
      const int64_t rows = short_rows_ + (index < tall_tiles_ ? 1 : 0);
      left_.point({product_.rows.begin + row, product_.rows.begin + row + rows}, taps, depth.begin, table_);
      tile_function<Isa>(rows, vectors_)(tile_);
      row += rows;
      if (finishes && ((row - finished) * vectors_ >= kFinishVectors || index == tiles_ - 1)) {
        epilogue->finish(product_.out.at(finished), {product_.result_row + finished, product_.result_row + row},
                         product_.columns);
        finished = row;
      }
      tile_.out = tile_.out.at(rows);
      if (tile_.addend.data != nullptr) tile_.addend = tile_.addend.at(rows);
      if (tile_.prefetch < reinterpret_cast<const char*>(next_weights) + (steps * row_bytes))
        tile_.prefetch += steps * tile_.prefetch_step;
    }
    tile_.weights = next_weights;
  }

  const Rows& left_;
  const PanelProduct<Isa>& product_;
  int64_t vectors_;
  int64_t tiles_;
  int64_t short_rows_;
  int64_t tall_tiles_;  ///< the first tiles, which have one more row
  Tile tile_{};
  const float* table_[kMaxBlockTaps * kMaxTileRows];
};

template <class Isa, class Rows>
void multiply_panel(const Rows& left, const PanelProduct<Isa>& product) {
  PanelMultiplier<Isa, Rows>(left, product).run();
}

inline constexpr int64_t kRowBlocks[] = {24, 48, 96, 192, 384, 1536};
inline constexpr sn_tunable kGemmTunables[] = {tunable("row_block", kRowBlocks)};

/// Constant weights with their bias, packed as [bias][panels].
template <class Isa>
class PackedWeights {
 public:
  PackedWeights(int64_t depth, int64_t columns) : panels_(depth, columns) {}

  const Panels<Isa>& panels() const { return panels_; }
  int64_t floats() const { return panels_.padded_columns() + panels_.floats(); }
  size_t bytes() const { return floats() * sizeof(float); }

  /// From [columns][depth / taps][taps].
  void pack_transposed(const Run& run, const float* weight, int64_t taps, const float* bias, float* packed) const {
    pack_with(run, bias, packed,
              [&](int64_t panel, float* to) { panels_.pack_transposed(panel, {weight, panels_.depth()}, taps, to); });
  }
  /// From [depth][columns].
  void pack(const Run& run, ConstMatrix weight, const float* bias, float* packed) const {
    pack_with(run, bias, packed, [&](int64_t panel, float* to) { panels_.pack(panel, weight, to); });
  }

  /// `rows` of `left` times some of the panels, on this thread. `target` says where row `rows.begin` and column 0 go,
  /// and what the epilogue calls them.
  struct Target {
    Matrix out;
    const BoundEpilogue<Isa>* epilogue = nullptr;
    int64_t result_row = 0;
    int64_t result_column = 0;
    bool prefetches = true;
  };
  template <class Rows>
  void multiply(const Rows& left, Range rows, const float* packed, Range panels, const Target& target) const {
    for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
      const Range columns = panels_.columns_of(panel);
      multiply_panel<Isa>(left, {packed + panels_.padded_columns() + (columns.begin * panels_.depth()),
                                 packed + columns.begin,
                                 target.out.at(0, columns.begin),
                                 rows,
                                 {target.result_column + columns.begin, target.result_column + columns.end},
                                 target.epilogue,
                                 target.result_row,
                                 target.prefetches});
    }
  }
  template <class Rows>
  void multiply(const Rows& left, Range rows, const float* packed, const Target& target) const {
    multiply(left, rows, packed, {0, panels_.count()}, target);
  }

 private:
  template <class PackPanel>
  void pack_with(const Run& run, const float* bias, float* packed, PackPanel pack_panel) const {
    panels_.pack_bias(bias, packed);
    parallel_ranges(run, panels_.count(), panels_.depth() * Isa::kTileVectors * 4, [&](Range range, int /*worker*/) {
      for (int64_t panel = range.begin; panel < range.end; ++panel)
        pack_panel(panel, packed + panels_.padded_columns() + panels_.offset_of(panel));
    });
  }

  Panels<Isa> panels_;
};

/// Cuts a product into tasks, each a block of rows times some panels. Weights that fit the cache stay there while
/// short blocks of rows pass. Larger ones stream through once for each tall block, and the threads share them out.
template <class Isa>
class GemmTasks {
 public:
  /// `row_block` is 0 to choose. Each of `repeats` independent products is cut alike.
  GemmTasks(const Panels<Isa>& panels, int64_t rows, int64_t repeats, int threads, int64_t row_block)
      : rows_(rows), panels_(panels.count()) {
    const bool streams = panels.floats() > cache_floats() / 4;
    // Where rows are short, more of them go into a block, to pay for starting it.
    if (row_block == 0)
      row_block =
          streams ? 384 : std::clamp<int64_t>(kBlockFloats / (panels.depth() + panels.columns()) / 24 * 24, 48, 480);
    row_blocks_ = divide_up(rows, row_block);
    const int64_t wanted = divide_up(task_count(threads, repeats * rows * panels.floats() / Isa::kLanes), repeats);
    if (streams || rows < wanted * kLeastRows) panel_groups_ = std::min(panels_, wanted);
    if (panel_groups_ > 1 && panels_ % panel_groups_ != 0) panel_groups_ = panels_;
    if (wanted > 1 && (count() < wanted || count() % threads != 0)) {
      const int64_t blocks =
          round_up(std::max(row_blocks_, divide_up(wanted, panel_groups_)), panel_groups_ % threads == 0 ? 1 : threads);
      row_blocks_ = std::max(row_blocks_, std::min(blocks, rows / kLeastRows));
    }
    is_serial_ = wanted * repeats == 1 || task_count(threads, repeats * rows * panels.floats() / Isa::kLanes) == 1;
    repeats_ = repeats;
  }

  /// In any one task.
  int64_t most_rows() const { return divide_up(rows_, row_blocks_) + kLeastRows; }

  /// Calls body(repeat, rows, panels, worker).
  template <class Body>
  void run(const Run& run, Body body) const {
    const auto task = [&](int64_t index, int worker) {
      const int64_t block = index % count() / panel_groups_;
      // Whole tiles, where there are rows to spare.
      const int64_t unit = rows_ >= row_blocks_ * 4 * kLeastRows ? kLeastRows : 1;
      const Range units = even_part(divide_up(rows_, unit), row_blocks_, block);
      body(index / count(), Range{units.begin * unit, std::min(units.end * unit, rows_)},
           even_part(panels_, panel_groups_, index % panel_groups_), worker);
    };
    if (!is_serial_) return run.parallel_for(repeats_ * count(), task);
    for (int64_t index = 0; index < repeats_ * count(); ++index) task(index, 0);
  }

 private:
  static constexpr int64_t kBlockFloats = 16384;
  static constexpr int64_t kLeastRows = tile_rows<Isa>(Isa::kTileVectors);

  int64_t count() const { return row_blocks_ * panel_groups_; }

  int64_t rows_;
  int64_t panels_;
  int64_t row_blocks_;
  int64_t panel_groups_ = 1;
  int64_t repeats_;
  bool is_serial_;
};

/// A rough time in cycles, to rank routines: two vector multiply-adds a cycle, while weights arrive from memory.
template <class Isa>
double gemm_cycles(int64_t rows, int64_t weight_floats) {
  constexpr double kFloatsPerCycle = 2;
  const auto weights = static_cast<double>(weight_floats);
  const double compute = static_cast<double>(rows) * weights / Isa::kLanes / 2;
  const double memory = weights / kFloatsPerCycle;
  return std::max(compute, memory) + (std::min(compute, memory) / 4);
}

}  // namespace softneuro::simd
