#include "routing/routine.hpp"

#include "routing/layout.hpp"

namespace softneuro {

Kernel::Kernel(const sn_problem& problem) {
  for (const sn_tensor& tensor : std::span(problem.tensors, problem.input_count + problem.output_count)) {
    placements_.push_back(row_major_placement(from_abi(tensor.dtype)));
  }
  needs_.size = sizeof(sn_needs);
  needs_.placements = placements_.data();
}

}  // namespace softneuro
