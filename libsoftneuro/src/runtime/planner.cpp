#include "runtime/planner.hpp"

#include <algorithm>
#include <deque>
#include <utility>

#include "graph/text.hpp"
#include "layers/validate.hpp"
#include "passes/fusion.hpp"
#include "routing/adapts.hpp"
#include "routing/layout.hpp"
#include "routing/router.hpp"
#include "runtime/thread_pool.hpp"

namespace softneuro {
namespace {

class Planner {
 public:
  Planner(const ShapedGraph& graph, const PlanOptions& options, WeightStore& weights)
      : graph_(graph),
        options_(options),
        weights_(weights),
        router_(graph, options.tuning, options.threads),
        adapter_(graph, plan_, weights) {
    plan_.threads = options.threads;
  }

  Plan plan() && {
    for (int index = 0; std::cmp_less(index, graph_.inputs.size()); ++index) add_input(index);
    for (const Unit& unit : router_.gather_subgraphs(fuse(graph_))) add_unit(unit);
    for (int index = 0; std::cmp_less(index, graph_.outputs.size()); ++index) add_output(index);
    lay_out_arenas(plan_);
    return std::move(plan_);
  }

 private:
  void add_input(int index) {
    const Value& value = graph_.values[graph_.inputs[index]];
    if (value.constant.defined()) return;
    adapter_.define(graph_.inputs[index], adapter_.allocate(value.shape, row_major_placement(value.dtype), nullptr));
    plan_.buffers.back().kind = Buffer::kInput;
    plan_.buffers.back().index = index;
  }

  /// The step that makes an output writes it straight into the caller's tensor, where it fills a buffer of its own.
  void add_output(int index) {
    const Value& value = graph_.values[graph_.outputs[index]];
    plan_.outputs.push_back({value.dtype, value.shape});
    if (element_count(value.shape) == 0) return;
    const sn_placement placement = row_major_placement(value.dtype);
    int tensor = adapter_.obtain(graph_.outputs[index], placement, nullptr);
    const Buffer& buffer = plan_.buffers[plan_.tensors[tensor].buffer];
    if (buffer.kind != Buffer::kArena || buffer.bytes != plan_.tensors[tensor].dense_bytes()) {
      const int source = std::exchange(tensor, adapter_.allocate(value.shape, placement, nullptr));
      adapter_.copy(source, tensor, value.name);
    }
    plan_.buffers[plan_.tensors[tensor].buffer].kind = Buffer::kOutput;
    plan_.buffers[plan_.tensors[tensor].buffer].index = index;
  }

  void add_unit(const Unit& unit) {
    const Node& first = graph_.nodes[unit.nodes[0]];
    adapter_.serve(*first.operation);
    if (unit.parts.empty() && first.type().view != nullptr) return add_view(unit);
    const Problem problem(
        graph_, unit, [&](int value) { return plan_.tensors[adapter_.original(value)].strides; }, options_.threads);
    std::optional<Route> route = router_.route(unit, problem);
    if (!route) {
      SN_CHECK(!unit.parts.empty(), "{}: no routine can run it", describe(first.operation->layer));
      for (const Unit& part : unit.parts) add_unit(part);
    } else if (unit.kind == "concat" && route->routine->device == nullptr &&
               first.operation->request.level > SN_NAIVE) {
      add_concat(unit, route->fallback);
    } else {
      add_routine(unit, problem, std::move(*route));
    }
  }

  void add_routine(const Unit& unit, const Problem& problem, Route route) {
    const sn_needs& needs = route.kernel->needs();
    const sn_placement* placement = needs.placements;
    Step step{.kernel = nullptr, .device = route.routine->device, .report = report(unit, problem.outputs())};
    for (const int value : problem.inputs()) {
      const bool is_read = placement->pack < 0 && placement->spacing != SN_UNREAD;
      step.inputs.push_back(is_read ? adapter_.obtain(value, *placement, step.device) : kNone);
      if (is_read) step.report.bytes += static_cast<double>(plan_.tensors[step.inputs.back()].dense_bytes());
      ++placement;
    }
    for (const int value : problem.outputs()) {
      step.outputs.push_back(adapter_.allocate(graph_.values[value].shape, *placement, step.device));
      adapter_.define(value, step.outputs.back());
      adapter_.pin(step.outputs.back(), *placement++);
      step.report.bytes += static_cast<double>(plan_.buffers.back().bytes);
    }
    for (int index = 0; index < needs.pack_count; ++index) {
      step.pack_memory.push_back(pack(problem, route, index));
      step.packs.emplace_back().data = step.pack_memory.back().get();
      step.report.bytes += static_cast<double>(needs.packs[index].bytes);
    }
    step.report.routine = to_string(route.routine->descriptor);
    step.report.plugin = route.routine->plugin;
    if (!problem.first_node()->operation->is_exempt) step.report.fallback = route.fallback;
    if (options_.lists_candidates) step.report.candidates = router_.candidates(problem);
    step.kernel = std::move(route.kernel);
    plan_.steps.push_back(std::move(step));
  }

