// 3x3 convolution at stride 1 by Winograd's F(2,3) or F(4,3), channels last.
//
// A block of tiles is transformed into one [tiles][in channels] matrix for each of the (m + 2)^2 points. Then, panel by
// panel of output channels, each is multiplied by its point's weights and the products are transformed back. The
// weights lie as [bias][the depth's factors, if paired][panel][point][in channels][panel's width], so they are read in
// one stream.
#pragma once

#include <variant>
#include <vector>

#include "simd/balance.hpp"
#include "simd/gemm.hpp"
#include "simd/gemm_tasks.hpp"
#include "simd/window.hpp"
#include "simd/winograd_transforms.hpp"

namespace softneuro::simd {

template <class Isa, int kTile>
class Winograd {
 public:
  /// As gemm_cycles, with the transforms' loads, sums and stores.
  static double cycles(const Window& window, bool is_paired) {
    const int64_t tiles = tile_count(window);
    const Panels<Isa> panels(window.in_channels, window.out_channels);
    const int64_t vectors = divide_up(window.in_channels, kLanes) + divide_up(window.out_channels, kLanes);
    constexpr double kCyclesPerPoint = 4;
    const double products = is_paired ? paired_cycles(panels, tiles, 1) : gemm_cycles<Isa>(tiles, panels.floats());
    return kPoints * (products + (kCyclesPerPoint * static_cast<double>(tiles * vectors)));
  }

  Winograd(const Problem& problem, const Needs& needs, int64_t block_tiles, bool is_paired)
      : window_(problem),
        panels_(window_.in_channels, window_.out_channels),
        epilogue_(problem, needs, 0, 1),
        tiles_(tile_count(window_)),
        is_paired_(is_paired),
        depth_(is_paired ? balanced_depth(window_.in_channels) : window_.in_channels),
        depth_pitch_(is_paired ? balanced_pitch<Isa>(window_.in_channels) : round_up(depth_, kLineFloats)),
        zeros_(depth_pitch_),
        bias_(problem.layer().input(2)),
        output_(problem.output()) {
    // Weights that don't stay in the cache are read again for each block, so then blocks are larger.
    const int64_t weight_floats = kPoints * depth_ * panels_.padded_columns();
    const bool streams = weight_floats > cache_floats() * 3 / 4;
    if (block_tiles == 0) block_tiles = streams ? 120 : 24;
    blocks_ = divide_up(tiles_, block_tiles);
    const int threads = problem.threads();
    // Threads with blocks of their own keep their pixels to themselves, but each reads all the weights.
    const int64_t least_own_tiles = block_tiles * (weight_floats > 8 * cache_floats() ? 3 : 1) / 8;
    shares_blocks_ = threads > 1 && streams && tiles_ < threads * least_own_tiles && panels_.count() >= threads;
    if (!shares_blocks_ && task_count(threads, tiles_ * weight_floats / kLanes) > 1) {
      blocks_ = std::min(round_up(blocks_, threads), tiles_);
    }

    // An odd number of lines keeps the points' matrices from falling into the same cache sets.
    const int64_t most_tiles = divide_up(tiles_, blocks_);
    input_stride_ = ((most_tiles * depth_pitch_ / kLineFloats) | 1) * kLineFloats;
    product_stride_ = (divide_up(most_tiles * kWidth, kLineFloats) | 1) * kLineFloats;
    const size_t input_bytes = kPoints * input_stride_ * sizeof(float);
    needs->worker_bytes = (kPoints * product_stride_ * sizeof(float)) + (shares_blocks_ ? 0 : input_bytes);
    needs->workspace_bytes = shares_blocks_ ? input_bytes : 0;
    needs->cost = cycles(window_, is_paired);

    use_float32(problem, needs);
    needs.channels_last(0, SN_PITCHED);
    needs.channels_last(output_, SN_PITCHED);
    needs[output_].overwrites = epilogue_.overwritable();
    needs.add_pack(is_paired ? "paired winograd" : "winograd", kTile,
                   (weights_offset(0) + weight_floats) * sizeof(float), {1, bias_});
  }

  void pack(const Run& run, float* packed) const {
    panels_.pack_bias(run.data(bias_), packed);
    float* factors = packed + panels_.padded_columns();
    if (is_paired_) {
      // A channel has the same factor at every point: the largest of its taps'.
      const int64_t channels = window_.in_channels;
      std::vector<float> of_taps(balanced_pitch<Isa>(9 * channels));
      Balance<Isa>::factors_of_transposed(run, run.data(1), window_.out_channels, 9 * channels, 1, of_taps.data());
      for (int64_t k = 0; k < depth_pitch_; ++k) {
        factors[k] = k < channels ? std::ranges::max(std::span(of_taps).subspan(9 * k, 9)) : 0;
      }
    }
    run.parallel_for(panels_.count(), [&](int64_t panel, int /*worker*/) {
      pack_panel(run.data(1), panels_.columns_of(panel), factors, packed + weights_offset(panel));
    });
  }

