// A chain of element-wise layers, as steps that each turn a block of running values into the next.
#pragma once

#include <array>
#include <limits>
#include <optional>
#include <string_view>
#include <utility>

#include "simd/math.hpp"

namespace softneuro::simd {

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

enum class ElementOp : uint8_t {
  // With an operand. The reversed ones have the running value on the right.
  kTake,
  kAdd,
  kSub,
  kReversedSub,
  kMul,
  kDiv,
  kReversedDiv,
  kMax,
  kMin,
  kPrelu,
  // Without.
  kClamp,
  kLeakyRelu,
  kHardSigmoid,
  kHardSwish,
  kSigmoid,
  kSilu,
  kGelu,
  kTanhGelu,
  kTanh,
  kErf,
  kExp,
  kSqrt,
  kSquare,
  kReciprocal,
  kNeg,
  kAbs,
};

struct ElementStep {
  ElementOp op = ElementOp::kTake;
  int operand = -1;  ///< a tensor of the problem
  float alpha = 0;
  float beta = 0;
};

/// The layer types that ElementChain can express.
inline constexpr std::initializer_list<const char*> kElementLayers = {
    "add",  "sub",  "mul",  "div",        "max",          "min",        "pow",     "prelu",
    "madd", "relu", "clip", "leaky_relu", "hard_sigmoid", "hard_swish", "sigmoid", "silu",
    "gelu", "tanh", "erf",  "exp",        "sqrt",         "reciprocal", "neg",     "abs"};

class ElementChain {
 public:
  static constexpr int kMaxSteps = 11;

  /// The layers `range` of the problem, of which the first reads tensor `running`. None if one has no step.
  static std::optional<ElementChain> parse(const Problem& problem, Range range, int running) {
    ElementChain chain;
    for (int64_t index = range.begin; index < range.end; ++index) {
      const LayerView layer = problem.layer(static_cast<int>(index));
      if (chain.count_ + 3 > kMaxSteps || !chain.append(problem, layer, running)) return std::nullopt;
      running = layer.output();
    }
    return chain;
  }

  std::span<const ElementStep> steps() const { return std::span(steps_).first(count_); }

  void prepend(const ElementStep& step) {
    std::copy_backward(steps_.begin(), steps_.begin() + count_, steps_.begin() + count_ + 1);
    steps_[0] = step;
    ++count_;
  }

 private:
  bool push(const ElementStep& step) {
    steps_[count_++] = step;
    return true;
  }

  bool append(const Problem& problem, const LayerView& layer, int running) {
    using enum ElementOp;
    const std::string_view type = layer.type();
    if (layer.input_count() == 1) return append_unary(layer);
    if (layer.input(0) != running && layer.input(1) != running) return false;
    const bool is_left = layer.input(0) == running;
    const int other = layer.input(is_left ? 1 : 0);
    if (type == "add" && layer.real("alpha") == 1) return push({kAdd, other});
    if (type == "sub") return push({is_left ? kSub : kReversedSub, other});
    if (type == "mul") return push({kMul, other});
    if (type == "div") return push({is_left ? kDiv : kReversedDiv, other});
    if (type == "max") return push({kMax, other});
    if (type == "min") return push({kMin, other});
    if (type == "prelu" && is_left) return push({kPrelu, other});
    if (type == "madd") return push({kMul, other}) && push({kAdd, layer.input(2)});
    return type == "pow" && is_left && scalar_constant(problem, other) == 2.0F && push({kSquare});
  }

  bool append_unary(const LayerView& layer) {
    using enum ElementOp;
    const std::string_view type = layer.type();
    if (type == "relu") return push({kClamp, -1, 0, kInfinity});
    if (type == "clip") return push({kClamp, -1, layer.real("min"), layer.real("max")});
    if (type == "gelu") return push({layer.text("approximate") == "tanh" ? kTanhGelu : kGelu});
    constexpr std::pair<std::string_view, ElementOp> kPlain[] = {{"leaky_relu", kLeakyRelu},
                                                                 {"hard_sigmoid", kHardSigmoid},
                                                                 {"hard_swish", kHardSwish},
                                                                 {"sigmoid", kSigmoid},
                                                                 {"silu", kSilu},
                                                                 {"tanh", kTanh},
                                                                 {"erf", kErf},
                                                                 {"exp", kExp},
                                                                 {"sqrt", kSqrt},
                                                                 {"reciprocal", kReciprocal},
                                                                 {"neg", kNeg},
                                                                 {"abs", kAbs}};
    for (const auto& [name, op] : kPlain) {
      if (type == name) return push({op, -1, layer.real("alpha"), layer.real("beta")});
    }
    return false;
  }

