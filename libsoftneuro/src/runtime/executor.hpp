#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "runtime/plan.hpp"

namespace softneuro {

/// Runs plans. Each run in progress has its own arenas, which later runs reuse whatever their plan.
class Executor {
 public:
  /// The tensors have the plan's types and shapes. With `trace`, each step's report is appended, with its time.
  void run(const Plan& plan, std::span<const Tensor* const> inputs, std::span<Tensor* const> outputs,
           std::vector<StepReport>* trace);

 private:
  struct Arena {
    std::shared_ptr<void> memory;
    size_t bytes = 0;
  };
  struct Frame {
    std::map<const Device*, Arena> arenas;
    std::vector<sn_tensor> tensors;  ///< of the step that is running
  };
  class Run;

  std::mutex mutex_;
  std::vector<std::unique_ptr<Frame>> idle_frames_;
};

}  // namespace softneuro
