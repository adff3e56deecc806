#include "runtime/program.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <list>

#include "layers/validate.hpp"
#include "runtime/tensor_recycler.hpp"

namespace softneuro {
namespace {

/// Enough for a service that sees a handful of sizes, and few enough that endless new ones keep memory flat.
constexpr size_t kCachedPlans = 16;

}  // namespace

/// Runs one segment.
class Program::Stage {
 public:
  explicit Stage(Segment segment) : segment(std::move(segment)) {}
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  virtual ~Stage() = default;

  /// The tensors are those of the segment's inputs and outputs. `main_shapes` carries a key of saved tuning to the
  /// segments that don't see the inputs of `main`; it is empty if nothing needs it.
  virtual void run(std::span<const Tensor* const> inputs, std::span<Tensor* const> outputs,
                   std::vector<Shape>& main_shapes, Trace* trace) = 0;

  const Segment segment;
  std::vector<int> dying_slots;  ///< those that nothing reads after it
};

class Program::PlannedStage final : public Stage {
 public:
  PlannedStage(const LinkedGraph& graph, Segment segment, Engine& engine)
      : Stage(std::move(segment)), graph_(graph), engine_(engine) {}

  void run(std::span<const Tensor* const> inputs, std::span<Tensor* const> outputs, std::vector<Shape>& main_shapes,
           Trace* trace) override {
    if (trace != nullptr && trace->observe) {
      std::vector<Tensor> tensors;
      for (const Tensor* input : inputs) tensors.push_back(*input);
      trace->observe(shaped_graph(inputs, main_shapes), std::move(tensors));
    }
    const bool explains = trace != nullptr && trace->lists_candidates;
    const std::shared_ptr<const Plan> plan =
        explains ? make_plan(inputs, main_shapes, true) : cached_plan(inputs, main_shapes);
    for (size_t i = 0; i < outputs.size(); ++i) {
      *outputs[i] = recycler_.allocate(plan->outputs[i].dtype, plan->outputs[i].shape);
    }
    engine_.executor().run(*plan, inputs, outputs, trace == nullptr ? nullptr : &trace->steps);
  }

 private:
  struct InputKey {
    TensorType type;
    Tensor elements;  ///< defined for a keyed input

    bool matches(const Tensor* input) const {
      return input->dtype() == type.dtype && input->shape() == type.shape &&
             (!elements.defined() || std::memcmp(input->data(), elements.data(), elements.byte_size()) == 0);
    }
  };
  struct Entry {
    std::vector<InputKey> keys;
    std::vector<Shape> main_shapes_before;
    std::shared_ptr<const Plan> plan;
    std::vector<Shape> main_shapes_after;
  };

  /// The graph and `main_shapes` each learn the shapes that only the other knows.
  ShapedGraph shaped_graph(std::span<const Tensor* const> inputs, std::vector<Shape>& main_shapes) const {
    ShapedGraph shaped = specialize(graph_, segment, inputs);
    for (size_t i = 0; i < main_shapes.size(); ++i) {
      if (shaped.main_input_shapes[i] != graph_.main_inputs[i].port.shape) main_shapes[i] = shaped.main_input_shapes[i];
    }
    shaped.main_input_shapes = main_shapes;
    return shaped;
  }

  std::shared_ptr<const Plan> make_plan(std::span<const Tensor* const> inputs, std::vector<Shape>& main_shapes,
                                        bool lists_candidates) const {
    return std::make_shared<const Plan>(engine_.plan(shaped_graph(inputs, main_shapes), lists_candidates));
  }

  std::shared_ptr<const Plan> cached_plan(std::span<const Tensor* const> inputs, std::vector<Shape>& main_shapes) {
    std::unique_lock lock(mutex_);
    const auto found = std::ranges::find_if(cache_, [&](const Entry& entry) {
      return entry.main_shapes_before == main_shapes && std::ranges::equal(entry.keys, inputs, &InputKey::matches);
    });
    if (found != cache_.end()) {
      cache_.splice(cache_.begin(), cache_, found);
      main_shapes = found->main_shapes_after;
      return found->plan;
    }
    lock.unlock();  // runs on known shapes go on meanwhile
    Entry entry{{}, main_shapes, make_plan(inputs, main_shapes, false), main_shapes};
    for (size_t i = 0; i < inputs.size(); ++i) {
      entry.keys.push_back(
          {{inputs[i]->dtype(), inputs[i]->shape()}, segment.is_keyed[i] ? inputs[i]->clone() : Tensor()});
    }
    lock.lock();
    if (cache_.size() == kCachedPlans) cache_.pop_back();
    return cache_.emplace_front(std::move(entry)).plan;
  }

  const LinkedGraph& graph_;
  Engine& engine_;
  TensorRecycler recycler_;
  std::mutex mutex_;
  std::list<Entry> cache_;  ///< the most recently used first
};

class Program::DynamicStage final : public Stage, private SubnetRunner {
 public:
  DynamicStage(const LinkedGraph& graph, Segment dynamic, Engine& engine)
      : Stage(std::move(dynamic)), graph_(graph), operation_(segment.operations[0]) {
    const auto inherit = [&](Operation& inner) {
      inner.net = format_text("{}/{}", operation_.net, operation_.index);
      inner.request = operation_.request;
      inner.is_explicit = true;
      inner.is_exempt = operation_.is_exempt;
    };
    for (const auto& [name, value] : operation_.layer.params) {
      if (const auto* subnet = std::get_if<Subnet>(&value)) {
        subnets_.try_emplace(name, link({.main = subnet->get()}, inherit), engine);
      }
    }
  }