  std::shared_ptr<void> pack(const Problem& problem, const Route& route, int index) {
    const sn_needs& needs = route.kernel->needs();
    std::vector<size_t> inputs;
    std::vector<const Value*> sources;
    for (size_t input = 0; input < problem.inputs().size(); ++input) {
      if (needs.placements[input].pack != index) continue;
      inputs.push_back(input);
      sources.push_back(&graph_.values[problem.inputs()[input]]);
      SN_CHECK(sources.back()->constant.defined(), "{}: a routine wants to pack a tensor that is no constant",
               route.routine->plugin);
    }
    const std::string format = format_text("{} {}", route.routine->plugin, std::string_view(needs.packs[index].format));
    return weights_.get(format, sources, route.routine->device, needs.packs[index].bytes, [&](void* packed) {
      std::deque<ViewedTensor> converted;
      std::vector<sn_tensor> tensors(problem.inputs().size());
      for (size_t i = 0; i < inputs.size(); ++i) {
        converted.emplace_back(sources[i]->constant.converted(from_abi(needs.placements[inputs[i]].dtype)));
        tensors[inputs[i]] = to_abi(converted.back().view());
      }
      sn_run run = lend_threads(options_.threads);
      run.tensors = tensors.data();
      route.kernel->pack(index, run, packed);
    });
  }

  void add_view(const Unit& unit) {
    const Node& node = graph_.nodes[unit.nodes[0]];
    for (size_t index = 0; index < node.outputs.size(); ++index) {
      const Value& output = graph_.values[node.outputs[index]];
      if (output.constant.defined()) continue;
      int source = adapter_.original(node.inputs[0]);
      std::optional<Window> window = find_window(graph_, node, plan_.tensors[source].strides, index);
      if (!window) {
        source = adapter_.obtain(node.inputs[0], row_major_placement(plan_.tensors[source].dtype),
                                 adapter_.device_of(source));
        window = find_window(graph_, node, plan_.tensors[source].strides, index);
        SN_CHECK(window.has_value(), "{}: it has no view of a dense input", describe(node.operation->layer));
      }
      const PlacedTensor& base = plan_.tensors[source];
      const int64_t offset = base.offset + (window->offset * static_cast<int64_t>(size_of(base.dtype)));
      adapter_.define(node.outputs[index],
                      adapter_.add_tensor({base.buffer, offset, base.dtype, output.shape, std::move(window->strides)}));
    }
    add_idle_step(unit, {});
  }

  /// Each input is made in its place within the result, or failing that copied there.
  void add_concat(const Unit& unit, const std::string& fallback) {
    const Node& node = graph_.nodes[unit.nodes[0]];
    const int64_t axis = node.params.integer("axis");
    const int largest = std::ranges::max(node.inputs, {}, [&](int value) {
      return graph_.values[value].constant.defined() ? 0 : graph_.values[value].shape[axis];
    });
    const PlacedTensor model = plan_.tensors[adapter_.original(largest)];
    const Value& output = graph_.values[node.outputs[0]];
    // Narrower storage than the graph's would round the other inputs.
    const DType dtype = size_of(model.dtype) > size_of(output.dtype) ? model.dtype : output.dtype;
    sn_placement placement = placement_like(dtype, model.shape, model.strides);
    if (same_strides(model.shape, model.strides, row_major_strides(model.shape))) {
      placement = row_major_placement(dtype);
    }
    const int result = adapter_.allocate(output.shape, placement, nullptr);
    adapter_.define(node.outputs[0], result);

    PlacedTensor window = plan_.tensors[result];
    for (const int value : node.inputs) {
      window.shape = graph_.values[value].shape;
      if (window.shape[axis] == 0) continue;
      sn_placement anyhow = row_major_placement(plan_.tensors[adapter_.original(value)].dtype);
      anyhow.spacing = SN_STRIDED;
      const int source = adapter_.obtain(value, anyhow, nullptr);
      if (!adapter_.relocate(source, window)) {
        adapter_.copy(source, adapter_.add_tensor(window), graph_.values[value].name);
      }
      window.offset += window.shape[axis] * window.strides[axis] * static_cast<int64_t>(size_of(dtype));
    }
    // It computes nothing, so only a change of device counts.
    const bool left_device = node.operation->request.device != kHostDevice && !node.operation->is_exempt;
    add_idle_step(unit, left_device ? fallback : "");
  }

  void add_idle_step(const Unit& unit, std::string fallback) {
    Step& step =
        plan_.steps.emplace_back(Step{.kernel = nullptr, .report = report(unit, graph_.nodes[unit.nodes[0]].outputs)});
    step.report.routine = "view";
    step.report.flops = 0;
    step.report.fallback = std::move(fallback);
  }

  StepReport report(const Unit& unit, std::span<const int> outputs) const {
    const Operation& first = *graph_.nodes[unit.nodes[0]].operation;
    StepReport report{.net = first.net, .name = first.layer.name, .output_shape = graph_.values[outputs[0]].shape};
    std::vector<std::string_view> types;
    for (const int index : unit.nodes) {
      const Node& node = graph_.nodes[index];
      report.layers.push_back(node.operation->index);
      report.flops += node.flops;
      types.push_back(node.type().name);
    }
    const bool is_composite = unit.kind != types[0];
    report.type = is_composite ? std::string(unit.kind == kSubgraphKind ? "subgraph" : unit.kind) : join(types, "+");
    for (const int value : outputs) {
      if (!graph_.values[value].name.empty()) report.outputs.emplace_back(graph_.values[value].name);
    }
    return report;
  }

  const ShapedGraph& graph_;
  const PlanOptions& options_;
  WeightStore& weights_;
  Plan plan_;
  Router router_;
  Adapter adapter_;
};

}  // namespace

Plan make_plan(const ShapedGraph& graph, const PlanOptions& options, WeightStore& weights) {
  return Planner(graph, options, weights).plan();
}

}  // namespace softneuro
