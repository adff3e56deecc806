#pragma once

#include "softneuro/net.hpp"

namespace softneuro {

/// Turns the outputs of every layer that reads only weights into weights of the same names, whatever their size, and
/// removes the layer. Weights stay even if nothing reads them any more. Subnets are left alone, and so is a layer
/// that fails, so that it fails only if it runs. The Net is complete.
void fold_constants(Net& net);

}  // namespace softneuro
