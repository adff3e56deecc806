#pragma once

#include "softneuro/net.hpp"

namespace softneuro {

/// The portable rewrites, whose result import stores. Every sink keeps its value, and so does every tensor that
/// keeps its name, as those in `keep` do. Subnets are simplified too. Takes a complete Net and leaves one.
void simplify(Net& net, const Texts& keep = {});

}  // namespace softneuro
