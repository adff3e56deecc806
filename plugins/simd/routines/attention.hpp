// softmax(scale * Q K + mask) V, a block of queries at a time, so that the scores never leave the cache. Q, K and V
// are read through their strides, so the permutes around attention cost nothing.
#pragma once

#include <cmath>
#include <optional>
#include <vector>

#include "simd/gemm.hpp"
#include "simd/row_math.hpp"
#include "simd/strided_matrix.hpp"

namespace softneuro::simd {

/// The tensors of the composite: [scale q] [scale k] matmul [scale] [add mask] softmax [is_nan where] matmul.
struct AttentionForm {
  int queries = -1;
  int keys = -1;  ///< [..., depth, keys]
  int values = -1;
  int mask = -1;
  int scores = -1;
  float scale = 1;
  bool zeroes_nan = false;  ///< among the probabilities

  static std::optional<AttentionForm> parse(const Problem& problem) {
    AttentionForm form;
    int index = 0;
    while (problem.layer(index).type() != "matmul") ++index;
    form.queries = problem.layer(index).input(0);
    form.keys = problem.layer(index).input(1);
    form.scores = problem.layer(index).output();
    for (int before = 0; before < index; ++before) {
      const LayerView layer = problem.layer(before);
      int& operand = layer.output() == form.queries ? form.queries : form.keys;
      if (problem.tensor(layer.input(0)).rank != problem.tensor(operand).rank ||
          !form.absorb_scale(problem, layer, layer.input(0))) {
        return std::nullopt;
      }
      operand = layer.input(0);
    }
    for (int running = form.scores; problem.layer(++index).type() != "softmax";
         running = problem.layer(index).output()) {
      const LayerView layer = problem.layer(index);
      if (form.mask >= 0) return std::nullopt;
      if (layer.type() == "add" && layer.real("alpha") == 1) {
        form.mask = layer.input(layer.input(0) == running ? 1 : 0);
      } else if (!form.absorb_scale(problem, layer, running)) {
        return std::nullopt;
      }
    }
    const bool is_last_axis = problem.layer(index).integer("axis") == problem.tensor(form.scores).rank - 1;
    if (problem.layer(index + 1).type() == "is_nan") {
      index += 2;
      form.zeroes_nan = scalar_constant(problem, problem.layer(index).input(1)) == 0.0F;
      if (!form.zeroes_nan || problem.tensor(problem.layer(index).output()).rank != problem.tensor(form.scores).rank) {
        return std::nullopt;
      }
    }
    if (!is_last_axis || index + 2 != problem.layer_count()) return std::nullopt;
    form.values = problem.layer(index + 1).input(1);
    return form;
  }

 private:
  bool absorb_scale(const Problem& problem, const LayerView& layer, int running) {
    const bool divides = layer.type() == "div" && layer.input(0) == running;
    if (layer.type() != "mul" && !divides) return false;
    const std::optional<float> factor = scalar_constant(problem, layer.input(layer.input(0) == running ? 1 : 0));
    if (factor) scale = divides ? scale / *factor : scale * *factor;
    return factor.has_value();
  }
};

template <class Isa>
class Attention {
 public:
  static Refusal refusal(const Problem& problem) {
    for (int index = 0; index <= problem.output(); ++index) {
      if (!is_float(problem.tensor(index))) return kNotFloat;
    }
    const std::optional<AttentionForm> form = AttentionForm::parse(problem);
    if (!form) return "the scores take one scale, then one mask, then a softmax over the keys";
    for (const int tensor : {form->queries, form->keys, form->values}) {
      if (problem.tensor(tensor).rank < 2) return "it takes no vectors";
    }
    return nullptr;
  }

  Attention(const Problem& problem, const Needs& needs)
      : Attention(problem, needs, *AttentionForm::parse(problem), dims_of(problem.tensor(problem.output()))) {}

  void run(const Run& run) const {
    run.parallel_for(product(batch_) * strips_, [&](int64_t task, int worker) {
      run_strip(run, task / strips_, even_part(queries_, strips_, task % strips_), run.worker_space(worker));
    });
  }

 private:
  using Vec = typename Isa::Vec;
  static constexpr int64_t kBlockRows = 24;

  Attention(const Problem& problem, const Needs& needs, const AttentionForm& form, std::span<const int64_t> result)
      : form_(form),
        batch_(result.begin(), result.end() - 2),
        queries_(result[result.size() - 2]),
        key_panels_(dims_of(problem.tensor(form.queries)).back(), dims_of(problem.tensor(form.scores)).back()),
        value_panels_(key_panels_.columns(), result.back()),
        output_(problem.output()) {
    use_float32(problem, needs);
    needs[form.queries].spacing = SN_ROWS;
    need_dense_rows_or_columns(problem, needs, form.keys);
    need_dense_rows_or_columns(problem, needs, form.values);
    if (form.mask >= 0) needs[form.mask].spacing = SN_ROWS;
    // The heads are usually merged again as they were split, which is free if the result lies as the queries do.
    needs[output_].spacing = SN_ROWS;
    if (const auto rank = static_cast<int>(result.size()); problem.tensor(form.queries).rank == rank) {
      needs.order_like(output_, form.queries, SN_ROWS);
      std::ranges::stable_partition(std::span(needs[output_].order, rank), [&](int axis) { return axis != rank - 1; });
    }
    // Heads that don't go evenly among the threads are cut into strips of queries, each of which packs K and V.
    const int64_t heads = product(batch_);
    const int64_t threads = problem.threads();
    strips_ = heads % threads == 0 || heads >= 8 * threads ? 1 : std::min(threads, divide_up(queries_, kBlockRows));
    needs->worker_bytes =
        (key_panels_.floats() + value_panels_.floats() + (kBlockRows * key_panels_.padded_columns())) * sizeof(float);
  }