  std::array<ElementStep, kMaxSteps> steps_;
  int count_ = 0;
};

/// A step's other operand, broadcast over a block.
struct ElementOperand {
  const float* data = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 0;  ///< 0 or 1

  ElementOperand at(int64_t row, int64_t column) const {
    return {data + (row * row_stride) + (column * column_stride), row_stride, column_stride};
  }
};

/// Applies one step to a block. `from` and `to` may be the same memory.
template <class Isa>
class ElementBlock {
 public:
  ConstMatrix from;
  Matrix to;
  int64_t rows;
  int64_t columns;

  void apply(const ElementStep& step, const ElementOperand& operand) const {
    using enum ElementOp;
    using M = Math<Isa>;
    const float alpha = step.alpha;
    const float beta = step.beta;
    const auto leak = [](Vec x, Vec slope) { return xsimd::select(x < Vec(0.0F), x * slope, x); };
    // clang-format off
    switch (step.op) {
      case kTake:        return binary(operand, [](Vec /*x*/, Vec y) { return y; });
      case kAdd:         return binary(operand, [](Vec x, Vec y) { return x + y; });
      case kSub:         return binary(operand, [](Vec x, Vec y) { return x - y; });
      case kReversedSub: return binary(operand, [](Vec x, Vec y) { return y - x; });
      case kMul:         return binary(operand, [](Vec x, Vec y) { return x * y; });
      case kDiv:         return binary(operand, [](Vec x, Vec y) { return x / y; });
      case kReversedDiv: return binary(operand, [](Vec x, Vec y) { return y / x; });
      case kMax:         return binary(operand, [](Vec x, Vec y) { return M::maximum(x, y); });
      case kMin:         return binary(operand, [](Vec x, Vec y) { return M::minimum(x, y); });
      case kPrelu:       return binary(operand, leak);
      case kClamp:       return unary([=](Vec x) { return M::clamp(x, alpha, beta); });
      case kLeakyRelu:   return unary([=](Vec x) { return leak(x, Vec(alpha)); });
      case kHardSigmoid: return unary([=](Vec x) { return M::clamp((x * alpha) + beta, 0, 1); });
      case kHardSwish:   return unary([](Vec x) { return x * M::clamp((x * (1.0F / 6)) + 0.5F, 0, 1); });
      case kSigmoid:     return unary([](Vec x) { return M::sigmoid(x); });
      case kSilu:        return unary([](Vec x) { return M::silu(x); });
      case kGelu:        return unary([](Vec x) { return M::gelu(x); });
      case kTanhGelu:    return unary([](Vec x) { return M::tanh_gelu(x); });
      case kTanh:        return unary([](Vec x) { return M::tanh(x); });
      case kErf:         return unary([](Vec x) { return M::erf(x); });
      case kExp:         return unary([](Vec x) { return M::exp(x); });
      case kSqrt:        return unary([](Vec x) { return xsimd::sqrt(x); });
      case kSquare:      return unary([](Vec x) { return x * x; });
      case kReciprocal:  return unary([](Vec x) { return Vec(1.0F) / x; });
      case kNeg:         return unary([](Vec x) { return x * -1.0F; });
      case kAbs:         return unary([](Vec x) { return xsimd::abs(x); });
    }
    // clang-format on
  }

 private:
  using Vec = typename Isa::Vec;

  /// compute(x, row, column, lanes). Vector stores may alias anything, so the block is passed by value.
  template <class Compute>
  [[gnu::noinline, gnu::flatten]] static void each(const ElementBlock block, Compute compute) {
    for (int64_t row = 0; row < block.rows; ++row) {
      const float* source = block.from.row(row);
      float* target = block.to.row(row);
      for_vectors<Isa>(block.columns, [&](int64_t column, auto lanes) {
        lanes.store(target + column, compute(lanes.load(source + column), row, column, lanes));
      });
    }
  }

  template <class Function>
  void unary(Function function) const {
    const bool is_one_row = from.pitch == columns && to.pitch == columns;
    each(is_one_row ? ElementBlock{from, to, 1, rows * columns} : *this,
         [=](Vec x, int64_t /*row*/, int64_t /*column*/, auto /*lanes*/) { return function(x); });
  }

  template <class Function>
  void binary(const ElementOperand& operand, Function function) const {
    const ConstMatrix other{operand.data, operand.row_stride};
    if (operand.column_stride == 0) {
      each(*this,
           [=](Vec x, int64_t row, int64_t /*column*/, auto /*lanes*/) { return function(x, Vec(*other.row(row))); });
    } else {
      each(*this, [=](Vec x, int64_t row, int64_t column, auto lanes) {
        return function(x, lanes.load(other.row(row) + column));
      });
    }
  }
};

}  // namespace softneuro::simd
