#include "layers/einsum.hpp"

#include <algorithm>

#include "layers/layer_type.hpp"

namespace softneuro {
namespace {

constexpr std::string_view kLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
constexpr std::string_view kEllipsis = "...";
constexpr size_t kNowhere = std::string::npos;

Texts split_terms(std::string_view text) {
  Texts terms(1);
  for (const char symbol : text) {
    if (symbol == ',') {
      terms.emplace_back();
    } else {
      terms.back() += symbol;
    }
  }
  return terms;
}

/// Puts the last `count` of `letters` in the place of the ellipsis, if there is one.
void spell_out(std::string& term, std::string_view letters, size_t count) {
  const size_t place = term.find(kEllipsis);
  if (place != kNowhere) term.replace(place, kEllipsis.size(), letters.substr(letters.size() - count));
  SN_CHECK(term.find_first_not_of(kLetters) == kNowhere, "a term may hold only letters and one ellipsis");
}

/// How many axes the term's ellipsis stands for.
size_t ellipsis_rank(const std::string& term, size_t rank) {
  const bool has_ellipsis = term.find(kEllipsis) != kNowhere;
  const size_t named = term.size() - (has_ellipsis ? kEllipsis.size() : 0);
  SN_CHECK(has_ellipsis ? named <= rank : named == rank, "'{}' doesn't fit an operand of rank {}", term, rank);
  return rank - named;
}

}  // namespace

Equation::Equation(std::string_view text, std::span<const int> ranks) try {
  std::string compact(text);
  std::erase(compact, ' ');
  const size_t arrow = compact.find("->");
  inputs = split_terms(compact.substr(0, arrow));
  SN_CHECK(inputs.size() == ranks.size(), "it has {} terms for {} operands", inputs.size(), ranks.size());

  std::string spare(kLetters);
  std::erase_if(spare, [&](char letter) { return compact.find(letter) != kNowhere; });
  size_t broadcast_rank = 0;
  std::string used;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const size_t rank = ranks[i] == kUnknownRank ? 0 : ellipsis_rank(inputs[i], ranks[i]);
    SN_CHECK(rank <= spare.size(), "it has more than {} axes", kLetters.size());
    broadcast_rank = std::max(broadcast_rank, rank);
    spell_out(inputs[i], spare, rank);
    used += inputs[i];
  }

  output = arrow == kNowhere ? std::string(kEllipsis) : compact.substr(arrow + 2);
  for (const char letter : arrow == kNowhere ? kLetters : "") {
    if (std::ranges::count(compact, letter) == 1) output += letter;
  }
  spell_out(output, spare, broadcast_rank);
  for (const char letter : output) {
    SN_CHECK(used.find(letter) != kNowhere, "no operand has the output's '{}'", letter);
    SN_CHECK(std::ranges::count(output, letter) == 1, "the output has '{}' twice", letter);
  }
} catch (const Error& error) {
  fail("equation '{}': {}", text, error.what());
}

namespace {

/// A loop for each letter, the output's first.
struct LoopNest {
  struct Loop {
    int64_t size = 1;
    Strides strides;  ///< one for each operand
  };

  explicit LoopNest(const Operands& operands) {
    std::vector<int> ranks;
    for (const TensorView& input : operands.inputs) ranks.push_back(input.rank());
    const Equation equation(operands.params.text("equation"), ranks);
    std::string letters = equation.output;
    output_rank = letters.size();
    for (size_t i = 0; i < ranks.size(); ++i) {
      const std::string& term = equation.inputs[i];
      const Dims shape = operands[i].shape;
      const Strides strides = row_major_strides(shape);
      for (size_t axis = 0; axis < term.size(); ++axis) {
        if (letters.find(term[axis]) == kNowhere) letters += term[axis];
        loops.resize(letters.size(), {1, Strides(ranks.size())});
        SN_CHECK(shape[axis] == shape[term.find(term[axis])], "shape {} has no diagonal '{}'", format_shape(shape),
                 term);
        if (shape[axis] == 1) continue;
        Loop& loop = loops[letters.find(term[axis])];
        SN_CHECK(loop.size == 1 || loop.size == shape[axis], "axis {} of operand {} has size {}, but must have {}",
                 axis, i, shape[axis], loop.size);
        loop.size = shape[axis];
        loop.strides[i] += strides[axis];
      }
    }
  }

  /// Runs loops [first, last), keeping each operand's offset up to date for visit().
  template <class Visit>
  void run(size_t first, size_t last, Ints& offsets, const Visit& visit) const {
    if (first == last) return visit();
    const Loop& loop = loops[first];
    for (int64_t step = 0; step < loop.size; ++step) {
      run(first + 1, last, offsets, visit);
      for (size_t i = 0; i < offsets.size(); ++i) offsets[i] += loop.strides[i];
    }
    for (size_t i = 0; i < offsets.size(); ++i) offsets[i] -= loop.size * loop.strides[i];
  }

  std::vector<Loop> loops;
  size_t output_rank = 0;
};

TensorTypes infer(const Operands& operands) {
  const DType dtype = operands[0].dtype;
  SN_CHECK(dtype != DType::kBool, "bool is not supported");
  for (const TensorView& input : operands.inputs) {
    SN_CHECK(input.dtype == dtype, "it can't multiply {} by {}", name_of(dtype), name_of(input.dtype));
  }
  const LoopNest nest(operands);
  Shape shape;
  for (size_t axis = 0; axis < nest.output_rank; ++axis) shape.push_back(nest.loops[axis].size);
  return {{dtype, shape}};
}

template <class T>
void run_as(const Operands& operands, const TensorView& output) {
  std::vector<Tensor> inputs;
  for (const TensorView& input : operands.inputs) inputs.push_back(input.to_tensor(dtype_of<T>()));
  const ViewedTensor result(Tensor(dtype_of<T>(), output.to_shape()));
  const bool has_terms = std::ranges::count(inputs, 0, &Tensor::count) == 0;
  T* next = result.view().as<T>();
  const LoopNest nest(operands);
  Ints offsets(inputs.size());
  nest.run(0, nest.output_rank, offsets, [&] {
    T sum = 0;
    const auto add_term = [&] {
      T product = 1;
      for (size_t i = 0; i < inputs.size(); ++i) product *= reinterpret_cast<const T*>(inputs[i].data())[offsets[i]];
      sum += product;
    };
    if (has_terms) nest.run(nest.output_rank, nest.loops.size(), offsets, add_term);
    *next++ = sum;
  });
  copy_elements(result.view(), output);
}

/// Unsigned 64-bit arithmetic wraps to the right low bits for every integer type.
void run(const Operands& operands, Outputs outputs) {
  (is_floating(outputs[0].dtype) ? run_as<double> : run_as<uint64_t>)(operands, outputs[0]);
}

const LayerRegistration kRegistration{{
    .name = "einsum",
    .summary = "An Einstein summation in NumPy's notation; axes of size 1 broadcast",
    .inputs = {{"x", kVariadic}},
    .params = {{"equation", "", ParamSpec::kRequired}},
    .infer = infer,
    .run = run,
}};

}  // namespace
}  // namespace softneuro
