// How a product is cut into blocks and shared among threads, and what it costs.
#pragma once

#include "simd/panels.hpp"

namespace softneuro::simd {

inline constexpr int64_t kRowBlocks[] = {30, 60, 120, 240, 480, 1560};
inline constexpr sn_tunable kGemmTunables[] = {tunable("row_block", kRowBlocks)};

/// Cuts a product into tasks, each a block of rows times some panels. Weights that fit the cache stay there while
/// short blocks of rows pass. Larger ones stream through once for each tall block, and the threads share them out.
template <class Isa>
class GemmTasks {
 public:
  /// `row_block` is 0 to choose. Each of `repeats` independent products is cut alike.
  GemmTasks(const Panels<Isa>& panels, int64_t rows, int64_t repeats, int threads, int64_t row_block)
      : GemmTasks(panels, rows, repeats, threads, row_block == 0 ? usual_row_block(panels, 384) : row_block,
                  Isa::kAccumulators / Isa::kTileVectors) {
    if (streams(panels) || rows < wanted_ * unit_) panel_groups_ = std::min(panels_, wanted_);
    if (panels_ % panel_groups_ != 0) panel_groups_ = panels_;
    cut_rows(wanted_, threads);
  }

  /// For a product that prepares its rows in each task: panels are shared out only where the rows are too few.
  static GemmTasks keeping_rows_together(const Panels<Isa>& panels, int64_t rows, int64_t repeats, int threads,
                                         int64_t row_block, int64_t unit) {
    constexpr int64_t kTallBlock = 200;
    GemmTasks tasks(panels, rows, repeats, threads, row_block == 0 ? usual_row_block(panels, kTallBlock) : row_block,
                    unit);
    const int64_t wanted = std::min<int64_t>(tasks.wanted_, threads);
    const bool rows_suffice = rows >= wanted * (panels.floats() > cache_floats() ? kTallBlock / 4 : 4 * unit);
    if (!rows_suffice) tasks.panel_groups_ = std::min(tasks.panels_, wanted);
    tasks.cut_rows(wanted, threads);
    return tasks;
  }

  /// In any one task.
  int64_t most_rows() const { return divide_up(rows_, row_blocks_) + (2 * unit_); }

  /// Calls body(repeat, rows, panels, worker).
  template <class Body>
  void run(const Run& run, Body body) const {
    const auto task = [&](int64_t index, int worker) {
      const int64_t block = index % count() / panel_groups_;
      // Whole tiles, where there are rows to spare.
      const int64_t unit = rows_ >= row_blocks_ * 4 * unit_ ? unit_ : 1;
      const Range units = even_part(divide_up(rows_, unit), row_blocks_, block);
      body(index / count(), Range{units.begin * unit, std::min(units.end * unit, rows_)},
           even_part(panels_, panel_groups_, index % panel_groups_), worker);
    };
    if (!is_serial_) return run.parallel_for(repeats_ * count(), task);
    for (int64_t index = 0; index < repeats_ * count(); ++index) task(index, 0);
  }

 private:
  GemmTasks(const Panels<Isa>& panels, int64_t rows, int64_t repeats, int threads, int64_t row_block, int64_t unit)
      : rows_(rows), panels_(panels.count()), repeats_(repeats), unit_(unit), row_blocks_(divide_up(rows, row_block)) {
    const int64_t worthwhile = task_count(threads, repeats * rows * panels.floats() / Isa::kLanes);
    is_serial_ = worthwhile == 1;
    wanted_ = divide_up(worthwhile, repeats);
  }

  static bool streams(const Panels<Isa>& panels) { return panels.floats() > cache_floats() / 4; }

  /// Where rows are short, more of them go into a block, to pay for starting it.
  static int64_t usual_row_block(const Panels<Isa>& panels, int64_t tall) {
    constexpr int64_t kBlockFloats = 16384;
    return streams(panels) ? tall : std::clamp<int64_t>(kBlockFloats / (panels.depth() + panels.columns()), 60, 480);
  }

  /// Into more blocks, until there are `wanted` tasks and they go evenly among the threads.
  void cut_rows(int64_t wanted, int threads) {
    if (wanted == 1 || (count() >= wanted && count() % threads == 0)) return;
    const int64_t blocks =
        round_up(std::max(row_blocks_, divide_up(wanted, panel_groups_)), panel_groups_ % threads == 0 ? 1 : threads);
    row_blocks_ = std::max(row_blocks_, std::min(blocks, rows_ / unit_));
  }

  int64_t count() const { return row_blocks_ * panel_groups_; }

  int64_t rows_;
  int64_t panels_;
  int64_t repeats_;
  int64_t unit_;  ///< the rows of a full tile
  int64_t row_blocks_;
  int64_t panel_groups_ = 1;
  int64_t wanted_;  ///< tasks for each repeat
  bool is_serial_;
};

/// A rough time in cycles, to rank routines: `speed` times two vector multiply-adds a cycle, while weights arrive from
/// memory. The two overlap imperfectly.
template <class Isa>
double gemm_cycles(int64_t rows, int64_t weight_floats, double speed = 1) {
  constexpr double kFloatsPerCycle = 2;
  const auto weights = static_cast<double>(weight_floats);
  const double compute = static_cast<double>(rows) * weights / Isa::kLanes / 2;
  const double memory = weights / kFloatsPerCycle;
  return std::max(compute / speed, memory) + (std::min(compute, memory) / 4);
}

}  // namespace softneuro::simd
