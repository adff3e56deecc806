// LSTM and GRU. The inputs of all steps go through their weights in one product. In each step, a task then takes one
// panel of units through every gate, so that its share of the recurrent weights stays in its core's cache.
#pragma once

#include <cmath>

#include "simd/packed_weights.hpp"
#include "simd/window.hpp"

namespace softneuro::simd {

template <class Isa, bool kIsLstm>
class Recurrent {
 public:
  static Refusal refusal(const Problem& problem) {
    const LayerView layer = problem.layer();
    if (layer.input(kLengths) >= 0 || layer.input(kPeepholes) >= 0) {
      return "it takes neither sequence lengths nor peepholes";
    }
    if (!all_float(problem)) return kNotFloat;
    if (layer.integer("layout") != 0 || layer.integer("input_forget") != 0 || !std::isinf(layer.real("clip"))) {
      return "it takes neither layout, input_forget nor clip";
    }
    for (const int slot : {kW, kR, kBias}) {
      if (layer.input(slot) >= 0 && !problem.is_constant(layer.input(slot))) return kWeightsVary;
    }
    const auto activations = layer.texts("activations");
    for (size_t i = 0; i < activations.size(); ++i) {
      if (activations[i] != std::string_view(i % (kGates - 1) == 0 ? "Sigmoid" : "Tanh")) {
        return "it takes the default activations";
      }
    }
    return nullptr;
  }

  Recurrent(const Problem& problem, const Needs& needs)
      : steps_(problem.tensor(0).dims[0]),
        batch_(problem.tensor(0).dims[1]),
        directions_(problem.tensor(kR).dims[0]),
        units_(problem.tensor(kR).dims[2]),
        is_reverse_(problem.layer().text("direction") == "reverse"),
        resets_late_(problem.layer().integer("linear_before_reset") != 0),
        input_weights_(problem.tensor(0).dims[2], kGates * units_),
        gate_weights_(units_, units_),
        tasks_(input_weights_.panels(), steps_ * batch_, 1, problem.threads(), 0),
        bias_(problem.layer().input(kBias)),
        initial_hidden_(problem.layer().input(kInitialHidden)),
        initial_cell_(problem.layer().input(kInitialCell)),
        output_(problem.output()),
        output_count_(problem.output_count()) {
    use_float32(problem, needs);
    needs.add_pack("recurrent", kGates, directions_ * direction_floats() * sizeof(float), {kW, kR, bias_});
    needs->workspace_bytes = (((steps_ + 1) * kGates) + 2) * batch_ * units_ * sizeof(float);
  }

  /// For each direction: the input weights, then each gate's recurrent weights, all with their own biases.
  void pack(int /*index*/, const Run& run, void* packed) const {
    const int64_t rows = kGates * units_;
    for (int64_t direction = 0; direction < directions_; ++direction) {
      float* to = static_cast<float*>(packed) + (direction * direction_floats());
      const auto bias = [&](int64_t row) {
        return bias_ < 0 ? nullptr : run.data(bias_) + (direction * 2 * rows) + row;
      };
      input_weights_.pack_transposed(run, run.data(kW) + (direction * rows * input_weights_.panels().depth()), 1,
                                     bias(0), to);
      for (int64_t gate = 0; gate < kGates; ++gate) {
        const float* weight = run.data(kR) + (((direction * rows) + (gate * units_)) * units_);
        gate_weights_.pack_transposed(run, weight, 1, bias(rows + (gate * units_)), to + gate_offset(gate));
      }
    }
  }

  void run(const Run& run) const {
    for (int64_t direction = 0; direction < directions_; ++direction) run_direction(run, direction);
  }

 private:
  using Vec = typename Isa::Vec;
  using M = Math<Isa>;
  static constexpr int64_t kGates = kIsLstm ? 4 : 3;
  static constexpr int kW = 1, kR = 2, kBias = 3, kLengths = 4, kInitialHidden = 5, kInitialCell = 6, kPeepholes = 7;

  /// Each matrix has a row for each sequence.
  struct Step {
    const float* packed;
    ConstMatrix from_input;  ///< [gate][unit]
    Matrix from_state;       ///< [gate][unit]
    ConstMatrix previous;
    Matrix extra;  ///< an LSTM's cell state, or a GRU's previous state after the reset gate
    Matrix hidden;
  };

  int64_t gate_offset(int64_t gate) const { return input_weights_.floats() + (gate * gate_weights_.floats()); }
  int64_t direction_floats() const { return gate_offset(kGates); }

