// Header-only C++ over the plugin ABI. A routine is a class with these members, and make_routine() makes its table:
//
//   static Refusal refusal(const Problem&);                  // null to accept
//   Kernel(const Problem&, Needs&);
//   void pack(int index, const Run&, void* packed) const;    // if it asks for packs
//   void run(const Run&) const;
#pragma once

#include <cstdint>
#include <cstdio>
#include <exception>
#include <span>
#include <string_view>
#include <type_traits>

#include "softneuro/plugin.h"

namespace softneuro::plugin {

/// A string literal that says why a routine declines, or null.
using Refusal = const char*;

inline void set_message(sn_message* message, const char* text) {
  std::snprintf(message->text, sizeof(message->text), "%s", text);
}

inline std::span<const int64_t> dims_of(const sn_tensor& tensor) {
  return {tensor.dims, static_cast<size_t>(tensor.rank)};
}

inline int64_t count_of(const sn_tensor& tensor) {
  int64_t count = 1;
  for (const int64_t size : dims_of(tensor)) count *= size;
  return count;
}

/// The axes from the largest stride to the smallest. Those that have no say, of size 1 or broadcast, come first.
inline void memory_order(std::span<const int64_t> dims, const int64_t* strides, uint8_t* order) {
  const auto key = [&](size_t axis) {
    if (dims[axis] == 1 || strides[axis] == 0) return INT64_MAX;
    return strides[axis] < 0 ? -strides[axis] : strides[axis];
  };
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    size_t place = axis;
    for (; place > 0 && key(order[place - 1]) < key(axis); --place) order[place] = order[place - 1];
    order[place] = static_cast<uint8_t>(axis);
  }
}

/// For [N, C, spatial...].
inline void channels_last_order(int rank, uint8_t* order) {
  for (int place = 1; place < rank; ++place) order[place] = static_cast<uint8_t>(place + 1 < rank ? place + 1 : 1);
  order[0] = 0;
}

class LayerView {
 public:
  explicit LayerView(const sn_layer& layer) : layer_(&layer) {}

  std::string_view type() const { return layer_->type; }
  int input_count() const { return layer_->input_count; }
  int output_count() const { return layer_->output_count; }
  /// A tensor's index in the problem; -1 for an input that is left out.
  int input(int slot) const { return slot < layer_->input_count ? layer_->inputs[slot] : -1; }
  int output(int slot = 0) const { return layer_->outputs[slot]; }

  /// Empty if there is no such parameter.
  std::span<const int64_t> ints(std::string_view name) const { return find<int64_t>(name, SN_PARAM_INTS); }
  std::span<const double> reals(std::string_view name) const { return find<double>(name, SN_PARAM_REALS); }
  std::span<const char* const> texts(std::string_view name) const { return find<const char*>(name, SN_PARAM_TEXTS); }
  /// 0 or "" if there is no such parameter.
  int64_t integer(std::string_view name) const { return ints(name).empty() ? 0 : ints(name)[0]; }
  float real(std::string_view name) const { return reals(name).empty() ? 0 : static_cast<float>(reals(name)[0]); }
  std::string_view text(std::string_view name) const { return texts(name).empty() ? "" : texts(name)[0]; }

 private:
  template <class T>
  std::span<const T> find(std::string_view name, sn_param_kind kind) const {
    for (const sn_param& param : std::span(layer_->params, layer_->param_count)) {
      if (param.kind == kind && param.name == name) {
        return {static_cast<const T*>(param.values), static_cast<size_t>(param.count)};
      }
    }
    return {};
  }

  const sn_layer* layer_;
};

class Problem {
 public:
  explicit Problem(const sn_problem& problem) : problem_(&problem) {}

  int layer_count() const { return problem_->layer_count; }
  LayerView layer(int index = 0) const { return LayerView(problem_->layers[index]); }
  int input_count() const { return problem_->input_count; }
  int output_count() const { return problem_->output_count; }
  int tensor_count() const { return problem_->tensor_count; }
  const sn_tensor& tensor(int index) const { return problem_->tensors[index]; }
  /// The index of the first output.
  int output() const { return problem_->input_count; }
  bool is_constant(int index) const { return tensor(index).data != nullptr; }
  int threads() const { return problem_->threads; }
  int64_t setting(int tunable) const { return problem_->settings[tunable]; }

