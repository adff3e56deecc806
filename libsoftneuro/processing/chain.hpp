// The JSON form of a pre- or postprocess Net: a chain of layers, each reading the one before.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "softneuro/net.hpp"

namespace softneuro::processing {

struct ChainWeight {
  Tensor values;               ///< int64 if all were written as integers, or else float64
  std::optional<DType> dtype;  ///< if stated
};

struct ChainLink {
  std::string type;
  Params params = {};
  std::map<std::string, ChainWeight, std::less<>> weights = {};  ///< by the name of the layer type's input
  Params attrs = {};                                             ///< guide the import, and are not stored
};

std::vector<ChainLink> parse_chain(std::string_view json);

/// `name` is kPreprocessNet or kPostprocessNet. Precondition: `main` has an input and an output.
Net build_chain(const std::vector<ChainLink>& links, std::string_view name, const Net& main);

}  // namespace softneuro::processing