  void run(const Run& run) const {
    const Job job{pixels_of(run.tensor(0)), pixels_of(run.tensor(output_)), run.pack(0), epilogue_.bind(run)};
    if (!shares_blocks_) {
      return run.parallel_for(blocks_, [&](int64_t block, int worker) {
        const Range tiles = even_part(tiles_, blocks_, block);
        float* products = run.worker_space(worker);
        float* inputs = products + (kPoints * product_stride_);
        prepare_inputs(job, tiles, inputs);
        for (int64_t panel = 0; panel < panels_.count(); ++panel) run_panel(job, tiles, panel, inputs, products);
      });
    }
    for (int64_t block = 0; block < blocks_; ++block) {
      const Range tiles = even_part(tiles_, blocks_, block);
      parallel_ranges(run, tiles.size(), depth_pitch_ / kLanes * kPoints * 8, [&](Range part, int /*worker*/) {
        prepare_inputs(job, {tiles.begin + part.begin, tiles.begin + part.end},
                       run.workspace() + (part.begin * depth_pitch_));
      });
      run.parallel_for(panels_.count(), [&](int64_t panel, int worker) {
        run_panel(job, tiles, panel, run.workspace(), run.worker_space(worker));
      });
    }
  }

 private:
  using Vec = typename Isa::Vec;
  using Transforms = WinogradTransforms<Vec, kTile>;
  using Points = typename Transforms::Points;
  static constexpr int64_t kLanes = Isa::kLanes;
  static constexpr int64_t kWidth = Panels<Isa>::kMaxWidth;
  static constexpr int64_t kSpan = kTile + 2;
  static constexpr int64_t kPoints = kSpan * kSpan;

  struct Job {
    ConstMatrix in;
    Matrix out;
    const float* packed;
    BoundEpilogue<Isa> epilogue;
  };

  /// A tile's first output pixel.
  struct Corner {
    int64_t picture;
    int64_t y;
    int64_t x;
  };

  static int64_t tile_count(const Window& window) {
    return window.batch * divide_up(window.y.output, kTile) * divide_up(window.x.output, kTile);
  }

  Corner corner_of(int64_t tile) const {
    const int64_t across = divide_up(window_.x.output, kTile);
    const int64_t down = divide_up(window_.y.output, kTile);
    return {tile / across / down, tile / across % down * kTile, tile % across * kTile};
  }

  int64_t weights_offset(int64_t panel) const {
    return panels_.padded_columns() + (is_paired_ ? depth_pitch_ : 0) +
           (kPoints * depth_ * panels_.columns_of(panel).begin);
  }

  [[gnu::flatten]] void pack_panel(const float* weight, Range columns, const float* factors, float* to) const {
    const int64_t depth = window_.in_channels;
    const int64_t width = round_up(columns.size(), kLanes);
    for (int64_t first = 0; first < depth; first += kLanes) {
      const int64_t count = std::min(kLanes, depth - first);
      for (int64_t column = 0; column < columns.size(); column += kLanes) {
        const ConstMatrix kernels = ConstMatrix{weight, depth * 9}.at(columns.begin + column, first * 9);
        Vec taps[kLanes * 9];  // [in channel][tap], with an output channel in each lane
        for (int64_t i = 0; i < count * 9; i += kLanes) {
          transpose_block<Isa>(kernels.at(0, i), std::min(kLanes, columns.size() - column),
                               std::min(kLanes, (count * 9) - i),
                               [&](int index, Vec vector) { taps[i + index] = vector; });
        }
        for (int64_t k = 0; k < count; ++k) {
          transform_weight(taps + (k * 9), to + ((first + k) * width) + column, depth_ * width);
        }
      }
    }
    for (int64_t point = 0; point < kPoints && is_paired_; ++point, to += depth_ * width) {
      Balance<Isa>::panel(to, depth, width, factors, to);
    }
  }

  static void transform_weight(const Vec* g, float* to, int64_t point_stride) {
    Points columns[3];
    SN_UNROLL for (int x = 0; x < 3; ++x) columns[x] = Transforms::weight({g[x], g[3 + x], g[6 + x]});
    SN_UNROLL for (int y = 0; y < kSpan; ++y) {
      const Points row = Transforms::weight({columns[0][y], columns[1][y], columns[2][y]});
      SN_UNROLL for (int x = 0; x < kSpan; ++x) row[x].store_unaligned(to + (((y * kSpan) + x) * point_stride));
    }
  }

