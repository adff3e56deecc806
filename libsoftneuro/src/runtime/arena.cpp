#include <algorithm>
#include <utility>

#include "routing/layout.hpp"
#include "runtime/memory.hpp"
#include "runtime/plan.hpp"

namespace softneuro {
namespace {

/// Gives out the lowest gap that fits, which keeps the arena small and its memory warm.
class FirstFit {
 public:
  size_t allocate(size_t bytes) {
    const auto gap = std::ranges::find_if(gaps_, [&](const auto& entry) { return entry.second >= bytes; });
    const auto [offset, size] = *gap;
    gaps_.erase(gap);
    if (size > bytes) gaps_[offset + bytes] = size - bytes;
    peak_ = std::max(peak_, offset + bytes);
    return offset;
  }

  void release(size_t offset, size_t bytes) {
    if (const auto after = gaps_.find(offset + bytes); after != gaps_.end()) {
      bytes += after->second;
      gaps_.erase(after);
    }
    const auto before = std::make_reverse_iterator(gaps_.lower_bound(offset));
    if (before != gaps_.rend() && before->first + before->second == offset) {
      before->second += bytes;
    } else {
      gaps_[offset] = bytes;
    }
  }

  size_t peak() const { return peak_; }

 private:
  std::map<size_t, size_t> gaps_{{0, SIZE_MAX}};  ///< offset to size
  size_t peak_ = 0;
};

void resolve_aliases(Plan& plan) {
  for (PlacedTensor& tensor : plan.tensors) {
    for (; plan.buffers[tensor.buffer].kind == Buffer::kAlias; tensor.buffer = plan.buffers[tensor.buffer].index) {
      tensor.offset += static_cast<int64_t>(plan.buffers[tensor.buffer].offset);
    }
  }
}

/// In steps, inclusive.
struct Lifetime {
  int first = kNone;
  int last = kNone;
};

std::vector<Lifetime> lifetimes(const Plan& plan) {
  std::vector<Lifetime> lives(plan.buffers.size());
  for (int index = 0; std::cmp_less(index, plan.steps.size()); ++index) {
    for (const std::vector<int>* tensors : {&plan.steps[index].inputs, &plan.steps[index].outputs}) {
      for (const int tensor : *tensors) {
        if (tensor == kNone) continue;
        Lifetime& life = lives[plan.tensors[tensor].buffer];
        life = {life.first == kNone ? index : life.first, index};
      }
    }
  }
  return lives;
}

void overwrite_dying_inputs(Plan& plan) {
  std::vector<Lifetime> lives = lifetimes(plan);
  const auto fills_buffer = [&](const PlacedTensor& tensor) {
    const Buffer& buffer = plan.buffers[tensor.buffer];
    return buffer.kind == Buffer::kArena && tensor.offset == 0 && tensor.dense_bytes() == buffer.bytes;
  };
  std::vector<int> heir_of(plan.buffers.size(), kNone);  // the first buffer of a chain of overwrites
  for (int index = 0; std::cmp_less(index, plan.steps.size()); ++index) {
    const Step& step = plan.steps[index];
    if (step.kernel == nullptr || step.outputs.empty()) continue;
    const int victim = step.kernel->needs().placements[step.inputs.size()].overwrites;
    if (victim < 0 || step.inputs[victim] == kNone) continue;
    const PlacedTensor& input = plan.tensors[step.inputs[victim]];
    const PlacedTensor& output = plan.tensors[step.outputs[0]];
    const auto shares_buffer = [&](int other) { return other != kNone && plan.tensors[other].buffer == input.buffer; };
    if (lives[input.buffer].last != index || lives[output.buffer].first != index || !fills_buffer(input) ||
        !fills_buffer(output) || input.dtype != output.dtype || input.shape != output.shape ||
        !same_strides(input.shape, input.strides, output.strides) ||
        std::ranges::count_if(step.inputs, shares_buffer) > 1) {
      continue;
    }
    heir_of[output.buffer] = heir_of[input.buffer] == kNone ? input.buffer : heir_of[input.buffer];
  }
  for (PlacedTensor& tensor : plan.tensors) {
    if (heir_of[tensor.buffer] != kNone) tensor.buffer = heir_of[tensor.buffer];
  }
}

void reserve_workspaces(Plan& plan) {
  plan.arenas[nullptr] = {};
  for (const Step& step : plan.steps) {
    if (step.kernel == nullptr) continue;
    size_t& workspace = plan.arenas[step.device].workspace;
    workspace = std::max(workspace, round_up(step.kernel->needs().workspace_bytes, kCacheLine));
    plan.worker_stride = std::max(plan.worker_stride, round_up(step.kernel->needs().worker_bytes, 2 * kCacheLine));
  }
  for (auto& [device, size] : plan.arenas) {
    size.total = size.workspace + (device == nullptr ? plan.worker_stride * plan.threads : 0);
  }
}

}  // namespace

void lay_out_arenas(Plan& plan) {
  resolve_aliases(plan);
  overwrite_dying_inputs(plan);
  reserve_workspaces(plan);

  const std::vector<Lifetime> lives = lifetimes(plan);
  std::vector<std::vector<Buffer*>> born(plan.steps.size());
  std::vector<std::vector<Buffer*>> dying(plan.steps.size());
  for (size_t index = 0; index < lives.size(); ++index) {
    if (plan.buffers[index].kind != Buffer::kArena || lives[index].first == kNone) continue;
    born[lives[index].first].push_back(&plan.buffers[index]);
    dying[lives[index].last].push_back(&plan.buffers[index]);
  }
  std::map<const Device*, FirstFit> allocators;
  const auto padded = [](const Buffer* buffer) { return round_up(buffer->bytes + 1, kCacheLine); };
  for (size_t step = 0; step < plan.steps.size(); ++step) {
    for (Buffer* buffer : born[step]) buffer->offset = allocators[buffer->device].allocate(padded(buffer));
    for (Buffer* buffer : dying[step]) {
      allocators[buffer->device].release(buffer->offset, padded(buffer));
      buffer->offset += plan.arenas[buffer->device].total;
    }
  }
  for (const auto& [device, allocator] : allocators) plan.arenas[device].total += allocator.peak();
}

}  // namespace softneuro
