// The steps that compute a graph for one set of input shapes, and where each tensor lies meanwhile.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "routing/routine.hpp"
#include "softneuro/session.hpp"

namespace softneuro {

struct Buffer {
  enum Kind : uint8_t {
    kArena,     ///< at `offset` in its device's arena
    kInput,     ///< the caller's input `index`
    kOutput,    ///< the caller's output `index`
    kConstant,  ///< at `memory`
    kAlias,     ///< at `offset` in buffer `index`
  };

  Kind kind = kArena;
  const Device* device = nullptr;
  size_t bytes = 0;
  int index = kNone;
  size_t offset = 0;
  std::shared_ptr<void> memory = nullptr;
};

/// One form of a value. A value may have several, and several values may lie in one buffer.
struct PlacedTensor {
  int buffer = kNone;
  int64_t offset = 0;  ///< in bytes
  DType dtype = DType::kFloat32;
  Shape shape = {};
  Strides strides = {};

  size_t dense_bytes() const { return static_cast<size_t>(element_count(shape)) * size_of(dtype); }
  TensorView view() const { return {dtype, shape, strides, nullptr, true}; }
};

struct Step {
  std::unique_ptr<const Kernel> kernel;  ///< null if nothing runs, as for a view
  const Device* device = nullptr;
  std::vector<int> inputs = {};  ///< placed tensors; kNone for one that the kernel doesn't read
  std::vector<int> outputs = {};
  std::vector<std::shared_ptr<void>> pack_memory = {};
  std::vector<sn_tensor> packs = {};
  StepReport report = {};
};

/// An arena starts with the workspace, which all steps share. On the host, the workers' spaces follow it.
struct ArenaSize {
  size_t workspace = 0;
  size_t total = 0;
};

struct Plan {
  std::vector<Buffer> buffers;
  std::vector<PlacedTensor> tensors;
  std::vector<Step> steps;
  TensorTypes outputs;
  int threads = 1;
  size_t worker_stride = 0;
  std::map<const Device*, ArenaSize> arenas;
};

/// Lets steps overwrite inputs that die with them, resolves aliases, and gives each arena buffer its offset.
void lay_out_arenas(Plan& plan);

}  // namespace softneuro