  void prepare_inputs(const Job& job, Range tiles, float* to) const {
    for (int64_t first = tiles.begin; first < tiles.end; first += kMaxTileRows, to += kMaxTileRows * depth_pitch_) {
      const Range some{first, std::min<int64_t>(first + kMaxTileRows, tiles.end)};
      transform_inputs(job, some, to);
      for (int64_t point = 0; point < kPoints && is_paired_; ++point) {
        Balance<Isa>::rows({to + (point * input_stride_), depth_pitch_}, some.size(), window_.in_channels,
                           job.packed + panels_.padded_columns());
      }
    }
  }

  [[gnu::flatten, gnu::noinline]] void transform_inputs(const Job& job, Range tiles, float* to) const {
    const int64_t point_stride = input_stride_;
    for (int64_t tile = tiles.begin; tile < tiles.end; ++tile, to += depth_pitch_) {
      const Corner corner = corner_of(tile);
      const float* pixels[kSpan][kSpan];
      for (int y = 0; y < kSpan; ++y) {
        const int64_t line = window_.y.origin(corner.y) + y;
        for (int x = 0; x < kSpan; ++x) {
          const int64_t column = window_.x.origin(corner.x) + x;
          const bool is_inside = window_.y.contains(line) && window_.x.contains(column);
          pixels[y][x] = is_inside
                             ? job.in.row((((corner.picture * window_.y.input) + line) * window_.x.input) + column)
                             : zeros_.data();
        }
      }
      for_vectors<Isa>(window_.in_channels, [&](int64_t channel, auto lanes) {
        Points columns[kSpan];
        SN_UNROLL for (int x = 0; x < kSpan; ++x) {
          Points column;
          SN_UNROLL for (int y = 0; y < kSpan; ++y) column[y] = lanes.load(pixels[y][x] + channel);
          columns[x] = Transforms::input(column);
        }
        float* point = to + channel;
        SN_UNROLL for (int y = 0; y < kSpan; ++y) {
          Points row;
          SN_UNROLL for (int x = 0; x < kSpan; ++x) row[x] = columns[x][y];
          row = Transforms::input(row);
          SN_UNROLL for (int x = 0; x < kSpan; ++x, point += point_stride) row[x].store_unaligned(point);
        }
      });
    }
  }

  void run_panel(const Job& job, Range tiles, int64_t panel, const float* inputs, float* products) const {
    const Range columns = panels_.columns_of(panel);
    const int64_t width = round_up(columns.size(), kLanes);
    const float* weights = job.packed + weights_offset(panel);
    for (int64_t point = 0; point < kPoints; ++point, weights += depth_ * width) {
      const MatrixRows left({inputs + (point * input_stride_), depth_pitch_}, depth_);
      const PanelProduct<Isa> product{
          weights, nullptr, {products + (point * product_stride_), kWidth}, {0, tiles.size()}, {0, width}};
      if constexpr (kOffersPairs<Isa>) {
        if (is_paired_) multiply_balanced_panel<Isa>(left, product);
      }
      if (!is_paired_) multiply_panel<Isa>(left, product);
    }
    for (int64_t tile = tiles.begin; tile < tiles.end; ++tile, products += kWidth) {
      transform_output(job, corner_of(tile), columns, products);
    }
  }

