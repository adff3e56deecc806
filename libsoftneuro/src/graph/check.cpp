// fmt's definitions are compiled here, once, so that the core links no fmt library.
#define FMT_HEADER_ONLY
#include "graph/check.hpp"

#include <fmt/format.h>

namespace softneuro {

std::string vformat_text(fmt::string_view format, fmt::format_args arguments) {
  return fmt::vformat(format, arguments);
}

}  // namespace softneuro
