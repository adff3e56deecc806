// lstm, gru and rnn. They share the walk over directions, sequences and time, and differ in one step.
//
// With G gates of H units, D directions, T steps, B sequences and I features: x is [T, B, I], w [D, G*H, I],
// r [D, G*H, H], b [D, 2*G*H] (w's biases, then r's), the states [D, B, H] and y [T, D, B, H]. With `layout` 1, B is
// the first axis of x, y and the states.
#include <algorithm>
#include <cmath>
#include <limits>

#include "graph/dispatch.hpp"
#include "layers/in_double.hpp"
#include "layers/named_input.hpp"

namespace softneuro {
namespace {

enum Input : uint8_t { kX, kW, kR, kBias, kLengths, kInitialHidden, kInitialCell, kPeepholes };
enum Output : uint8_t { kY, kLastHidden, kLastCell };
/// The value is the number of gates.
enum class Cell : uint8_t { kRnn = 1, kGru = 3, kLstm = 4 };

struct Activation {
  std::string_view name;
  double (*formula)(double x, double alpha, double beta);
  int parameter_count = 0;  ///< it takes none, alpha, or both
  double alpha = 0;
  double beta = 0;
};

constexpr Activation kActivations[] = {
    {"Sigmoid", [](double x, double, double) { return 1 / (1 + std::exp(-x)); }},
    {"Tanh", [](double x, double, double) { return std::tanh(x); }},
    {"Relu", [](double x, double, double) { return x < 0 ? 0 : x; }},
    {"Softsign", [](double x, double, double) { return x / (1 + std::abs(x)); }},
    {"Softplus", [](double x, double, double) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }},
    {"LeakyRelu", [](double x, double alpha, double) { return x < 0 ? alpha * x : x; }, 1, 0.01},
    {"ThresholdedRelu", [](double x, double alpha, double) { return x > alpha ? x : 0; }, 1, 1},
    {"Elu", [](double x, double alpha, double) { return x < 0 ? alpha * std::expm1(x) : x; }, 1, 1},
    {"Affine", [](double x, double alpha, double beta) { return (alpha * x) + beta; }, 2, 1, 0},
    {"ScaledTanh", [](double x, double alpha, double beta) { return alpha * std::tanh(beta * x); }, 2, 1, 1},
    {"HardSigmoid", [](double x, double alpha, double beta) { return std::clamp((alpha * x) + beta, 0.0, 1.0); }, 2,
     0.2, 0.5},
};

const Activation& find_activation(std::string_view name) {
  const auto lower = [](char letter) { return letter | 0x20; };
  for (const Activation& activation : kActivations) {
    if (std::ranges::equal(activation.name, name, {}, lower, lower)) return activation;
  }
  fail("there is no activation '{}'", name);
}

/// Each alpha and beta goes to the next activation that takes one.
std::vector<Activation> read_activations(const Params& params) {
  const Reals& alphas = params.reals("activation_alpha");
  const Reals& betas = params.reals("activation_beta");
  auto alpha = alphas.begin();
  auto beta = betas.begin();
  std::vector<Activation> activations;
  for (const std::string& name : params.texts("activations")) {
    Activation& activation = activations.emplace_back(find_activation(name));
    if (activation.parameter_count >= 1 && alpha != alphas.end()) activation.alpha = *alpha++;
    if (activation.parameter_count == 2 && beta != betas.end()) activation.beta = *beta++;
  }
  return activations;
}

enum class Heading : uint8_t { kForward, kReverse, kBoth };

Heading heading(const Params& params) {
  return choice_of<Heading>(params, "direction", Choices{"forward", "reverse", "bidirectional"});
}

int64_t direction_count(const Params& params) { return heading(params) == Heading::kBoth ? 2 : 1; }

struct Sizes {
  Sizes(const Operands& operands, Cell cell)
      : batch_first(operands.params.flag("layout")),
        directions(direction_count(operands.params)),
        steps(operands[kX].shape[batch_first ? 1 : 0]),
        batch(operands[kX].shape[batch_first ? 0 : 1]),
        features(operands[kX].shape[2]),
        hidden(operands[kR].shape[2]),
        gate_rows(static_cast<int64_t>(cell) * hidden) {}