 private:
  const sn_problem* problem_;
};

class Needs {
 public:
  Needs(const Problem& problem, sn_needs& needs) : problem_(problem), needs_(&needs) {}

  sn_needs* operator->() const { return needs_; }
  sn_placement& operator[](int tensor) const { return needs_->placements[tensor]; }

  void channels_last(int tensor, sn_spacing spacing) const {
    (*this)[tensor].spacing = spacing;
    channels_last_order(problem_.tensor(tensor).rank, (*this)[tensor].order);
  }
  /// In the axis order that input `model`, of the same rank, has now.
  void order_like(int tensor, int model, sn_spacing spacing) const {
    (*this)[tensor].spacing = spacing;
    memory_order(dims_of(problem_.tensor(model)), problem_.tensor(model).strides, (*this)[tensor].order);
  }
  /// Returns the pack's index. Sources of -1 are skipped. `variant` must tell apart all that shapes the pack, other
  /// than its sources and its size.
  int add_pack(const char* format, int64_t variant, size_t bytes, std::initializer_list<int> sources) const {
    const int index = needs_->pack_count++;
    sn_pack& pack = needs_->packs[index];
    std::snprintf(pack.format, sizeof(pack.format), "%s/%lld", format, static_cast<long long>(variant));
    pack.bytes = bytes;
    for (const int source : sources) {
      if (source >= 0) (*this)[source].pack = index;
    }
    return index;
  }

 private:
  Problem problem_;
  sn_needs* needs_;
};

class Run {
 public:
  explicit Run(const sn_run& run) : run_(&run) {}

  const sn_tensor& tensor(int index) const { return run_->tensors[index]; }
  /// On the host. Null for index -1.
  template <class T = float>
  T* data(int index) const {
    return index < 0 ? nullptr : static_cast<T*>(tensor(index).data);
  }
  template <class T = float>
  const T* pack(int index) const {
    return static_cast<const T*>(run_->packs[index].data);
  }
  template <class T = float>
  T* workspace() const {
    return static_cast<T*>(run_->workspace.data);
  }
  template <class T = float>
  T* worker_space(int worker) const {
    return reinterpret_cast<T*>(run_->worker_space + (worker * run_->worker_stride));
  }
  int threads() const { return run_->threads; }

  /// Calls body(task, worker), which must not throw, for each task in [0, count).
  template <class Body>
  void parallel_for(int64_t count, Body body) const {
    const sn_task task = [](void* context, int64_t index, int32_t worker) {
      (*static_cast<Body*>(context))(index, worker);
    };
    run_->parallel_for(run_, count, task, &body);
  }

 private:
  const sn_run* run_;
};

/// Runs `body`, and turns an exception into a failure.
template <class Body>
sn_result guarded(sn_message* message, Body body) noexcept {
  try {
    body();
    return SN_OK;
  } catch (const std::exception& error) {
    set_message(message, error.what());
    return SN_FAILED;
  }
}

/// Completes a table whose descriptor fields are set.
template <class Kernel>
constexpr sn_routine make_routine(sn_routine routine) {
  routine.size = sizeof(sn_routine);
  routine.prepare = [](const sn_problem* raw, sn_needs* raw_needs, void** state, sn_message* message) {
    const Problem problem(*raw);
    Needs needs(problem, *raw_needs);
    Refusal refusal = nullptr;
    const sn_result result = guarded(message, [&] {
      refusal = Kernel::refusal(problem);
      if (refusal == nullptr) *state = new Kernel(problem, needs);
    });
    if (refusal == nullptr) return result;
    set_message(message, refusal);
    return SN_DECLINED;
  };
  if constexpr (requires { &Kernel::pack; }) {
    routine.pack = [](const void* state, int32_t index, const sn_run* run, void* packed, sn_message* message) {
      return guarded(message, [&] { static_cast<const Kernel*>(state)->pack(index, Run(*run), packed); });
    };
  }
  routine.run = [](const void* state, const sn_run* run, sn_message* message) {
    return guarded(message, [&] { static_cast<const Kernel*>(state)->run(Run(*run)); });
  };
  routine.destroy = [](void* state) { delete static_cast<Kernel*>(state); };
  return routine;
}

}  // namespace softneuro::plugin
