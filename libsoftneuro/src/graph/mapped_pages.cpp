#include "graph/mapped_pages.hpp"

namespace softneuro {

void release_mapped_pages(const Tensor& /*tensor*/) {}

}  // namespace softneuro