  int64_t x_offset(int64_t step, int64_t sequence) const {
    return features * (batch_first ? (sequence * steps) + step : (step * batch) + sequence);
  }
  int64_t y_offset(int64_t step, int64_t direction, int64_t sequence) const {
    return hidden * (batch_first ? (((sequence * steps) + step) * directions) + direction
                                 : (((step * directions) + direction) * batch) + sequence);
  }
  int64_t state_offset(int64_t direction, int64_t sequence) const {
    return hidden * (batch_first ? (sequence * directions) + direction : (direction * batch) + sequence);
  }

  bool batch_first;
  int64_t directions, steps, batch, features, hidden, gate_rows;
};

Texts default_activations(Cell cell) {
  if (cell == Cell::kRnn) return {"Tanh"};
  return cell == Cell::kGru ? Texts{"Sigmoid", "Tanh"} : Texts{"Sigmoid", "Tanh", "Tanh"};
}

template <Cell kCell>
void resolve(const Operands& operands, Params& resolved) {
  NamedInput(operands, kR, "r").expect_rank(3);
  if (operands.params.find("hidden_size") == nullptr) resolved.set("hidden_size", operands[kR].shape[2]);
  const Texts defaults = default_activations(kCell);
  const size_t count = defaults.size() * direction_count(operands.params);
  Texts activations = operands.params.texts("activations");
  if (activations.empty()) {
    for (size_t i = 0; i < count; ++i) activations.push_back(defaults[i % defaults.size()]);
  }
  // ONNX's default for RNN lists two, whatever the direction.
  if (kCell == Cell::kRnn && activations.size() == 2) activations.resize(count);
  SN_CHECK(activations.size() == count, "it needs {} activations, not {}", count, activations.size());
  for (std::string& name : activations) name = find_activation(name).name;
  resolved.set("activations", std::move(activations));
}

TensorTypes infer(const Operands& operands, Cell cell) {
  const Params& params = operands.params;
  NamedInput(operands, kX, "x").expect_floating().expect_rank(3);
  SN_CHECK(params.real("clip") > 0, "'clip' must be positive, not {}", params.real("clip"));
  const Sizes n(operands, cell);
  SN_CHECK(params.integer("hidden_size") == n.hidden, "'hidden_size' is {}, but 'r' has shape {}",
           params.integer("hidden_size"), format_shape(operands[kR].shape));
  const DType dtype = operands[kX].dtype;
  const Shape state = n.batch_first ? Shape{n.batch, n.directions, n.hidden} : Shape{n.directions, n.batch, n.hidden};
  NamedInput(operands, kW, "w").expect_dtype(dtype).expect_shape({n.directions, n.gate_rows, n.features});
  NamedInput(operands, kR, "r").expect_dtype(dtype).expect_shape({n.directions, n.gate_rows, n.hidden});
  NamedInput(operands, kBias, "b").expect_dtype(dtype).expect_shape({n.directions, 2 * n.gate_rows});
  NamedInput(operands, kLengths, "sequence_lens").expect_integral().expect_shape({n.batch});
  NamedInput(operands, kInitialHidden, "initial_h").expect_dtype(dtype).expect_shape(state);
  NamedInput(operands, kInitialCell, "initial_c").expect_dtype(dtype).expect_shape(state);
  NamedInput(operands, kPeepholes, "p").expect_dtype(dtype).expect_shape({n.directions, 3 * n.hidden});
  Shape y = state;
  y.insert(y.begin() + (n.batch_first ? 1 : 0), n.steps);
  return {{dtype, y}, {dtype, state}, {dtype, state}};
}

/// One direction's weights, and the state of the sequence that it is working on.
template <class T>
class Direction {
 public:
  Direction(const Operands& operands, Cell cell, const Sizes& sizes, int64_t index)
      : cell_(cell),
        n_(sizes),
        w_(part(operands, kW, index)),
        r_(part(operands, kR, index)),
        bias_(part(operands, kBias, index)),
        peepholes_(part(operands, kPeepholes, index)),
        activations_(read_activations(operands.params)),
        clip_(operands.params.real("clip")),
        couples_gates_(cell == Cell::kLstm && operands.params.flag("input_forget")),
        resets_late_(cell == Cell::kGru && operands.params.flag("linear_before_reset")),
        previous_(sizes.hidden),
        reset_(sizes.hidden) {
    activations_.erase(activations_.begin(), activations_.begin() + (index * std::ssize(activations_) / 2));
  }