  void run_strip(const Run& run, int64_t head, Range strip, float* space) const {
    float* keys = space;
    float* values = keys + key_panels_.floats();
    const Matrix scores{values + value_panels_.floats(), key_panels_.padded_columns()};
    for (int64_t panel = 0; panel < key_panels_.count(); ++panel) {
      pack_batch_panel(key_panels_, panel, run.tensor(form_.keys), batch_, head, keys + key_panels_.offset_of(panel));
    }
    for (int64_t panel = 0; panel < value_panels_.count(); ++panel) {
      pack_batch_panel(value_panels_, panel, run.tensor(form_.values), batch_, head,
                       values + value_panels_.offset_of(panel));
    }
    const ConstMatrix queries = batch_matrix(run.tensor(form_.queries), batch_, head);
    const Matrix out = batch_matrix(run.tensor(output_), batch_, head);
    const ElementOperand mask = mask_of(run, head);
    const bool scales_late = form_.mask < 0 && form_.scale > 0;  // then the peak is at the same key

    for (int64_t first = strip.begin; first < strip.end; first += kBlockRows) {
      const int64_t rows = std::min(kBlockRows, strip.end - first);
      float peaks[kBlockRows];
      float sums[kBlockRows];
      multiply(queries.at(first), rows, key_panels_, keys, scores);
      for (int64_t row = 0; row < rows; ++row) {
        peaks[row] = scales_late ? RowMath<Isa>::max_of(scores.row(row), key_panels_.columns())
                                 : scale_and_mask(scores.row(row), mask.at(first + row, 0));
      }
      for (int64_t row = 0; row < rows; ++row) {
        sums[row] = RowMath<Isa>::exponentiate(scores.row(row), scores.row(row), key_panels_.columns(), peaks[row],
                                               scales_late ? form_.scale : 1);
      }
      for (int64_t row = 0; row < rows && form_.zeroes_nan; ++row) {
        // One NaN score makes every probability of its row NaN.
        if (!std::isnan(sums[row])) continue;
        std::fill_n(scores.row(row), key_panels_.columns(), 0.0F);
        sums[row] = 1;
      }
      multiply(scores, rows, value_panels_, values, out.at(first));
      for (int64_t row = 0; row < rows; ++row) {
        RowMath<Isa>::scale(out.row(first + row), out.row(first + row), value_panels_.columns(), 1 / sums[row]);
      }
    }
  }

  static void multiply(ConstMatrix left, int64_t rows, const Panels<Isa>& panels, const float* packed, Matrix out) {
    for (int64_t panel = 0; panel < panels.count(); ++panel) {
      const Range columns = panels.columns_of(panel);
      multiply_panel<Isa>(
          MatrixRows(left, panels.depth()),
          {packed + panels.offset_of(panel), nullptr, out.at(0, columns.begin), {0, rows}, columns, nullptr, 0, false});
    }
  }

  ElementOperand mask_of(const Run& run, int64_t head) const {
    static constexpr float kNoMask = 0;
    if (form_.mask < 0) return {&kNoMask, 0, 0};
    const sn_tensor& mask = run.tensor(form_.mask);
    const auto stride = [&](int axis) { return axis >= 0 && mask.dims[axis] > 1 ? mask.strides[axis] : 0; };
    return {run.data(form_.mask) + batch_offset(mask, batch_, head), stride(mask.rank - 2), stride(mask.rank - 1)};
  }

  /// Returns the largest result.
  [[gnu::flatten]] float scale_and_mask(float* scores, ElementOperand mask) const {
    const Vec scale(form_.scale);
    const Vec uniform(*mask.data);
    const auto score = [&](int64_t i, auto lanes) {
      const Vec result = xsimd::fma(Vec::load_unaligned(scores + i), scale,
                                    mask.column_stride == 0 ? uniform : lanes.load(mask.data + i));
      result.store_unaligned(scores + i);
      return result;
    };
    return Isa::max_of(RowMath<Isa>::fold(key_panels_.columns(), Vec(-kInfinity), score,
                                          [](Vec a, Vec b) { return Isa::at_least(a, b); }));
  }

  AttentionForm form_;
  std::vector<int64_t> batch_;
  int64_t queries_;
  Panels<Isa> key_panels_;
  Panels<Isa> value_panels_;
  int output_;
  int64_t strips_;
};

template <class Isa>
void add_attention_routines(Table& table) {
  table.add<Attention<Isa>>({"attention"}, {});
}

}  // namespace softneuro::simd
