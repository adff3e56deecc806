// Einsum as a chain of products of two operands, each a matmul or a mul. The einsum layer takes what is left:
// diagonals, sums within one operand, integers, and an ellipsis whose rank isn't known.
#include "layers/einsum.hpp"

#include <algorithm>

#include "operator.hpp"

namespace softneuro::onnx {
namespace {

/// A tensor, with a letter for each axis.
struct Term {
  std::string tensor;
  std::string letters;
};

bool contains(std::string_view letters, char letter) { return letters.find(letter) != std::string::npos; }

/// Each of `letters` that is among `others`, or with `wanted` false each that isn't, once.
std::string filter(std::string_view letters, std::string_view others, bool wanted) {
  std::string result;
  for (const char letter : letters) {
    if (contains(others, letter) == wanted && !contains(result, letter)) result += letter;
  }
  return result;
}
std::string among(std::string_view letters, std::string_view others) { return filter(letters, others, true); }
std::string without(std::string_view letters, std::string_view others) { return filter(letters, others, false); }

/// Takes diagonals, and sums over the letters that aren't needed.
Term reduce(Node& node, const Term& term, std::string_view needed) {
  const std::string kept = among(term.letters, needed);
  if (kept == term.letters) return term;
  return {node.add("einsum", {term.tensor}, {{"equation", term.letters + "->" + kept}}), kept};
}

/// A view with an axis for each of `order`, of size 1 where the term lacks that letter.
std::string arrange(Node& node, const Term& term, std::string_view order) {
  Ints axes;
  Ints added;
  for (int64_t axis = 0; axis < std::ssize(order); ++axis) {
    if (contains(term.letters, order[axis])) {
      axes.push_back(static_cast<int64_t>(term.letters.find(order[axis])));
    } else {
      added.push_back(axis);
    }
  }
  const std::string permuted = node.add("permute", {term.tensor}, {{"axes", axes}});
  return added.empty() ? permuted : node.add("unsqueeze", {permuted, node.add_ints(added)});
}

/// Broadcasts the last `count` axes against the other operand's, and makes one axis of them.
std::string merge_last_axes(Node& node, const std::string& x, const std::string& other, int64_t count) {
  const std::string full = node.add("expand", {x, node.add("shape", {other}, {{"start", -count}})});
  const std::string merged =
      node.add("reduce_prod", {node.add("shape", {full}, {{"start", -count}})}, {{"keep_dims", 1}});
  const std::string shape = node.add("concat", {node.add("shape", {full}, {{"end", -count}}), merged}, {{"axis", 0}});
  return node.add("reshape", {full, shape}, {{"allow_zero", 1}});
}

/// An operand's last letter of its own gives its matrix's rows; '_' stands for an axis of size 1.
char row_letter(const Term& term, const Term& other) { return ("_" + without(term.letters, other.letters)).back(); }

/// Sums over the shared letters that aren't needed. Letters that are neither summed nor rows are matmul's batch axes.
Term multiply(Node& node, const Term& a, const Term& b, std::string_view needed) {
  const std::string kept = among(a.letters + b.letters, needed);
  const std::string summed = without(a.letters, needed);
  if (summed.empty()) return {node.add("mul", {arrange(node, a, kept), arrange(node, b, kept)}), kept};

  const std::string rows{row_letter(a, b), row_letter(b, a)};
  const std::string batch = without(kept, rows);
  Texts sides{arrange(node, a, batch + rows[0] + summed), arrange(node, b, batch + rows[1] + summed)};
  const auto left = node.shape(sides[0]);
  const auto right = node.shape(sides[1]);
  if (summed.size() > 1 || (left && right && left->back() != right->back())) {
    sides = {merge_last_axes(node, sides[0], sides[1], std::ssize(summed)),
             merge_last_axes(node, sides[1], sides[0], std::ssize(summed))};
  }
  const std::string transposed = arrange(node, {sides[1], batch + "12"}, batch + "21");
  Term product{node.add("matmul", {sides[0], transposed}), batch + rows};

  Ints dropped;
  if (rows[0] == '_') dropped.push_back(-2);
  if (rows[1] == '_') dropped.push_back(-1);
  if (!dropped.empty()) product.tensor = node.add("squeeze", {product.tensor, node.add_ints(dropped)});
  std::erase(product.letters, '_');
  return product;
}

void import_einsum(Node& node) {
  const std::string text = node.text("equation");
  std::vector<int> ranks;
  for (const std::string& input : node.inputs()) ranks.push_back(node.rank(input).value_or(Equation::kUnknownRank));
  const bool ranks_suffice = !contains(text, '.') || std::ranges::count(ranks, Equation::kUnknownRank) == 0;
  if (!ranks_suffice || !is_floating(node.dtype(node.input(0)).value_or(DType::kFloat32))) {
    return node.finish("einsum", node.inputs(), {{"equation", text}});
  }

  const Equation equation(text, ranks);
  Term result{node.input(0), equation.inputs[0]};
  for (size_t i = 1; i < ranks.size(); ++i) {
    std::string needed = equation.output;
    for (size_t later = i + 1; later < ranks.size(); ++later) needed += equation.inputs[later];
    result = reduce(node, result, needed + equation.inputs[i]);
    result = multiply(node, result, reduce(node, {node.input(i), equation.inputs[i]}, needed + result.letters), needed);
  }
  node.set_output(0, arrange(node, reduce(node, result, equation.output), equation.output));
}

const OperatorRegistration kRegistration{
    {"Einsum", import_einsum},
    {"Det", one_to_one("determinant")},
};

}  // namespace
}  // namespace softneuro::onnx
