// `dense` and `matmul`.
#pragma once

#include <vector>

#include "simd/paired_weights.hpp"
#include "simd/strided_matrix.hpp"
#include "simd/window.hpp"

namespace softneuro::simd {

/// Rows times one matrix, with an epilogue. `dense` has that matrix as [columns][depth], and `matmul` as
/// [depth][columns].
template <class Isa>
class RowsTimesMatrix {
 public:
  static Refusal refusal(const Problem& problem) {
    if (!all_float(problem)) return kNotFloat;
    if (problem.tensor(1).rank != 2) return "the right-hand side is not one matrix";
    return Epilogue<Isa>::refusal(problem, 0, problem.tensor(problem.output()).rank - 1);
  }

 protected:
  RowsTimesMatrix(const Problem& problem, const Needs& needs)
      : is_dense_(problem.layer().type() == "dense"),
        bias_(problem.layer().input(2)),
        output_(problem.output()),
        depth_(dims_of(problem.tensor(0)).back()),
        columns_(dims_of(problem.tensor(output_)).back()),
        rows_(count_of(problem.tensor(0)) / depth_),
        epilogue_(problem, needs, 0, problem.tensor(output_).rank - 1) {
    use_float32(problem, needs);
    needs[0].spacing = SN_PITCHED;
    needs[output_].spacing = SN_PITCHED;
  }

  bool is_dense_;
  int bias_;
  int output_;
  int64_t depth_;
  int64_t columns_;
  int64_t rows_;
  Epilogue<Isa> epilogue_;
};

template <class Isa, class Weights>
class PackedMatmul : RowsTimesMatrix<Isa> {
 public:
  static Refusal refusal(const Problem& problem) {
    if (!has_constant_inputs(problem, problem.layer(), 1)) return kWeightsVary;
    if (const Refusal refusal = RowsTimesMatrix<Isa>::refusal(problem)) return refusal;
    return Weights::kIsPaired ? pairing_refusal(problem.tensor(1), dims_of(problem.tensor(0)).back()) : nullptr;
  }

  PackedMatmul(const Problem& problem, const Needs& needs)
      : RowsTimesMatrix<Isa>(problem, needs),
        weights_(this->depth_, this->columns_),
        tasks_(weights_.tasks(this->rows_, 1, problem.threads(), problem.setting(0))) {
    needs[this->output_].overwrites = this->epilogue_.overwritable();
    needs.add_pack(this->is_dense_ ? "dense" : "matmul", Weights::kIsPaired, weights_.bytes(), {1, this->bias_});
    needs->worker_bytes = weights_.scratch_bytes(tasks_.most_rows());
    needs->cost = weights_.cycles(this->rows_);
  }

  void pack(int /*index*/, const Run& run, void* packed) const {
    if (this->is_dense_) {
      weights_.pack_transposed(run, run.data(1), 1, run.data(this->bias_), static_cast<float*>(packed));
    } else {
      weights_.pack(run, {run.data(1), this->columns_}, nullptr, static_cast<float*>(packed));
    }
  }

  void run(const Run& run) const {
    const MatrixRows left(rows_of(run.tensor(0)), this->depth_);
    const Matrix out = rows_of(run.tensor(this->output_));
    const BoundEpilogue<Isa> epilogue = this->epilogue_.bind(run);
    tasks_.run(run, [&](int64_t /*repeat*/, Range rows, Range panels, int worker) {
      weights_.multiply(left, rows, run.pack(0), panels,
                        {out.at(rows.begin), &epilogue, rows.begin, 0, run.worker_space(worker)});
    });
  }

 private:
  Weights weights_;
  GemmTasks<Isa> tasks_;
};

/// A `dense` layer on very few rows. Its time is that of reading the weights, so it reads them where they lie in the
/// file, several rows at once, and packs nothing.
template <class Isa>
class MatrixVector : RowsTimesMatrix<Isa> {
 public:
  static Refusal refusal(const Problem& problem) {
    const bool is_few = count_of(problem.tensor(0)) <= 2 * dims_of(problem.tensor(0)).back();
    return is_few || !has_constant_inputs(problem, problem.layer(), 1) ? RowsTimesMatrix<Isa>::refusal(problem)
                                                                       : "it is for one or two rows";
  }

  MatrixVector(const Problem& problem, const Needs& needs) : RowsTimesMatrix<Isa>(problem, needs) {
    // Short dot products spend their time adding up lanes.
    needs->cost =
        gemm_cycles<Isa>(this->rows_, this->depth_ * this->columns_) * (this->depth_ >= 16 * Isa::kLanes ? 0.9 : 2);
  }

  void run(const Run& run) const {
    const ConstMatrix in = rows_of(run.tensor(0));
    const Matrix out = rows_of(run.tensor(this->output_));
    const ConstMatrix weights{run.data(1), this->depth_};
    const float* bias = run.data(this->bias_);
    const BoundEpilogue<Isa> epilogue = this->epilogue_.bind(run);
    parallel_ranges(run, divide_up(this->columns_, kAtOnce), this->rows_ * this->depth_ * kAtOnce / Isa::kLanes * 8,
                    [&](Range range, int /*worker*/) {
                      // The rows of weights that go together lie far apart, so that each is a long stream for the
                      // prefetchers.
                      const Range columns{range.begin * kAtOnce, std::min(range.end * kAtOnce, this->columns_)};
                      for (int64_t first = columns.begin; first < columns.begin + range.size(); ++first) {
                        for (int64_t row = 0; row < this->rows_; ++row) {
                          dot_products(in.row(row), weights, bias, {first, columns.end}, range.size(), out.row(row));
                        }
                      }
                      epilogue.apply(out.at(0, columns.begin), {0, this->rows_}, columns);
                    });
  }

