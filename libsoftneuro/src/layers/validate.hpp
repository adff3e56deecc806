// The checks on layers and Nets that need no shapes.
#pragma once

#include <string>

#include "layers/layer_type.hpp"

namespace softneuro {

/// "layer 'name' (type)", to start a message with.
std::string describe(const Layer& layer);

/// Checks the type, the number of inputs and outputs, and the parameters' names and kinds. Fills in the defaults,
/// and drops left-out inputs and outputs from the end.
const LayerType& complete_layer(Layer& layer);

/// Completes every layer, subnets included, and checks that each tensor is defined once, before it is read.
void complete_net(Net& net);

}  // namespace softneuro
