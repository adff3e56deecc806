#include "routines/case.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <numeric>

#include "passes/fusion.hpp"
#include "runtime/segments.hpp"

namespace softneuro::sketch {
namespace {

Ints identity_order(size_t rank) {
  Ints order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Ints channels_last(size_t rank) {
  Ints order = identity_order(rank);
  if (rank > 2) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

/// A Net without data-dependent shapes, as the planner sees it.
struct Shaped {
  Shaped(const Net& net, const Tensors& inputs) : linked(link({.main = &net}, [](Operation&) {})) {
    const Segment segment = split_into_segments(linked).at(0);
    std::vector<const Tensor*> tensors;
    for (const int symbol : segment.inputs) {
      for (size_t index = 0; index < inputs.size(); ++index) {
        if (linked.inputs[index].symbol == symbol) tensors.push_back(&inputs[index]);
      }
    }
    graph = specialize(linked, segment, tensors);
  }

  void collect(const std::vector<Unit>& units, std::string_view kind, std::vector<Group>& groups) const {
    for (const Unit& unit : units) {
      if (unit.kind == kind) {
        Group& group = groups.emplace_back();
        for (const int node : unit.nodes) group.push_back(graph.nodes[node].operation->index);
      }
      collect(unit.parts, kind, groups);
    }
  }

  LinkedGraph linked;
  ShapedGraph graph;
};

}  // namespace

Tensor guarded_copy(const Tensor& tensor, bool at_end) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t usable = (tensor.byte_size() + page - 1) / page * page;
  const size_t mapped = usable + (2 * page);
  void* start = mmap(nullptr, mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  const std::shared_ptr<void> owner(start, [mapped](void* address) { munmap(address, mapped); });
  std::byte* first_page = static_cast<std::byte*>(start) + page;
  std::byte* data = first_page + (at_end ? usable - tensor.byte_size() : 0);
  mprotect(first_page, usable, PROT_READ | PROT_WRITE);
  std::memcpy(data, tensor.data(), tensor.byte_size());
  mprotect(first_page, usable, PROT_READ);
  return {tensor.dtype(), tensor.shape(), data, owner};
}

Case::Case(uint32_t seed) : Sketch(seed), is_large(seed % 5 == 0), is_huge(seed % 25 == 0) {
  if (seed % 8 == 3) real_type = DType::kFloat16;
}

int64_t Case::width() {
  if (is_huge) return between(1, 20);
  return one_in(2) ? pick<int64_t>({1, 3, 4, 8, 15, 16, 17, 32, 33, 48, 65}) : between(1, 70);
}

Shape Case::any_shape(int64_t least_rank) {
  Shape shape(between(least_rank, 4));
  for (int64_t& size : shape) size = between(1, 5);
  shape.back() = width();
  if (is_large) shape[between(0, std::ssize(shape) - 1)] *= 1 + (50000 / element_count(shape));
  return shape;
}

Shape Case::picture_shape(int64_t channels, int64_t spatial_rank) {
  Shape shape{pick<int64_t>({1, 1, 2, 3}), channels};
  for (int64_t axis = 0; axis < spatial_rank; ++axis) {
    const int64_t side = is_large ? between(12, 23) : between(1, 9);
    shape.push_back(is_huge ? side + 45 : side);
  }
  return shape;
}

Name Case::operand(const Shape& shape, double low, double high) {
  if (!shape.empty() && one_in(16)) {
    Shape flat = shape;
    flat[between(0, std::ssize(shape) - 1)] = 1;
    return add("expand", {operand(flat, low, high), ints(shape)});
  }
  Ints order = one_in(2) ? channels_last(shape.size()) : identity_order(shape.size());
  Shape stored = shape;
  int64_t axis = 0;
  int64_t margin = 0;
  int64_t step = 1;
  if (!shape.empty()) {
    const int64_t last = std::ssize(shape) - 1;
    if (one_in(6)) std::swap(order[between(0, last)], order[last]);
    axis = one_in(3) ? between(0, last) : last;
    margin = one_in(3) ? between(1, 5) : 0;
    step = one_in(10) ? pick<int64_t>({2, -1}) : 1;
    for (size_t place = 0; place < shape.size(); ++place) stored[place] = shape[order[place]];
    stored[axis] = (stored[axis] * std::abs(step)) + margin;
  }

  const Tensor values = uniform(stored, low, high).converted(DType::kFloat32);
  for (int64_t left = has_special_values ? 1 + (values.count() / 8) : 0; left > 0; --left) {
    values.values<float>()[between(0, values.count() - 1)] =
        pick<float>({NAN, INFINITY, lowest_special_value, 0.0F, -0.0F, 100, -100, 1e4, -1e4});
  }
  Name tensor = input(values.converted(real_type));
  if (step < 0) tensor = slice(tensor, axis, -1 - margin, INT64_MIN, step);
  if (step > 1 || (step == 1 && margin > 0)) tensor = slice(tensor, axis, margin, INT64_MAX, step);
  Ints inverse(order.size());
  for (int64_t place = 0; place < std::ssize(order); ++place) inverse[order[place]] = place;
  return order == identity_order(order.size()) ? tensor : permute(tensor, inverse);
}

Name Case::filter(const Shape& shape, int64_t depth) {
  const double bound = 2 / std::sqrt(static_cast<double>(depth));
  return weight(uniform(shape, -bound, bound));
}

Name Case::bias(int64_t count) { return one_in(4) ? "" : weight(Shape{count}); }

Name Case::second_operand(const Shape& shape, int64_t channel_axis, double low) {
  const int64_t form = between(0, 9);
  if (form < 4) return operand(shape, low, 1);
  if (form < 6) return weight(uniform({}, low, 1));
  // One value for each channel, or as a near miss for each index of another axis.
  const int64_t axis = form == 9 ? between(0, std::ssize(shape) - 1) : channel_axis;
  Shape spread(shape.size() - axis, 1);
  spread[0] = shape[axis];
  return one_in(3) ? operand(spread, low, 1) : weight(uniform(spread, low, 1));
}

/// None of these magnifies an error much.
Name Case::epilogue_layer(const Name& running, const Shape& shape, int64_t channel_axis) {
  const auto other = [&](double low = -1) { return second_operand(shape, channel_axis, low); };
  switch (between(0, 11)) {
    case 0:
    case 1:
      return add("relu", {running});
    case 2:
      return add("clip", {running}, {{"min", pick({-0.25, 0.0, 0.75})}, {"max", 0.5}});
    case 3:
      return add(pick({"add", "sub", "mul", "max", "min"}), {other(), running});
    case 4:
    case 5:
      return add(pick({"add", "sub", "mul", "max", "min", "prelu"}), {running, other()});
    case 6:
      return one_in(2) ? add("div", {running, other(0.5)}) : add("madd", {running, other(), other()});
    case 7:
      return one_in(2) ? add("add", {running, other()}, {{"alpha", 0.5}}) : add("madd", {other(), other(), running});
    case 8:
      return one_in(2) ? add("mul", {running, running}) : add("elu", {running});
    default:
      return add(
          pick({"leaky_relu", "hard_sigmoid", "hard_swish", "sigmoid", "silu", "gelu", "tanh", "erf", "neg", "abs"}),
          {running});
  }
}

/// Computed, so that a result may take its place, unless it is an output too. A NaN must survive any clamp after it.
Name Case::residual(const Shape& shape) {
  const Name tensor = add("neg", {operand(shape)});
  if (one_in(6) && real_type == DType::kFloat32) inputs.back().values<float>()[inputs.back().count() / 2] = NAN;
  if (one_in(4)) output(tensor);
  return tensor;
}

Name Case::epilogue(Name result, int64_t channel_axis) {
  const Shape shape = shape_of(result);
  if (shape.empty()) return result;
  if (channel_axis < 0) channel_axis += std::ssize(shape);
  if (one_in(3)) result = add("add", {result, residual(shape)});
  for (auto left = pick({0, 0, 1, 1, 2, 4}); left > 0; --left) result = epilogue_layer(result, shape, channel_axis);
  return result;
}

/// The neighbours are made first, so that a store beyond the result's window shows.
Name Case::between_neighbours(const Name& result, const Shape& shape) {
  const int64_t last = std::ssize(shape) - 1;
  const int64_t axis = pick<int64_t>({std::min<int64_t>(1, last), std::min<int64_t>(1, last), last, between(0, last)});
  const int64_t layer_count = std::ssize(net.layers);
  const int64_t input_count = std::ssize(inputs);
  const auto neighbour = [&] {
    Shape part = shape;
    part[axis] = between(1, std::min<int64_t>(shape[axis], 3));
    return add("neg", {operand(part)});
  };
  const Texts parts{neighbour(), result, neighbour()};
  std::rotate(net.layers.begin(), net.layers.begin() + layer_count, net.layers.end());
  std::rotate(inputs.begin(), inputs.begin() + input_count, inputs.end());
  return concat(parts, axis);
}

void Case::finish(const Name& result) {
  const Shape shape = shape_of(result);
  const bool may_join = !shape.empty() && type_of(result).dtype == real_type;
  const Name joined = may_join && one_in(3) ? between_neighbours(result, shape) : result;
  output(shape.size() > 2 && one_in(2) ? permute(joined, channels_last(shape.size())) : joined);
  for (Tensor& tensor : inputs) tensor = guarded_copy(tensor, !one_in(4));
  for (auto& [name, tensor] : net.weights) tensor = guarded_copy(tensor, !one_in(4));
}

TensorType Case::type_of(const Name& tensor) const {
  Net partial = net;
  partial.add_sink(tensor, {.name = "probed", .has_dtype = false, .has_shape = false});
  const Shaped shaped(partial, inputs);
  const Value& value = shaped.graph.values[shaped.graph.outputs.back()];
  return {value.dtype, value.shape};
}

std::vector<Group> Case::groups_of(std::string_view kind) const {
  const Shaped shaped(net, inputs);
  std::vector<Group> groups;
  shaped.collect(fuse(shaped.graph), kind, groups);
  return groups;
}

std::string Case::describe() const {
  const Shaped shaped(net, inputs);
  std::string text(name_of(real_type));
  for (const Node& node : shaped.graph.nodes) {
    text += "\n  " + std::to_string(node.operation->index) + " " + node.operation->layer.name;
    for (const int value : node.inputs) {
      if (value == kNone) continue;
      text += " " + std::string(shaped.graph.values[value].name) + ":" + format_shape(shaped.graph.values[value].shape);
    }
    for (const auto& [name, param] : node.params) {
      if (const auto* list = std::get_if<Ints>(&param)) text += " " + name + "=" + testing::PrintToString(*list);
      if (const auto* number = std::get_if<int64_t>(&param)) text += " " + name + "=" + std::to_string(*number);
      if (const auto* word = std::get_if<std::string>(&param)) text += " " + name + "=" + *word;
    }
  }
  return text;
}

}  // namespace softneuro::sketch
