// A Net's inputs and outputs. The session binds them, so they have no shape rule and no routine.
#include "layers/layer_type.hpp"

namespace softneuro {
namespace {

std::vector<ParamSpec> port_params() {
  return {{"dtype", "", ParamSpec::kMayBeAbsent},
          {"shape", Ints{}, ParamSpec::kMayBeAbsent},
          {"axis_names", Texts{}, ParamSpec::kMayBeAbsent}};
}

const LayerRegistration kRegistration{
    {.name = "source",
     .summary = "An input of the Net; -1 in `shape` admits any size",
     .inputs = {},
     .params = port_params()},
    {.name = "sink", .summary = "An output of the Net, named as this layer is", .outputs = {}, .params = port_params()},
};

}  // namespace
}  // namespace softneuro
