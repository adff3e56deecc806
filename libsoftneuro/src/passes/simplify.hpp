// Rewrites that need no shapes. Each takes a complete Net and leaves one.
#pragma once

#include "softneuro/net.hpp"

namespace softneuro {

/// The portable rewrites, whose result import stores. Every sink keeps its value, and so does every tensor that
/// keeps its name. Subnets are simplified too.
void simplify(Net& net);

}  // namespace softneuro
