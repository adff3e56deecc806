// Puts a course's timed contenders to the path search.
#pragma once

#include <vector>

#include "tuning/sites.hpp"
#include "tuning/tensor_states.hpp"

namespace softneuro {

struct Assignment {
  std::vector<std::vector<Pick>> picks;  ///< for each of the course's sites
  bool is_exact = true;
};

/// The contenders with which the course runs fastest, adapts included. All but the defaults bear their noise as a
/// handicap.
Assignment assign_contenders(const Course& course, TensorStates& states, int threads);

}  // namespace softneuro
