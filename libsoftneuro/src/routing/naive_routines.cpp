// Offers each layer type's reference code as a routine.
#include <algorithm>

#include "layers/evaluate.hpp"
#include "routing/routine.hpp"
#include "softneuro/plugin.hpp"

namespace softneuro {
namespace {

class NaiveKernel final : public Kernel {
 public:
  NaiveKernel(const Problem& problem, sn_channels channels)
      : Kernel(problem.abi()),
        type_(problem.first_node()->type()),
        params_(problem.first_node()->params),
        input_count_(problem.abi().layers[0].input_count) {
    const sn_layer& layer = problem.abi().layers[0];
    tensors_.assign(layer.inputs, layer.inputs + layer.input_count);
    tensors_.insert(tensors_.end(), layer.outputs, layer.outputs + layer.output_count);
    for (sn_placement& placement : placements_) placement.dtype = to_abi(naive_dtype(type_, from_abi(placement.dtype)));

    const plugin::Problem view(problem.abi());
    const plugin::Needs needs(view, needs_);
    if (channels == SN_CHANNELS_LAST) {
      needs.channels_last(0, SN_DENSE);
      needs.channels_last(view.output(), SN_DENSE);
    } else if (type_.layout == NaiveLayout::kStrided || type_.layout == NaiveLayout::kElementwise) {
      follow_inputs(view, needs);
    }
  }

  void run(const sn_run& run) const override {
    // Reference code may allocate, so this may too.
    std::vector<TensorView> views(tensors_.size());
    for (size_t i = 0; i < views.size(); ++i) {
      if (tensors_[i] >= 0) views[i] = from_abi(run.tensors[tensors_[i]]);
    }
    const std::span<const TensorView> all(views);
    type_.run({params_, all.first(input_count_), all.size() - input_count_}, all.subspan(input_count_));
  }

 private:
  void follow_inputs(const plugin::Problem& problem, const plugin::Needs& needs) {
    for (sn_placement& placement : placements_) placement.spacing = SN_STRIDED;
    for (int output = problem.output(); output < problem.tensor_count(); ++output) {
      const auto shape = plugin::dims_of(problem.tensor(output));
      int model = 0;
      while (model < problem.input_count() && !std::ranges::equal(plugin::dims_of(problem.tensor(model)), shape)) {
        ++model;
      }
      if (model == problem.input_count()) model = 0;
      if (problem.input_count() == 0 || problem.tensor(model).rank != problem.tensor(output).rank) continue;
      needs.order_like(output, model, SN_STRIDED);
      if (type_.layout == NaiveLayout::kElementwise && output == problem.output()) needs[output].overwrites = model;
    }
  }

  const LayerType& type_;
  Params params_;
  size_t input_count_;
  std::vector<int> tensors_;  ///< for each of the layer's inputs, then outputs
};

class NaiveRoutine final : public Routine {
 public:
  using Routine::Routine;

  Prepared prepare(const Problem& problem, const Params& /*settings*/) const override {
    if (problem.abi().layer_count > 1) return {.refusal = "it takes no epilogue"};
    return {std::make_unique<NaiveKernel>(problem, descriptor.channels)};
  }
};

class PlainAdapt final : public Routine {
 public:
  using Routine::Routine;

  Prepared prepare(const Problem& problem, const Params& /*settings*/) const override {
    return {std::make_unique<Copy>(problem.abi())};
  }

 private:
  struct Copy final : Kernel {
    using Kernel::Kernel;
    void run(const sn_run& run) const override { copy_elements(from_abi(run.tensors[0]), from_abi(run.tensors[1])); }
  };
};

RoutineFacts naive_facts(std::string_view type, sn_channels channels) {
  return {std::string(type), {.channels = channels, .level = SN_NAIVE}};
}

}  // namespace

Routines naive_routines() {
  Routines routines;
  routines.push_back(std::make_unique<PlainAdapt>(naive_facts("adapt", SN_CHANNELS_ANY)));
  for (const LayerType* type : all_layer_types()) {
    if (type->run == nullptr) continue;
    const auto add = [&](sn_channels channels) {
      routines.push_back(std::make_unique<NaiveRoutine>(naive_facts(type->name, channels)));
    };
    if (type->layout == NaiveLayout::kChannels) {
      add(SN_CHANNELS_LAST);
      add(SN_CHANNELS_FIRST);
    } else {
      add(SN_CHANNELS_ANY);
    }
  }
  return routines;
}

}  // namespace softneuro