  /// Advances `hidden` and, for an lstm, `cell`.
  void step(const T* x, T* hidden, T* cell) {
    std::copy_n(hidden, n_.hidden, previous_.begin());
    if (cell_ == Cell::kGru) return step_gru(x, hidden);
    if (cell_ == Cell::kLstm) return step_lstm(x, hidden, cell);
    for (int64_t unit = 0; unit < n_.hidden; ++unit) hidden[unit] = activate(0, gate_sum(0, unit, x));
  }

 private:
  static const T* part(const Operands& operands, Input input, int64_t direction) {
    if (!operands.has(input)) return nullptr;
    return operands[input].as<T>() + (direction * operands[input].count() / operands[input].shape[0]);
  }

  T from_input(int gate, int64_t unit, const T* x) const {
    const int64_t row = (gate * n_.hidden) + unit;
    return dot<T>(w_ + (row * n_.features), x, n_.features) + (bias_ != nullptr ? bias_[row] : 0);
  }
  T from_state(int gate, int64_t unit, const std::vector<T>& state) const {
    const int64_t row = (gate * n_.hidden) + unit;
    return dot<T>(r_ + (row * n_.hidden), state.data(), n_.hidden) + (bias_ != nullptr ? bias_[n_.gate_rows + row] : 0);
  }
  T gate_sum(int gate, int64_t unit, const T* x) const {
    return from_input(gate, unit, x) + from_state(gate, unit, previous_);
  }

  T activate_unclipped(int index, double value) const {
    const Activation& activation = activations_[index];
    return static_cast<T>(activation.formula(value, activation.alpha, activation.beta));
  }
  T activate(int index, double value) const { return activate_unclipped(index, std::clamp(value, -clip_, clip_)); }

  void step_gru(const T* x, T* hidden) {
    enum : uint8_t { kUpdate, kReset, kCandidate };
    for (int64_t unit = 0; unit < n_.hidden; ++unit) {
      reset_[unit] = activate(0, gate_sum(kReset, unit, x)) * (resets_late_ ? 1 : previous_[unit]);
    }
    for (int64_t unit = 0; unit < n_.hidden; ++unit) {
      const T recurrent =
          resets_late_ ? reset_[unit] * from_state(kCandidate, unit, previous_) : from_state(kCandidate, unit, reset_);
      const T candidate = activate(1, from_input(kCandidate, unit, x) + recurrent);
      const T update = activate(0, gate_sum(kUpdate, unit, x));
      hidden[unit] = ((1 - update) * candidate) + (update * previous_[unit]);
    }
  }

  void step_lstm(const T* x, T* hidden, T* cell) const {
    enum : uint8_t { kInput, kOutput, kForget, kCandidate };
    for (int64_t unit = 0; unit < n_.hidden; ++unit) {
      const auto gate = [&](int index) {
        const T peek = peepholes_ != nullptr ? peepholes_[(index * n_.hidden) + unit] * cell[unit] : 0;
        return activate(0, gate_sum(index, unit, x) + peek);
      };
      const T input = gate(kInput);
      const T forget = couples_gates_ ? 1 - input : gate(kForget);
      cell[unit] = (forget * cell[unit]) + (input * activate(1, gate_sum(kCandidate, unit, x)));
      hidden[unit] = gate(kOutput) * activate_unclipped(2, cell[unit]);  // this gate peeks at the new cell
    }
  }