  void run(std::span<const Tensor* const> inputs, std::span<Tensor* const> outputs, std::vector<Shape>& /*main_shapes*/,
           Trace* trace) override {
    std::vector<Tensor> operands;
    for (const int symbol : operation_.inputs) {
      const auto input = std::ranges::find(segment.inputs, symbol);
      const bool is_input = input != segment.inputs.end();
      operands.push_back(is_input ? *inputs[input - segment.inputs.begin()] : Tensor());
      if (!is_input && symbol != kNone) operands.back() = graph_.symbols[symbol].weight;
    }
    const auto start = std::chrono::steady_clock::now();
    const std::vector<Tensor> results = evaluate(operands);
    for (size_t i = 0; i < outputs.size(); ++i) {
      *outputs[i] = results[std::ranges::find(operation_.outputs, segment.outputs[i]) - operation_.outputs.begin()];
    }
    if (trace == nullptr) return;
    const Layer& layer = operation_.layer;
    trace->steps.push_back(
        {.net = operation_.net,
         .layers = {operation_.index},
         .name = layer.name,
         .type = layer.type,
         .routine = "cpu/naive",
         .plugin = std::string(kCorePlugin),
         .outputs = layer.outputs,
         .output_shape = results[0].shape(),
         .seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count()});
    std::erase(trace->steps.back().outputs, "");
  }

 private:
  std::vector<Tensor> evaluate(std::span<const Tensor> operands) const try {
    const size_t count = operation_.outputs.size();
    std::vector<Tensor> results = operation_.type->run_dynamic(operation_.layer.params, operands, count, *this);
    SN_CHECK(results.size() >= count, "it gives {} outputs, not {}", results.size(), count);
    return results;
  } catch (const Error& error) {
    fail("{}: {}", describe(operation_.layer), error.what());
  }

  std::vector<Tensor> run(std::string_view param, std::span<const Tensor> inputs) const override {
    const Program& subnet = subnets_.find(param)->second;
    SN_CHECK(inputs.size() == subnet.graph().inputs.size() && std::ranges::all_of(inputs, &Tensor::defined),
             "its Net '{}' takes {} inputs, but gets {}", param, subnet.graph().inputs.size(),
             std::ranges::count_if(inputs, &Tensor::defined));
    return subnet.run(inputs);
  }

  const LinkedGraph& graph_;
  const LinkedOperation& operation_;
  std::map<std::string, Program, std::less<>> subnets_;
};

Program::Program(LinkedGraph graph, Engine& engine)
    : graph_(std::move(graph)), engine_(engine), slots_(graph_.symbols.size(), kNone) {
  for (const LinkedPort& input : graph_.inputs) slot_of(input.symbol);
  std::map<int, Stage*> last_reader;
  for (Segment& segment : split_into_segments(graph_)) {
    if (segment.is_dynamic()) {
      stages_.push_back(std::make_unique<DynamicStage>(graph_, std::move(segment), engine));
    } else {
      stages_.push_back(std::make_unique<PlannedStage>(graph_, std::move(segment), engine));
    }
    for (const int symbol : stages_.back()->segment.inputs) last_reader[slot_of(symbol)] = stages_.back().get();
    for (const int symbol : stages_.back()->segment.outputs) slot_of(symbol);
  }
  for (const LinkedPort& output : graph_.outputs) last_reader.erase(slots_[output.symbol]);
  for (const auto& [slot, stage] : last_reader) stage->dying_slots.push_back(slot);
}

Program::~Program() = default;

int Program::slot_of(int symbol) {
  if (slots_[symbol] == kNone) slots_[symbol] = slot_count_++;
  return slots_[symbol];
}

std::vector<Shape> Program::main_input_shapes(std::span<const Tensor> inputs) const {
  std::vector<Shape> shapes;
  for (const LinkedPort& port : graph_.main_inputs) {
    const auto given = std::ranges::find(graph_.inputs, port.symbol, &LinkedPort::symbol);
    shapes.push_back(given == graph_.inputs.end() ? port.port.shape : inputs[given - graph_.inputs.begin()].shape());
  }
  return shapes;
}

std::vector<Tensor> Program::run(std::span<const Tensor> inputs, Trace* trace) const {
  std::vector<Tensor> slots(slot_count_);
  std::ranges::copy(inputs, slots.begin());
  const bool is_observed = trace != nullptr && trace->observe;
  std::vector<Shape> main_shapes;
  if (is_observed || engine_.has_tunings()) main_shapes = main_input_shapes(inputs);
  std::vector<Tensor*> tensors;
  for (const std::unique_ptr<Stage>& stage : stages_) {
    tensors.clear();
    for (const int symbol : stage->segment.inputs) tensors.push_back(&slots[slots_[symbol]]);
    for (const int symbol : stage->segment.outputs) tensors.push_back(&slots[slots_[symbol]]);
    const size_t input_count = stage->segment.inputs.size();
    stage->run(std::span(tensors).first(input_count), std::span(tensors).subspan(input_count), main_shapes, trace);
    for (const int slot : stage->dying_slots) slots[slot] = {};
  }
  if (is_observed) trace->main_input_shapes = std::move(main_shapes);
  std::vector<Tensor> outputs;
  outputs.reserve(graph_.outputs.size());
  for (const LinkedPort& output : graph_.outputs) {
    const int slot = slots_[output.symbol];
    outputs.push_back(slot == kNone ? graph_.symbols[output.symbol].weight : slots[slot]);
  }
  return outputs;
}

}  // namespace softneuro