  void run_direction(const Run& run, int64_t direction) const {
    const int64_t state_floats = batch_ * units_;
    const Matrix from_inputs{run.workspace(), kGates * units_};
    Step step{run.pack(0) + (direction * direction_floats()), {}, from_inputs.at(steps_ * batch_), {}, {}, {}};
    step.extra = {step.from_state.row(batch_), units_};
    step.hidden = step.extra.at(batch_);
    for (const auto& [initial, state] :
         {std::pair(initial_hidden_, step.hidden.data), std::pair(initial_cell_, step.extra.data)}) {
      initial < 0 ? std::fill_n(state, state_floats, 0.0F)
                  : std::copy_n(run.data(initial) + (direction * state_floats), state_floats, state);
    }

    const MatrixRows inputs(rows_of(run.tensor(0)), input_weights_.panels().depth());
    tasks_.run(run, [&](int64_t /*repeat*/, Range rows, Range panels, int /*worker*/) {
      input_weights_.multiply(inputs, rows, step.packed, panels, {from_inputs.at(rows.begin)});
    });
    for (int64_t index = 0; index < steps_; ++index) {
      const int64_t time = direction == 1 || is_reverse_ ? steps_ - 1 - index : index;
      step.from_input = from_inputs.at(time * batch_);
      step.previous = step.hidden;
      step.hidden = {run.data(output_) + (((time * directions_) + direction) * state_floats), units_};
      kIsLstm ? step_lstm(run, step) : step_gru(run, step);
    }
    if (output_count_ > 1) {
      std::copy_n(step.hidden.data, state_floats, run.data(output_ + 1) + (direction * state_floats));
    }
    if (output_count_ > 2) {
      std::copy_n(step.extra.data, state_floats, run.data(output_ + 2) + (direction * state_floats));
    }
  }

  /// Multiplies `state` by the weights of `gates`, then calls finish(sequence, unit, lanes) on every vector of units.
  template <class Finish>
  void advance(const Run& run, const Step& step, ConstMatrix state, Range gates, Finish finish) const {
    const Panels<Isa>& panels = gate_weights_.panels();
    parallel_ranges(
        run, panels.count(), gates.size() * units_ * Isa::kTileVectors * (batch_ + 1), [&](Range some, int /*worker*/) {
          for (int64_t gate = gates.begin; gate < gates.end; ++gate) {
            gate_weights_.multiply(MatrixRows(state, units_), {0, batch_}, step.packed + gate_offset(gate), some,
                                   {.out = step.from_state.at(0, gate * units_), .prefetches = false});
          }
          const Range units{panels.columns_of(some.begin).begin, panels.columns_of(some.end - 1).end};
          for (int64_t sequence = 0; sequence < batch_; ++sequence) {
            for_vectors<Isa>(units.size(), [&](int64_t i, auto lanes) { finish(sequence, units.begin + i, lanes); });
          }
        });
  }

  template <class Lanes>
  Vec gate_sum(const Step& step, int64_t gate, int64_t sequence, int64_t unit, Lanes lanes) const {
    const int64_t column = (gate * units_) + unit;
    return lanes.load(step.from_input.row(sequence) + column) + lanes.load(step.from_state.row(sequence) + column);
  }

  /// The gates are input, output, forget, candidate.
  void step_lstm(const Run& run, const Step& step) const {
    advance(run, step, step.previous, {0, kGates}, [&](int64_t sequence, int64_t unit, auto lanes) {
      const auto sum = [&](int gate) { return gate_sum(step, gate, sequence, unit, lanes); };
      float* cell = step.extra.row(sequence) + unit;
      const Vec next = (M::sigmoid(sum(2)) * lanes.load(cell)) + (M::sigmoid(sum(0)) * M::tanh(sum(3)));
      lanes.store(cell, next);
      lanes.store(step.hidden.row(sequence) + unit, M::sigmoid(sum(1)) * M::tanh(next));
    });
  }

  /// The gates are update, reset, candidate.
  void step_gru(const Run& run, const Step& step) const {
    const auto finish = [&](int64_t sequence, int64_t unit, auto lanes) {
      const auto sum = [&](int gate) { return gate_sum(step, gate, sequence, unit, lanes); };
      const Vec reset = resets_late_ ? M::sigmoid(sum(1)) : Vec(1.0F);
      const Vec candidate = M::tanh(xsimd::fma(reset, lanes.load(step.from_state.row(sequence) + (2 * units_) + unit),
                                               lanes.load(step.from_input.row(sequence) + (2 * units_) + unit)));
      const Vec previous = lanes.load(step.previous.row(sequence) + unit);
      lanes.store(step.hidden.row(sequence) + unit, xsimd::fma(M::sigmoid(sum(0)), previous - candidate, candidate));
    };
    if (resets_late_) return advance(run, step, step.previous, {0, 3}, finish);
    advance(run, step, step.previous, {0, 2}, [&](int64_t sequence, int64_t unit, auto lanes) {
      const Vec reset = M::sigmoid(gate_sum(step, 1, sequence, unit, lanes));
      lanes.store(step.extra.row(sequence) + unit, reset * lanes.load(step.previous.row(sequence) + unit));
    });
    advance(run, step, step.extra, {2, 3}, finish);
  }

  int64_t steps_;
  int64_t batch_;
  int64_t directions_;
  int64_t units_;
  bool is_reverse_;
  bool resets_late_;
  PackedWeights<Isa> input_weights_;
  PackedWeights<Isa> gate_weights_;
  GemmTasks<Isa> tasks_;
  int bias_;
  int initial_hidden_;
  int initial_cell_;
  int output_;
  int output_count_;
};

template <class Isa>
void add_recurrent_routines(Table& table) {
  table.add<Recurrent<Isa, true>>({"lstm"}, {});
  table.add<Recurrent<Isa, false>>({"gru"}, {});
}

}  // namespace softneuro::simd
