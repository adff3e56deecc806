// Between float32 and 8-bit integers, with one scale and zero point for the tensor. The compiler vectorises the loops.
#pragma once

#include <limits>

#include "simd/kernel.hpp"

namespace softneuro::simd {

template <class Isa, bool kQuantizes>
class Quantization {
 public:
  static Refusal refusal(const Problem& problem) {
    const sn_dtype real = problem.tensor(kQuantizes ? 0 : problem.output()).dtype;
    const sn_dtype stored = problem.tensor(kQuantizes ? problem.output() : 0).dtype;
    const std::string_view precision = problem.layer().text("precision");
    const int scale = problem.layer().input(1);
    if (real != SN_FLOAT32 || scale < 0 || problem.tensor(scale).dtype != SN_FLOAT32 ||
        (!precision.empty() && precision != "float32") || (stored != SN_INT8 && stored != SN_UINT8)) {
      return "it converts between float32 and 8 bits";
    }
    for (int input = 1; input < problem.input_count(); ++input) {
      if (count_of(problem.tensor(input)) != 1) return "it takes one scale for the tensor";
    }
    return nullptr;
  }

  Quantization(const Problem& problem, const Needs& needs)
      : count_(count_of(problem.tensor(0))),
        zero_point_(problem.layer().input(2)),
        output_(problem.output()),
        is_signed_(problem.tensor(kQuantizes ? output_ : 0).dtype == SN_INT8) {
    needs.order_like(0, 0, SN_DENSE);
    needs.order_like(output_, 0, SN_DENSE);
  }

  void run(const Run& run) const { is_signed_ ? run_as<int8_t>(run) : run_as<uint8_t>(run); }

 private:
  template <class Stored>
  void run_as(const Run& run) const {
    constexpr int64_t kBlock = 1024;
    const float scale = *run.data(1);
    const float zero = zero_point_ < 0 ? 0 : *run.data<Stored>(zero_point_);
    parallel_ranges(run, divide_up(count_, kBlock), kBlock / 4, [&](Range blocks, int /*worker*/) {
      const int64_t first = blocks.begin * kBlock;
      const int64_t count = std::min(blocks.end * kBlock, count_) - first;
      if constexpr (kQuantizes) {
        quantize(run.data(0) + first, run.data<Stored>(output_) + first, count, scale, zero);
      } else {
        dequantize(run.data<Stored>(0) + first, run.data(output_) + first, count, scale, zero);
      }
    });
  }

  /// NaN gives the minimum.
  template <class Stored>
  static void quantize(const float* from, Stored* __restrict to, int64_t count, float scale, float zero) {
    using Vec = typename Isa::Vec;
    constexpr int64_t kPiece = 256;
    const Vec low(std::numeric_limits<Stored>::min() - zero);
    const Vec high(std::numeric_limits<Stored>::max() - zero);
    for (int64_t first = 0; first < count; first += kPiece) {
      const int64_t size = std::min(kPiece, count - first);
      float levels[kPiece];
      for_vectors<Isa>(size, [&](int64_t i, auto lanes) {
        const Vec steps = lanes.load(from + first + i) / scale;
        (Isa::round(xsimd::select(steps > low, Isa::at_most(steps, high), low)) + zero).store_unaligned(levels + i);
      });
      for (int64_t i = 0; i < size; ++i) to[first + i] = static_cast<Stored>(static_cast<int32_t>(levels[i]));
    }
  }

  template <class Stored>
  static void dequantize(const Stored* __restrict from, float* __restrict to, int64_t count, float scale, float zero) {
    for (int64_t i = 0; i < count; ++i) to[i] = (static_cast<float>(from[i]) - zero) * scale;
  }

  int64_t count_;
  int zero_point_;
  int output_;
  bool is_signed_;
};

template <class Isa>
void add_quantize_routines(Table& table) {
  table.add<Quantization<Isa, true>>({"quantize"}, {});
  table.add<Quantization<Isa, false>>({"dequantize"}, {});
}

}  // namespace softneuro::simd
