#pragma once

#include <span>
#include <string>

#include "softneuro/net.hpp"

namespace softneuro {

/// "'ids', 'mask'", or "none", for messages.
inline std::string quoted_names(std::span<const Port> ports) {
  std::string names;
  for (const Port& port : ports) names += (names.empty() ? "'" : ", '") + port.name + "'";
  return names.empty() ? "none" : names;
}

}  // namespace softneuro
