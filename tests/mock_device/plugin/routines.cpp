// The routines of the device "mock", each there to use one part of the ABI:
//
//   dense                  mock/fast/transposed   a pack, and an AUX
//   softmax                mock/fast              a workspace
//   relu                   mock/fast              an input with any strides, which it may overwrite
//   relu                   mock:float16/fast      another data type
//   global_average_pool    mock:chf/fast          a channel order
//   *                      mock/fast              subgraphs of add, mul and neg, without broadcasting
#include <algorithm>
#include <cmath>
#include <numeric>
#include <type_traits>
#include <vector>

#include "device.hpp"
#include "softneuro/plugin.hpp"

namespace softneuro::mock {
namespace {

using plugin::count_of;
using plugin::dims_of;
using plugin::Needs;
using plugin::Problem;
using plugin::Refusal;

/// Elements in the device's memory, by their row-major index. It outlives the call, as deferred work needs.
template <class T>
class Array {
 public:
  explicit Array(const sn_tensor& tensor) : offsets_(count_of(tensor)) {
    for (size_t index = 0; index < offsets_.size(); ++index) {
      auto rest = static_cast<int64_t>(index);
      for (int axis = tensor.rank; axis-- > 0; rest /= tensor.dims[axis]) {
        offsets_[index] += rest % tensor.dims[axis] * tensor.strides[axis];
      }
    }
    const auto [lowest, highest] = std::ranges::minmax(offsets_);
    memory_ = resolve(tensor, lowest * int64_t{sizeof(T)}, (highest + 1) * int64_t{sizeof(T)});
  }
  /// Within a pack or the workspace.
  Array(const sn_tensor& memory, int64_t first, int64_t count)
      : offsets_(count), memory_(resolve(memory, 0, (first + count) * int64_t{sizeof(T)})) {
    std::iota(offsets_.begin(), offsets_.end(), first);
  }

  int64_t size() const { return std::ssize(offsets_); }
  T& operator[](int64_t index) const { return reinterpret_cast<T*>(memory_.get())[offsets_[index]]; }

 private:
  std::vector<int64_t> offsets_;
  std::shared_ptr<std::byte> memory_;
};
using Floats = Array<float>;
using Work = std::function<void()>;

Refusal unless_float32(const Problem& problem) {
  for (int index = 0; index < problem.tensor_count(); ++index) {
    if (problem.tensor(index).dtype != SN_FLOAT32) return "it takes float32";
  }
  return nullptr;
}

/// The pack is the weight as [K, N], then the bias.
struct Dense {
  static Refusal refusal(const Problem& problem) {
    const bool is_fixed = problem.input_count() == 3 && problem.is_constant(1) && problem.is_constant(2);
    return is_fixed ? unless_float32(problem) : "it needs a constant weight and bias";
  }

  Dense(const Problem& problem, const Needs& needs)
      : columns(problem.tensor(1).dims[0]), depth(problem.tensor(1).dims[1]) {
    needs.add_pack("transposed", 0, (depth + 1) * columns * sizeof(float), {1, 2});
  }

  void pack(const plugin::Run& run, float* packed) const {
    for (int64_t i = 0; i < depth * columns; ++i) packed[i] = run.data(1)[(i % columns * depth) + (i / columns)];
    std::copy_n(run.data(2), columns, packed + (depth * columns));
  }

  Work work(const sn_run& run) const {
    return [*this, x = Floats(run.tensors[0]), y = Floats(run.tensors[3]),
            weight = Floats(run.packs[0], 0, (depth + 1) * columns)] {
      for (int64_t i = 0; i < y.size(); ++i) {
        y[i] = weight[(depth * columns) + (i % columns)];
        for (int64_t k = 0; k < depth; ++k) {
          y[i] += x[(i / columns * depth) + k] * weight[(k * columns) + (i % columns)];
        }
      }
    };
  }

