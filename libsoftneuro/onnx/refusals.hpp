#pragma once

#include <map>
#include <string>
#include <string_view>

namespace softneuro::onnx {

/// Gathers all that keeps a model from being imported, so that the user learns of it in one go.
class Refusals {
 public:
  void add_operator(const std::string& name) { ++operators_[name]; }
  /// `kind` is an operator's name, or "input", "output", ...
  void add(std::string_view kind, std::string_view name, std::string_view reason);
  /// Throws one Error that lists them all, if there are any.
  void check() const;

 private:
  struct Culprits {
    std::string first;
    int count = 0;
  };

  std::map<std::string, int> operators_;
  std::map<std::pair<std::string, std::string>, Culprits> reasons_;  ///< by kind and reason
};

}  // namespace softneuro::onnx
