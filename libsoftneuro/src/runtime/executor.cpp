#include "runtime/executor.hpp"

#include <chrono>
#include <utility>

#include "runtime/memory.hpp"
#include "runtime/thread_pool.hpp"

namespace softneuro {

class Executor::Run {
 public:
  Run(const Plan& plan, Frame& frame, std::span<const Tensor* const> inputs, std::span<Tensor* const> outputs)
      : plan_(plan), frame_(frame), inputs_(inputs), outputs_(outputs), run_(lend_threads(plan.threads)) {
    for (const auto& [device, size] : plan.arenas) {
      Arena& arena = frame.arenas[device];
      if (arena.memory != nullptr && arena.bytes >= size.total) continue;
      arena = {};  // first, so that the two never add up
      arena = {allocate_memory(device, size.total), size.total};
    }
    host_arena_ = frame.arenas[nullptr].memory.get();
    run_.worker_space = static_cast<char*>(host_arena_) + plan.arenas.at(nullptr).workspace;
    run_.worker_stride = plan.worker_stride;
  }

  void step(const Step& step) try {
    if (step.kernel == nullptr) return;
    frame_.tensors.clear();
    for (const int tensor : step.inputs) frame_.tensors.push_back(tensor == kNone ? sn_tensor{} : bind(tensor));
    for (const int tensor : step.outputs) frame_.tensors.push_back(bind(tensor));
    run_.tensors = frame_.tensors.data();
    run_.packs = step.packs.data();
    run_.workspace.data = arena_of(step.device);
    step.kernel->run(run_);
  } catch (const Error& error) {
    fail("layer '{}' ({}): {}", step.report.name, step.report.type, error.what());
  }

  StepReport timed_step(const Step& timed) {
    const auto start = std::chrono::steady_clock::now();
    step(timed);
    if (timed.device != nullptr) timed.device->synchronize();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    StepReport report = timed.report;
    if (timed.kernel != nullptr) report.seconds = elapsed.count();
    return report;
  }

 private:
  void* arena_of(const Device* device) const {
    return device == nullptr ? host_arena_ : frame_.arenas[device].memory.get();
  }

  void* base_of(const Buffer& buffer) const {
    switch (buffer.kind) {
      case Buffer::kInput:
        return inputs_[buffer.index]->data();
      case Buffer::kOutput:
        return outputs_[buffer.index]->data();
      case Buffer::kConstant:
        return buffer.memory.get();
      default:
        return arena_of(buffer.device);
    }
  }

  sn_tensor bind(int index) const {
    const PlacedTensor& tensor = plan_.tensors[index];
    const Buffer& buffer = plan_.buffers[tensor.buffer];
    sn_tensor bound{to_abi(tensor.dtype), static_cast<int32_t>(tensor.shape.size()),
                    tensor.shape.data(),  tensor.strides.data(),
                    base_of(buffer),      buffer.offset + tensor.offset};
    if (buffer.device == nullptr) bound.data = static_cast<std::byte*>(bound.data) + std::exchange(bound.offset, 0);
    return bound;
  }

  const Plan& plan_;
  Frame& frame_;
  std::span<const Tensor* const> inputs_;
  std::span<Tensor* const> outputs_;
  sn_run run_;
  void* host_arena_;
};

void Executor::run(const Plan& plan, std::span<const Tensor* const> inputs, std::span<Tensor* const> outputs,
                   std::vector<StepReport>* trace) {
  std::unique_ptr<Frame> frame;
  if (const std::scoped_lock lock(mutex_); !idle_frames_.empty()) {
    frame = std::move(idle_frames_.back());
    idle_frames_.pop_back();
  }
  if (frame == nullptr) frame = std::make_unique<Frame>();

  Run run(plan, *frame, inputs, outputs);
  for (const Step& step : plan.steps) trace == nullptr ? run.step(step) : trace->push_back(run.timed_step(step));

  const std::scoped_lock lock(mutex_);
  idle_frames_.push_back(std::move(frame));
}

}  // namespace softneuro