  int64_t columns;
  int64_t depth;
};

struct Softmax {
  static Refusal refusal(const Problem& problem) {
    const bool is_last = problem.layer().integer("axis") == problem.tensor(0).rank - 1;
    return is_last ? unless_float32(problem) : "it takes the last axis";
  }

  Softmax(const Problem& problem, const Needs& needs) : length(dims_of(problem.tensor(0)).back()) {
    needs->workspace_bytes = length * sizeof(float);
  }

  Work work(const sn_run& run) const {
    return [x = Floats(run.tensors[0]), y = Floats(run.tensors[1]), powers = Floats(run.workspace, 0, length)] {
      for (int64_t row = 0; row < x.size(); row += powers.size()) {
        float peak = x[row];
        float sum = 0;
        for (int64_t i = 0; i < powers.size(); ++i) peak = std::max(peak, x[row + i]);
        for (int64_t i = 0; i < powers.size(); ++i) sum += powers[i] = std::exp(x[row + i] - peak);
        for (int64_t i = 0; i < powers.size(); ++i) y[row + i] = powers[i] / sum;
      }
    };
  }

  int64_t length;
};

/// A negative float is a negative integer too.
template <sn_dtype kDType, class Bits>
struct Relu {
  static Refusal refusal(const Problem& problem) { return unless_float32(problem); }

  Relu(const Problem& /*problem*/, const Needs& needs) {
    needs[0].dtype = needs[1].dtype = kDType;
    needs[0].spacing = SN_STRIDED;
    needs[1].overwrites = 0;
  }

  Work work(const sn_run& run) const {
    return [x = Array<Bits>(run.tensors[0]), y = Array<Bits>(run.tensors[1])] {
      for (int64_t i = 0; i < x.size(); ++i) y[i] = std::max<Bits>(x[i], 0);
    };
  }
};

/// Reads memory in order, so it is right only if the host has put the channels first.
struct GlobalAveragePool {
  static Refusal refusal(const Problem& problem) { return unless_float32(problem); }

  GlobalAveragePool(const Problem& problem, const Needs& /*needs*/) : count(count_of(problem.tensor(0))) {}

  Work work(const sn_run& run) const {
    return [x = Floats(run.tensors[0], 0, count), y = Floats(run.tensors[1])] {
      const int64_t pixels = x.size() / y.size();
      for (int64_t i = 0; i < y.size(); ++i) y[i] = 0;
      for (int64_t i = 0; i < x.size(); ++i) y[i / pixels] += x[i] / static_cast<float>(pixels);
    };
  }

  int64_t count;
};

/// The tensors that pass between its layers lie in the workspace.
struct Subgraph {
  struct Instruction {
    enum Kind : uint8_t { kAdd, kMul, kNeg } kind;
    int left;
    int right;
    int result;
  };

  static Refusal refusal(const Problem& problem) {
    for (int index = 0; index < problem.layer_count(); ++index) {
      const plugin::LayerView layer = problem.layer(index);
      const bool is_sum = layer.type() == "add" && layer.real("alpha") == 1;
      if (!is_sum && layer.type() != "mul" && layer.type() != "neg") return "it takes add, mul and neg";
      for (int slot = 0; slot < layer.input_count(); ++slot) {
        if (count_of(problem.tensor(layer.input(slot))) != count_of(problem.tensor(layer.output()))) {
          return "it doesn't broadcast";
        }
      }
    }
    return unless_float32(problem);
  }

  Subgraph(const Problem& problem, const Needs& needs) : outer_count(problem.input_count() + problem.output_count()) {
    for (int index = 0; index < problem.layer_count(); ++index) {
      const plugin::LayerView layer = problem.layer(index);
      const auto binary = layer.type() == "add" ? Instruction::kAdd : Instruction::kMul;
      program.push_back({layer.type() == "neg" ? Instruction::kNeg : binary, layer.input(0),
                         layer.input(layer.input_count() - 1), layer.output()});
    }
    for (int index = outer_count; index < problem.tensor_count(); ++index) {
      needs->workspace_bytes += inner_sizes.emplace_back(count_of(problem.tensor(index))) * sizeof(float);
    }
  }