  [[gnu::flatten, gnu::noinline]] void transform_output(const Job& job, Corner corner, Range columns,
                                                        const float* products) const {
    const int64_t point_stride = product_stride_;
    const int64_t line = window_.x.output;
    const int64_t height = std::min<int64_t>(kTile, window_.y.output - corner.y);
    const int64_t width = std::min<int64_t>(kTile, line - corner.x);
    const int64_t first_pixel = (((corner.picture * window_.y.output) + corner.y) * line) + corner.x;
    const Matrix out = job.out.at(first_pixel, columns.begin);
    const bool adds = job.epilogue.addend.data != nullptr;
    const ConstMatrix addend = adds ? job.epilogue.addend.at(first_pixel, columns.begin) : ConstMatrix();
    const float* biases = job.packed + columns.begin;
    const Vec low(job.epilogue.low);
    const Vec high(job.epilogue.high);

    for_vectors<Isa>(columns.size(), [&](int64_t channel, auto lanes) {
      std::array<Vec, kTile> rows[kSpan];
      const float* point = products + channel;
      SN_UNROLL for (int y = 0; y < kSpan; ++y) {
        Points row;
        SN_UNROLL for (int x = 0; x < kSpan; ++x, point += point_stride) row[x] = Vec::load_unaligned(point);
        rows[y] = Transforms::output(row);
      }
      const Vec bias = Vec::load_unaligned(biases + channel);
      SN_UNROLL for (int x = 0; x < kTile; ++x) {
        if (x >= width) break;
        Points column;
        SN_UNROLL for (int y = 0; y < kSpan; ++y) column[y] = rows[y][x];
        const std::array<Vec, kTile> results = Transforms::output(column);
        SN_UNROLL for (int y = 0; y < kTile; ++y) {
          if (y >= height) break;
          Vec result = results[y] + bias;
          if (adds) result += lanes.load(addend.row((y * line) + x) + channel);
          lanes.store(out.row((y * line) + x) + channel, Isa::at_most(Isa::at_least(result, low), high));
        }
      }
    });
    for (int64_t y = 0; y < height && !job.epilogue.rest.empty(); ++y) {
      job.epilogue.finish(out.at(y * line), {first_pixel + (y * line), first_pixel + (y * line) + width}, columns);
    }
  }

  Window window_;
  Panels<Isa> panels_;
  Epilogue<Isa> epilogue_;
  int64_t tiles_;
  bool is_paired_;
  int64_t depth_;  ///< of the products: the input channels, and what balancing adds
  int64_t depth_pitch_;
  std::vector<float> zeros_;
  int bias_;
  int output_;
  int64_t blocks_;
  bool shares_blocks_;      ///< the threads divide each block's panels, instead of taking blocks of their own
  int64_t input_stride_;    ///< from one point's matrix to the next
  int64_t product_stride_;  ///< likewise; these matrices are [tiles][kWidth]
};

/// Picks the tile size and the kind of sums.
template <class Isa>
class WinogradConv {
 public:
  static Refusal refusal(const Problem& problem) {
    if (const Refusal refusal = conv_refusal<Epilogue<Isa>>(problem)) return refusal;
    const Window window(problem);
    const auto fits = [](const WindowAxis& axis) { return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1; };
    const bool is_plain = fits(window.y) && fits(window.x) && problem.layer().integer("group") == 1;
    return is_plain ? nullptr : "it takes 3x3 kernels at stride 1, without dilation or groups";
  }

  WinogradConv(const Problem& problem, const Needs& needs) : kernel_(choose(problem, needs)) {}

  void pack(int /*index*/, const Run& run, void* packed) const {
    std::visit([&](const auto& kernel) { kernel.pack(run, static_cast<float*>(packed)); }, kernel_);
  }
  void run(const Run& run) const {
    std::visit([&](const auto& kernel) { kernel.run(run); }, kernel_);
  }

 private:
  using Small = Winograd<Isa, 2>;
  using Large = Winograd<Isa, 4>;

  static std::variant<Small, Large> choose(const Problem& problem, const Needs& needs) {
    const Window window(problem);
    const bool may_pair = kOffersPairs<Isa> && pairing_refusal(problem.tensor(1), window.in_channels) == nullptr;
    const auto prefers_pairs = [&](auto cycles) {
      return may_pair &&
             (problem.setting(2) == 0 ? cycles(window, true) < cycles(window, false) : problem.setting(2) == 2);
    };
    const bool small_pairs = prefers_pairs(Small::cycles);
    const bool large_pairs = prefers_pairs(Large::cycles);
    const bool is_small = problem.setting(0) == 0
                              ? Small::cycles(window, small_pairs) < Large::cycles(window, large_pairs)
                              : problem.setting(0) == 2;
    if (is_small) return Small(problem, needs, problem.setting(1), small_pairs);
    return Large(problem, needs, problem.setting(1), large_pairs);
  }

  std::variant<Small, Large> kernel_;
};

template <class Isa>
void add_winograd_routines(Table& table) {
  static constexpr int64_t kTiles[] = {2, 4};
  static constexpr int64_t kBlocks[] = {12, 24, 60, 120, 240};
  static constexpr int64_t kTerms[] = {1, 2};  // for each multiply-add: plain or paired sums
  static constexpr sn_tunable kTunables[] = {tunable("tile", kTiles), tunable("block_tiles", kBlocks),
                                             tunable("terms", kTerms)};
  table.add<WinogradConv<Isa>>({"conv2"}, {SN_CHANNELS_LAST, true, "wg3x3_nxn", kTunables});
}

}  // namespace softneuro::simd
