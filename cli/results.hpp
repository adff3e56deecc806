// What `run` shows of a model's outputs.
#pragma once

#include <optional>
#include <span>

#include "output.hpp"
#include "softneuro/session.hpp"

namespace softneuro::cli {

class Results {
 public:
  Results(const Session& session, std::span<const Tensor> outputs);

  Record to_record() const;
  void print() const;

 private:
  List summaries_;                   ///< one for each output
  List unexplained_;                 ///< of those, the ones that `predictions_` doesn't show
  std::optional<List> predictions_;  ///< if the outputs are those of `classify` or `yolo`
};

}  // namespace softneuro::cli