  Work work(const sn_run& run) const {
    std::vector<Floats> arrays(run.tensors, run.tensors + outer_count);
    int64_t first = 0;
    for (const int64_t size : inner_sizes) {
      arrays.emplace_back(run.workspace, first, size);
      first += size;
    }
    return [*this, arrays] {
      for (const auto& [kind, left, right, result] : program) {
        for (int64_t i = 0; i < arrays[result].size(); ++i) {
          const float a = arrays[left][i];
          const float b = arrays[right][i];
          const float values[] = {a + b, a * b, -a};
          arrays[result][i] = values[kind];
        }
      }
    };
  }

  int outer_count;
  std::vector<Instruction> program;
  std::vector<int64_t> inner_sizes;
};

Probe& probe() { return *device_table().probe; }

/// Adds the counting and the injected failures to one of the above.
template <class Routine>
class Probed {
 public:
  static Refusal refusal(const Problem& problem) { return Routine::refusal(problem); }

  Probed(const Problem& problem, const Needs& needs) : routine_(problem, needs) {
    const auto lock = lock_device();
    maybe_fail("prepare");
    ++probe().live_kernels;
  }
  Probed(const Probed&) = delete;
  Probed& operator=(const Probed&) = delete;
  ~Probed() {
    const auto lock = lock_device();
    --probe().live_kernels;
  }

  void pack(int /*index*/, [[maybe_unused]] const plugin::Run& run, [[maybe_unused]] void* packed) const {
    const auto lock = lock_device();
    maybe_fail("pack");
    ++probe().packs;
    if constexpr (std::is_same_v<Routine, Dense>) routine_.pack(run, static_cast<float*>(packed));
  }

  void launch(const sn_run& run) const {
    const auto lock = lock_device();
    maybe_fail("run");
    enqueue(routine_.work(run));
  }
  /// Replaced by `launch`, as plugin::Run shows packs and the workspace only as host memory.
  void run(const plugin::Run& /*run*/) const {}

 private:
  Routine routine_;
};

template <class Routine>
const sn_routine* offer(const char* layer_type, sn_dtype dtype = SN_FLOAT32, sn_channels channels = SN_CHANNELS_ANY,
                        const char* aux = "") {
  sn_routine routine{};
  routine.layer_type = layer_type;
  routine.device = "mock";
  routine.dtype = dtype;
  routine.channels = channels;
  routine.level = SN_FAST;
  routine.aux = aux;
  routine = plugin::make_routine<Probed<Routine>>(routine);
  routine.run = [](const void* state, const sn_run* run, sn_message* message) {
    return plugin::guarded(message, [&] { static_cast<const Probed<Routine>*>(state)->launch(*run); });
  };
  static const sn_routine kRoutine = routine;
  return &kRoutine;
}

}  // namespace
}  // namespace softneuro::mock

const sn_plugin* softneuro_plugin(sn_message* /*reason*/) {
  using namespace softneuro::mock;  // NOLINT(google-build-using-namespace)
  static const sn_routine* const kRoutines[] = {
      offer<Dense>("dense", SN_FLOAT32, SN_CHANNELS_ANY, "transposed"),
      offer<Softmax>("softmax"),
      offer<Relu<SN_FLOAT32, int32_t>>("relu"),
      offer<Relu<SN_FLOAT16, int16_t>>("relu", SN_FLOAT16),
      offer<GlobalAveragePool>("global_average_pool", SN_FLOAT32, SN_CHANNELS_FIRST),
      offer<Subgraph>("*"),
  };
  static const sn_plugin kPlugin{sizeof(sn_plugin), SN_ABI_VERSION,      "1.0", 0, &device_table().device,
                                 kRoutines,         std::size(kRoutines)};
  return &kPlugin;
}
