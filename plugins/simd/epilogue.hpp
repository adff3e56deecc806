// The element-wise layers that follow a convolution or a product, applied while its results are still at hand.
#pragma once

#include "simd/element_chain.hpp"

namespace softneuro::simd {

/// An epilogue for one run, over a result seen as a matrix. A kernel adds `addend` and clamps in its registers, stores,
/// and then calls `finish` on the stored block. The default does nothing.
template <class Isa>
struct BoundEpilogue {
  ConstMatrix addend;  ///< may be null; its pitch may be 0
  float low = -kInfinity;
  float high = kInfinity;
  std::span<const ElementStep> rest;
  std::array<ElementOperand, ElementChain::kMaxSteps> operands;  ///< for `rest`

  /// `block` starts at this row and column of the result.
  void finish(Matrix block, Range rows, Range columns) const {
    for (size_t index = 0; index < rest.size(); ++index) {
      ElementBlock<Isa>{block, block, rows.size(), columns.size()}.apply(rest[index],
                                                                         operands[index].at(rows.begin, columns.begin));
    }
  }

  /// The whole epilogue, for a kernel that has done none of it in its registers.
  void apply(Matrix block, Range rows, Range columns) const {
    const ElementBlock<Isa> pass{block, block, rows.size(), columns.size()};
    if (addend.data != nullptr) {
      pass.apply({ElementOp::kAdd}, {addend.at(rows.begin, columns.begin).data, addend.pitch, 1});
    }
    if (low != -kInfinity || high != kInfinity) pass.apply({ElementOp::kClamp, -1, low, high}, {});
    finish(block, rows, columns);
  }
};

template <class Isa>
class Epilogue {
 public:
  /// Of the layers from `head` to end_of(head). The result's columns are `column_axis`.
  static Refusal refusal(const Problem& problem, int head, int column_axis) {
    const std::optional<ElementChain> chain = parse(problem, head);
    if (!chain) return "a layer of the epilogue has no vector form";
    for (const ElementStep& step : chain->steps()) {
      if (step.operand >= 0 && !spread_of(problem, head, step.operand, column_axis)) {
        return "an operand of the epilogue is neither whole, nor one value for each channel";
      }
    }
    return nullptr;
  }

  /// The index of the first layer after `head`'s epilogue. In a composite, that is the next to convolve or to change
  /// the shape.
  static int end_of(const Problem& problem, int head) {
    const auto shape_after = [&](int layer) { return dims_of(problem.tensor(problem.layer(layer).output())); };
    int end = head + 1;
    while (end < problem.layer_count() && !problem.layer(end).type().ends_with("conv2") &&
           std::ranges::equal(shape_after(end), shape_after(head))) {
      ++end;
    }
    return end;
  }

  Epilogue(const Problem& problem, const Needs& needs, int head, int column_axis) : chain_(*parse(problem, head)) {
    const int rank = problem.tensor(problem.layer(head).output()).rank;
    for (size_t index = 0; index < chain_.steps().size(); ++index) {
      const int operand = chain_.steps()[index].operand;
      if (operand < 0) continue;
      spreads_[index] = *spread_of(problem, head, operand, column_axis);
      if (spreads_[index] != Spread::kWhole) continue;
      needs[operand].spacing = SN_PITCHED;
      if (column_axis != rank - 1) needs.channels_last(operand, SN_PITCHED);
    }
    columns_from_end_ = rank - column_axis;
  }

  /// The operand that a kernel's output may overwrite, or -1. Only the addend is read before a block is stored.
  int overwritable() const { return has_addend() && spreads_[0] == Spread::kWhole ? chain_.steps()[0].operand : -1; }

  BoundEpilogue<Isa> bind(const Run& run) const {
    BoundEpilogue<Isa> bound;
    const std::span<const ElementStep> steps = chain_.steps();
    size_t index = 0;
    if (has_addend()) {
      const ElementOperand addend = operand(run, index++);
      bound.addend = {addend.data, addend.row_stride};
    }
    if (index < steps.size() && steps[index].op == ElementOp::kClamp) {
      bound.low = steps[index].alpha;
      bound.high = steps[index++].beta;
    }
    bound.rest = steps.subspan(index);
    for (size_t i = 0; i < bound.rest.size(); ++i) bound.operands[i] = operand(run, index + i);
    return bound;
  }

 private:
  enum class Spread : uint8_t { kScalar, kPerColumn, kWhole };

  static std::optional<ElementChain> parse(const Problem& problem, int head) {
    return ElementChain::parse(problem, {head + 1, end_of(problem, head)}, problem.layer(head).output());
  }

  static std::optional<Spread> spread_of(const Problem& problem, int head, int operand, int column_axis) {
    const sn_tensor& result = problem.tensor(problem.layer(head).output());
    const sn_tensor& tensor = problem.tensor(operand);
    const int own_axis = column_axis - (result.rank - tensor.rank);
    const int64_t count = count_of(tensor);
    if (operand >= problem.input_count()) return std::nullopt;
    if (count == 1) return Spread::kScalar;
    if (own_axis >= 0 && count == tensor.dims[own_axis]) return Spread::kPerColumn;
    const bool lies_alike = tensor.rank == result.rank || column_axis == result.rank - 1;
    return count == count_of(result) && lies_alike ? std::optional(Spread::kWhole) : std::nullopt;
  }

  bool has_addend() const {
    return !chain_.steps().empty() && chain_.steps()[0].op == ElementOp::kAdd && spreads_[0] != Spread::kScalar;
  }

  ElementOperand operand(const Run& run, size_t step) const {
    const int index = chain_.steps()[step].operand;
    if (index < 0) return {};
    if (spreads_[step] != Spread::kWhole) return {run.data(index), 0, spreads_[step] == Spread::kPerColumn ? 1 : 0};
    const Matrix matrix = as_matrix(run.tensor(index), run.tensor(index).rank - columns_from_end_);
    return {matrix.data, matrix.pitch, 1};
  }

  ElementChain chain_;
  std::array<Spread, ElementChain::kMaxSteps> spreads_{};
  int columns_from_end_;
};

}  // namespace softneuro::simd