 private:
  using Vec = typename Isa::Vec;
  static constexpr int64_t kAtOnce = 8;

  /// For every `step`th of the columns, of which there are at most kAtOnce.
  [[gnu::flatten]] void dot_products(const float* in, ConstMatrix weights, const float* bias, Range columns,
                                     int64_t step, float* out) const {
    Vec sums[kAtOnce];
    const float* rows[kAtOnce];
    SN_UNROLL for (int64_t i = 0; i < kAtOnce; ++i) {
      sums[i] = Vec(0.0F);
      rows[i] = weights.row(std::min(columns.begin + (i * step), columns.end - 1));
    }
    for_vectors<Isa>(this->depth_, [&](int64_t k, auto lanes) {
      const Vec value = lanes.load(in + k);
      SN_UNROLL for (int64_t i = 0; i < kAtOnce; ++i) sums[i] = xsimd::fma(value, lanes.load(rows[i] + k), sums[i]);
    });
    SN_UNROLL for (int64_t i = 0; i < kAtOnce; ++i) {
      const int64_t column = columns.begin + (i * step);
      if (column < columns.end) out[column] = Isa::sum_of(sums[i]) + (bias == nullptr ? 0 : bias[column]);
    }
  }
};

/// Any batch of matrices. Each task packs the panels that it uses.
template <class Isa>
class BatchedMatmul {
 public:
  static Refusal refusal(const Problem& problem) {
    if (!all_float(problem)) return kNotFloat;
    if (problem.tensor(0).rank < 2 || problem.tensor(1).rank < 2) return "it takes no vectors";
    return Epilogue<Isa>::refusal(problem, 0, problem.tensor(problem.output()).rank - 1);
  }

  BatchedMatmul(const Problem& problem, const Needs& needs)
      : BatchedMatmul(problem, needs, dims_of(problem.tensor(problem.output()))) {}

  void run(const Run& run) const {
    const Matrix out = rows_of(run.tensor(output_));
    const BoundEpilogue<Isa> epilogue = epilogue_.bind(run);
    tasks_.run(run, [&](int64_t matrix, Range rows, Range panels, int worker) {
      const MatrixRows left(batch_matrix(run.tensor(0), batch_, matrix), panels_.depth());
      const int64_t result_row = (matrix * rows_) + rows.begin;
      float* packed = run.worker_space(worker);
      for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
        const Range columns = panels_.columns_of(panel);
        pack_batch_panel(panels_, panel, run.tensor(1), batch_, matrix, packed);
        multiply_panel<Isa>(
            left, {packed, nullptr, out.at(result_row, columns.begin), rows, columns, &epilogue, result_row, false});
      }
    });
  }

 private:
  /// Tall, so that a packed panel serves many rows.
  static constexpr int64_t kRowBlock = 384;

  BatchedMatmul(const Problem& problem, const Needs& needs, std::span<const int64_t> result)
      : batch_(result.begin(), result.end() - 2),
        rows_(result[result.size() - 2]),
        panels_(dims_of(problem.tensor(0)).back(), result.back()),
        tasks_(panels_, rows_, product(batch_), problem.threads(), kRowBlock),
        epilogue_(problem, needs, 0, static_cast<int>(result.size()) - 1),
        output_(problem.output()) {
    use_float32(problem, needs);
    needs[0].spacing = SN_ROWS;
    need_dense_rows_or_columns(problem, needs, 1);
    needs[output_].spacing = SN_PITCHED;
    needs->worker_bytes = panels_.depth() * Panels<Isa>::kMaxWidth * sizeof(float);
    needs->cost = 2 * gemm_cycles<Isa>(rows_ * product(batch_), panels_.floats());  // it packs on every run
  }

  std::vector<int64_t> batch_;
  int64_t rows_;
  Panels<Isa> panels_;
  GemmTasks<Isa> tasks_;
  Epilogue<Isa> epilogue_;
  int output_;
};

template <class Isa>
void add_matmul_routines(Table& table) {
  table.add<PackedMatmul<Isa, PackedWeights<Isa>>>({"dense", "matmul"},
                                                   {SN_CHANNELS_ANY, true, "packed", kGemmTunables});
  if constexpr (kOffersPairs<Isa>) {
    table.add<PackedMatmul<Isa, PairedWeights<Isa>>>({"dense", "matmul"},
                                                     {SN_CHANNELS_ANY, true, "paired", kGemmTunables});
  }
  table.add<MatrixVector<Isa>>({"dense"}, {SN_CHANNELS_ANY, true, "matrix_vector"});
  table.add<BatchedMatmul<Isa>>({"matmul"}, {SN_CHANNELS_ANY, true, "batched"});
}

}  // namespace softneuro::simd