  Cell cell_;
  Sizes n_;
  const T* w_;
  const T* r_;
  const T* bias_;
  const T* peepholes_;
  std::vector<Activation> activations_;
  double clip_;
  bool couples_gates_;
  bool resets_late_;
  std::vector<T> previous_;
  std::vector<T> reset_;  ///< the reset gate, times the previous state unless it is applied late
};

Ints sequence_lengths(const Operands& operands, const Sizes& n) {
  Ints lengths = operands.has(kLengths) ? operands[kLengths].to_ints() : Ints(n.batch, n.steps);
  for (const int64_t length : lengths) {
    SN_CHECK(length >= 0 && length <= n.steps, "sequence length {} is outside 0..{}", length, n.steps);
  }
  return lengths;
}

/// Steps past a sequence's length give zeros, and so do the last states of a sequence of length 0.
template <class T>
void run_as(const Operands& operands, Cell cell, Outputs outputs) {
  const Sizes n(operands, cell);
  const Ints lengths = sequence_lengths(operands, n);
  for (const TensorView& output : outputs) std::fill_n(output.as<T>(), output.count(), T{0});
  const auto load = [&](Input input, int64_t offset) {
    if (!operands.has(input)) return std::vector<T>(n.hidden);
    return std::vector<T>(operands[input].as<T>() + offset, operands[input].as<T>() + offset + n.hidden);
  };
  const auto store = [&](const std::vector<T>& state, Output output, int64_t offset) {
    if (output < outputs.size()) std::ranges::copy(state, outputs[output].as<T>() + offset);
  };
  for (int64_t d = 0; d < n.directions; ++d) {
    Direction<T> direction(operands, cell, n, d);
    const bool backwards = d == 1 || heading(operands.params) == Heading::kReverse;
    for (int64_t sequence = 0; sequence < n.batch; ++sequence) {
      if (lengths[sequence] == 0) continue;
      const int64_t state_offset = n.state_offset(d, sequence);
      std::vector<T> hidden = load(kInitialHidden, state_offset);
      std::vector<T> cell_state = load(kInitialCell, state_offset);
      for (int64_t i = 0; i < lengths[sequence]; ++i) {
        const int64_t step = backwards ? lengths[sequence] - 1 - i : i;
        direction.step(operands[kX].as<T>() + n.x_offset(step, sequence), hidden.data(), cell_state.data());
        store(hidden, kY, n.y_offset(step, d, sequence));
      }
      store(hidden, kLastHidden, state_offset);
      store(cell_state, kLastCell, state_offset);
    }
  }
}

void run(const Operands& operands, Cell cell, Outputs outputs) {
  dispatch(Floats{}, operands[kX].dtype, [&]<class T>() { run_as<T>(operands, cell, outputs); });
}

double flops(const Operands& operands, const TensorTypes& /*outputs*/) {
  const auto tokens = static_cast<double>(operands[kX].shape[0] * operands[kX].shape[1]);
  return 2 * tokens * static_cast<double>(operands[kW].count() + operands[kR].count());
}

template <Cell kCell>
LayerType recurrent_type(std::string_view name, std::string_view summary) {
  LayerType type{
      .name = name,
      .summary = summary,
      .inputs = {{"x"}, {"w"}, {"r"}, {"b", kOptional}, {"sequence_lens", kOptional}, {"initial_h", kOptional}},
      .outputs = {{"y", kOptional}, {"y_h", kOptional}},
      .params = {{"hidden_size", 0, ParamSpec::kMayBeAbsent},
                 {"direction", "forward"},
                 {"layout", 0},
                 {"activations", Texts{}},
                 {"activation_alpha", Reals{}},
                 {"activation_beta", Reals{}},
                 {"clip", std::numeric_limits<double>::infinity()}},
      .resolve = resolve<kCell>,
      .infer = [](const Operands& operands) { return infer(operands, kCell); },
      .run = [](const Operands& operands, Outputs outputs) { run(operands, kCell, outputs); },
      .flops = flops,
  };
  if (kCell == Cell::kGru) type.params.push_back({"linear_before_reset", 0});
  if (kCell == Cell::kLstm) {
    type.inputs.insert(type.inputs.end(), {{"initial_c", kOptional}, {"p", kOptional}});
    type.outputs.push_back({"y_c", kOptional});
    type.params.push_back({"input_forget", 0});
  }
  return type;
}

const LayerRegistration kRegistration{
    recurrent_type<Cell::kRnn>("rnn", "A plain recurrent layer"),
    recurrent_type<Cell::kGru>("gru", "Gated recurrent units; the gates' order is update, reset, candidate"),
    recurrent_type<Cell::kLstm>("lstm", "Long short-term memory; the gates' order is input, output, forget, candidate"),
};

}  // namespace
}  // namespace softneuro
