#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>

#include "passes/shaped_graph.hpp"
#include "runtime/memory.hpp"

namespace softneuro {

/// Constants in the forms that routines want. A form of weights is made once, however many plans use it; a form of
/// constants that depend on shapes belongs to its plan.
class WeightStore {
 public:
  /// `fill` writes the form into host memory. The result lies on `device`, or on the host if that is null.
  std::shared_ptr<void> get(std::string format, std::span<const Value* const> sources, const Device* device,
                            size_t bytes, const std::function<void(void*)>& fill);

  /// How many forms of weights have been made.
  size_t size() const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<void>> forms_;
  Slabs slabs_;
};

}  // namespace softneuro
