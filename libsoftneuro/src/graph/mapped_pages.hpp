#pragma once

#include "softneuro/tensor.hpp"

namespace softneuro {

/// If the tensor lies in a mapped file, drops its pages from this process's memory. Reading it maps them again.
void release_mapped_pages(const Tensor& tensor);

}  // namespace softneuro
