#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace softneuro {

/// An Einstein summation with one letter for every axis: no ellipsis, and an explicit output.
struct Equation {
  /// Allowed for an operand whose term has no ellipsis.
  static constexpr int kUnknownRank = -1;

  /// Parses NumPy's notation for operands of these ranks. An ellipsis's axes get letters that the text doesn't use.
  Equation(std::string_view text, std::span<const int> ranks);

  std::vector<std::string> inputs;
  std::string output;
};

}  // namespace softneuro
