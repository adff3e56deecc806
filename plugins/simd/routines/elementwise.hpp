// Chains of element-wise layers with any broadcasting, in one pass over memory.
#pragma once

#include "simd/element_chain.hpp"
#include "simd/row_walk.hpp"

namespace softneuro::simd {

template <class Isa>
class Elementwise {
 public:
  static Refusal refusal(const Problem& problem) {
    if (!all_float(problem)) return kNotFloat;
    if (problem.input_count() >= kMaxTensors) return "the chain has too many operands";
    return parse(problem) ? nullptr : "a layer has no vector form with these parameters";
  }

  Elementwise(const Problem& problem, const Needs& needs)
      : chain_(*parse(problem)), source_(source_of(problem)), output_(problem.output()) {
    use_float32(problem, needs);
    const sn_tensor& output = problem.tensor(output_);
    if (is_whole(problem, source_)) {
      needs.order_like(output_, source_, SN_ROWS);
      // SN_ROWS says nothing of an innermost axis of size 1, which could hide a source that only repeats one element.
      std::ranges::stable_partition(std::span(needs[output_].order, output.rank),
                                    [&](int axis) { return output.dims[axis] == 1; });
      needs[output_].overwrites = source_;
    } else {
      // No input has the result's shape, so the result starts as a copy of one.
      chain_.prepend({ElementOp::kTake, std::exchange(source_, output_)});
      plugin::memory_order(dims_of(output), output.strides, needs[output_].order);
    }
    lengthen_rows(problem, std::span(needs[output_].order, output.rank));
    for (int input = 0; input < output_; ++input) {
      const int missing_axes = output.rank - problem.tensor(input).rank;
      uint8_t* order = needs[input].order;
      for (const uint8_t axis : std::span(needs[output_].order, output.rank)) {
        if (axis >= missing_axes) *order++ = axis - missing_axes;
      }
      needs[input].spacing = SN_ROWS;
    }
  }

  void run(const Run& run) const {
    Walk walk = make_walk([&](int index) { return run.tensor(index); });
    const int64_t columns = walk.row_length();
    // A block is some of the rows along the next axis, or a piece of one long row.
    const Axis down = walk.axes().size() > 1 ? walk.extract(1) : Axis{};
    const int64_t block_rows = std::max<int64_t>(kBlockFloats / columns, 1);
    const int64_t row_blocks = divide_up(down.size, block_rows);
    const int64_t column_blocks = divide_up(columns, kBlockFloats);
    const int64_t blocks = row_blocks * column_blocks;
    const int64_t work = std::min(block_rows, down.size) * divide_up(std::min(columns, kBlockFloats), Isa::kLanes) * 4;

    parallel_ranges(run, walk.row_count() * blocks, work * chain_.steps().size(), [&](Range range, int /*worker*/) {
      int64_t index = range.begin;
      walk.for_rows(range.begin / blocks, divide_up(range.end, blocks), [&](const auto& offsets) {
        for (const int64_t end = std::min(range.end, round_up(index + 1, blocks)); index < end; ++index) {
          const int64_t row = index % blocks / column_blocks * block_rows;
          const int64_t column = index % column_blocks * kBlockFloats;
          const auto operand = [&](int tensor) {
            const int slot = slot_of(tensor);
            return ElementOperand{run.data(tensor) + offsets[slot], down.strides[slot], walk.row_strides()[slot]}.at(
                row, column);
          };
          apply(operand, std::min(block_rows, down.size - row), std::min(kBlockFloats, columns - column));
        }
      });
    });
  }

 private:
  static constexpr int kMaxTensors = 7;
  /// Small enough to stay in the level-1 cache from one step to the next.
  static constexpr int64_t kBlockFloats = 2048;
  using Walk = RowWalk<kMaxTensors>;
  using Axis = typename Walk::Axis;

  static bool is_whole(const Problem& problem, int tensor) {
    return std::ranges::equal(dims_of(problem.tensor(tensor)), dims_of(problem.tensor(problem.output())));
  }

  /// The input of the first layer that the running value starts as.
  static int source_of(const Problem& problem) {
    const LayerView layer = problem.layer();
    const bool may_swap = layer.input_count() > 1 && layer.type() != "prelu" && layer.type() != "pow";
    const auto merit = [&](int tensor) { return is_whole(problem, tensor) ? 2 - int{problem.is_constant(tensor)} : 0; };
    return may_swap && merit(1) > merit(0) ? 1 : 0;
  }

  static std::optional<ElementChain> parse(const Problem& problem) {
    return ElementChain::parse(problem, {0, problem.layer_count()}, source_of(problem));
  }

  /// The walk follows its first tensor's memory, so that is the output.
  int slot_of(int tensor) const { return tensor == output_ ? 0 : tensor + 1; }

  /// Rows of two or three elements, as of a list of boxes, would leave most lanes idle. Transposing costs less.
  void lengthen_rows(const Problem& problem, std::span<uint8_t> order) const {
    constexpr int64_t kShort = 4;
    const auto dims = dims_of(problem.tensor(output_));
    if (order.empty() || dims[order.back()] > kShort) return;
    const auto longest = std::ranges::max_element(dims) - dims.begin();
    // The output's strides are still open, so the source stands in for it.
    const Walk walk = make_walk([&](int index) { return problem.tensor(index == output_ ? source_ : index); });
    if (walk.row_length() > kShort || dims[longest] < 8 * Isa::kLanes) return;
    std::ranges::stable_partition(order, [&](int axis) { return axis != longest; });
  }

  template <class TensorOf>
  Walk make_walk(TensorOf tensor_of) const {
    const sn_tensor output = tensor_of(output_);
    int64_t strides[kMaxTensors][SN_MAX_RANK] = {};
    std::array<const int64_t*, kMaxTensors> all_strides;
    for (int slot = 0; slot < kMaxTensors; ++slot) all_strides[slot] = strides[slot];
    for (int index = 0; index <= output_; ++index) {
      const sn_tensor tensor = tensor_of(index);
      for (int axis = 0; axis < tensor.rank; ++axis) {
        if (tensor.dims[axis] > 1) strides[slot_of(index)][output.rank - tensor.rank + axis] = tensor.strides[axis];
      }
    }
    return {dims_of(output), all_strides};
  }

  template <class OperandOf>
  void apply(OperandOf operand, int64_t rows, int64_t columns) const {
    const ElementOperand from = operand(source_);
    const ElementOperand to = operand(output_);
    ElementBlock<Isa> block{{from.data, from.row_stride}, {const_cast<float*>(to.data), to.row_stride}, rows, columns};
    for (const ElementStep& step : chain_.steps()) {
      block.apply(step, step.operand < 0 ? ElementOperand() : operand(step.operand));
      block.from = block.to;
    }
  }

  ElementChain chain_;
  int source_;
  int output_;
};

template <class Isa>
void add_elementwise_routines(Table& table) {
  table.add<Elementwise<Isa>>(kElementLayers, {.takes_epilogue = true});
}

}  // namespace softneuro::simd
