#include "graph/mapped_pages.hpp"

#include "format/mapped_file.hpp"

namespace softneuro {

void release_mapped_pages(const Tensor& tensor) {
  format::release_pages(tensor.owner(), {tensor.data(), tensor.byte_size()});
}

}  // namespace softneuro
