// Layers that run Nets. What a body reads of the enclosing Net comes last among the layer's inputs and the body's.
#include <limits>

#include "layers/facts.hpp"
#include "layers/layer_type.hpp"

namespace softneuro {
namespace {

using Tensors = std::vector<Tensor>;

template <class T>
T single_value(const Tensor& tensor, std::string_view role) {
  SN_CHECK(tensor.dtype() == dtype_of<T>() && tensor.count() == 1, "the {} must be one {}, not {} of shape {}", role,
           name_of(dtype_of<T>()), name_of(tensor.dtype()), format_shape(tensor.shape()));
  return tensor.values<T>()[0];
}

size_t count_param(const Params& params, std::string_view name, size_t most) {
  const int64_t count = params.integer(name);
  SN_CHECK(count >= 0 && static_cast<size_t>(count) <= most, "{} is {}, but at most {} fit its tensors", name, count,
           most);
  return count;
}

Tensors run_body(const SubnetRunner& runner, std::string_view param, std::span<const Tensor> inputs, size_t count) {
  for (const Tensor& input : inputs) SN_CHECK(input.defined(), "an input of its {} is left out", param);
  Tensors results = runner.run(param, inputs);
  SN_CHECK(results.size() == count, "its {} gives {} outputs, not {}", param, results.size(), count);
  return results;
}

/// An axis along which a tensor is taken apart or put together.
struct Direction {
  int64_t axis = 0;
  bool reverse = false;
};

/// The part of `whole` that belongs to iteration `step`, with the axis kept at size 1. `shape` holds its sizes.
TensorView slice_at(const TensorView& whole, Direction direction, int64_t step, Shape& shape) {
  const int64_t index = direction.reverse ? whole.shape[direction.axis] - 1 - step : step;
  shape = whole.to_shape();
  shape[direction.axis] = 1;
  return whole.restrided(shape, whole.strides, index * whole.strides[direction.axis]);
}

TensorType slice_type(const Tensor& whole, Direction direction) {
  Shape shape = whole.shape();
  shape.erase(shape.begin() + direction.axis);
  return {whole.dtype(), shape};
}

Tensor take_slice(const Tensor& whole, Direction direction, int64_t step) {
  Shape shape;
  const Tensor slice = slice_at(ViewedTensor(whole).view(), direction, step, shape).to_tensor(whole.dtype());
  return slice.reshaped(slice_type(whole, direction).shape);
}

Tensor stack(const Tensors& slices, const TensorType& type, Direction direction) {
  direction.axis = normalize_axis(direction.axis, static_cast<int>(type.shape.size()) + 1);
  Shape shape = type.shape;
  shape.insert(shape.begin() + direction.axis, std::ssize(slices));
  const ViewedTensor whole(Tensor(type.dtype, shape));
  for (int64_t step = 0; step < std::ssize(slices); ++step) {
    const Tensor& slice = slices[step];
    SN_CHECK(slice.dtype() == type.dtype && slice.shape() == type.shape,
             "iteration {} gives {} of shape {}, but the first gave {} of shape {}", step, name_of(slice.dtype()),
             format_shape(slice.shape()), name_of(type.dtype), format_shape(type.shape));
    const TensorView place = slice_at(whole.view(), direction, step, shape);
    copy_elements(ViewedTensor(slice.reshaped(shape)).view(), place);
  }
  return whole.tensor();
}

/// What a body that never runs would give: by the shape rules, or failing that as its sinks declare.
TensorTypes result_types(const Net& body, const TensorTypes& inputs) {
  TensorFacts facts;
  size_t next = 0;
  for (const Layer& layer : body.layers) {
    if (layer.type != "source" || next == inputs.size()) continue;
    facts.add_port({layer.outputs[0], inputs[next].dtype, inputs[next].shape});
    ++next;
  }
  facts.add_net(body);
  std::vector<Port> ports = body.outputs();
  TensorTypes types;
  for (const Layer& layer : body.layers) {
    if (layer.type != "sink") continue;
    Port& port = ports[types.size()];
    for (int64_t& size : port.shape) size = std::max<int64_t>(size, 0);
    types.push_back(
        {facts.dtype(layer.inputs[0]).value_or(port.dtype), facts.shape(layer.inputs[0]).value_or(port.shape)});
  }
  return types;
}

/// The iterations of a loop or scan. The body's inputs and results both hold the states, from `first_state_*` on;
/// the results after those are stacked.
class Iterations {
 public:
  Iterations(Tensors arguments, size_t first_state_in, size_t first_state_out, size_t state_count, size_t output_count)
      : arguments_(std::move(arguments)),
        first_state_in_(first_state_in),
        first_state_out_(first_state_out),
        state_count_(state_count),
        slices_(output_count - state_count) {}

  Tensor& argument(size_t index) { return arguments_[index]; }

  Tensors step(const SubnetRunner& runner) {
    Tensors results = run_body(runner, "body", arguments_, first_stacked() + slices_.size());
    for (size_t i = 0; i < state_count_; ++i) arguments_[first_state_in_ + i] = results[first_state_out_ + i];
    for (size_t i = 0; i < slices_.size(); ++i) slices_[i].push_back(results[first_stacked() + i]);
    return results;
  }

  /// The last states, then the stacks.
  Tensors finish(const Net& body, const std::vector<Direction>& directions) const {
    Tensors outputs;
    for (size_t i = 0; i < state_count_; ++i) outputs.push_back(arguments_[first_state_in_ + i]);
    for (const Tensor& state : outputs) SN_CHECK(state.defined(), "a state is left out");
    const TensorTypes types = slice_types(body);
    for (size_t i = 0; i < slices_.size(); ++i) outputs.push_back(stack(slices_[i], types[i], directions[i]));
    return outputs;
  }

 private:
  size_t first_stacked() const { return first_state_out_ + state_count_; }

  TensorTypes slice_types(const Net& body) const {
    TensorTypes types;
    if (slices_.empty() || !slices_[0].empty()) {
      for (const Tensors& slices : slices_) types.push_back({slices[0].dtype(), slices[0].shape()});
      return types;
    }
    for (const Tensor& argument : arguments_) types.push_back({argument.dtype(), argument.shape()});
    types = result_types(body, types);
    const size_t count = first_stacked() + slices_.size();
    SN_CHECK(types.size() == count, "its body gives {} outputs, not {}", types.size(), count);
    return {types.end() - std::ssize(slices_), types.end()};
  }

  Tensors arguments_;
  size_t first_state_in_;
  size_t first_state_out_;
  size_t state_count_;
  std::vector<Tensors> slices_;
};

Tensors run_if(const Params& /*params*/, std::span<const Tensor> inputs, size_t output_count,
               const SubnetRunner& runner) {
  const bool condition = single_value<bool>(inputs[0], "condition");
  return run_body(runner, condition ? "then_branch" : "else_branch", inputs.subspan(1), output_count);
}

Tensors run_loop(const Params& params, std::span<const Tensor> inputs, size_t output_count,
                 const SubnetRunner& runner) {
  Tensors arguments(inputs.begin(), inputs.end());
  arguments.resize(std::max<size_t>(arguments.size(), 2));
  const size_t state_count = count_param(params, "state_count", std::min(arguments.size() - 2, output_count));
  const bool counted = arguments[0].defined();
  const int64_t limit =
      counted ? single_value<int64_t>(arguments[0], "trip count") : std::numeric_limits<int64_t>::max();
  // With a trip count alone it is a plain `for`, whatever the body's condition says.
  const bool conditional = arguments[1].defined() || !counted;
  arguments[0] = Tensor::scalar<int64_t>(0);
  if (!arguments[1].defined()) arguments[1] = Tensor::scalar(true);

  Iterations iterations(std::move(arguments), 2, 1, state_count, output_count);
  for (int64_t step = 0; step < limit; ++step) {
    if (conditional && !single_value<bool>(iterations.argument(1), "condition")) break;
    iterations.argument(0) = Tensor::scalar(step);
    iterations.argument(1) = iterations.step(runner)[0];
  }
  return iterations.finish(*params.subnet("body"), std::vector<Direction>(output_count - state_count));
}

/// `side` is "input" or "output".
std::vector<Direction> scan_directions(const Params& params, const std::string& side, size_t count) {
  const Ints& axes = params.ints(side + "_axes");
  const Ints& reverse = params.ints(side + "_directions");
  SN_CHECK((axes.empty() || axes.size() == count) && (reverse.empty() || reverse.size() == count),
           "it scans {} {}s, but has {} axes and {} directions for them", count, side, axes.size(), reverse.size());
  std::vector<Direction> directions(count);
  for (size_t i = 0; i < count; ++i) directions[i] = {axes.empty() ? 0 : axes[i], !reverse.empty() && reverse[i] != 0};
  return directions;
}

Tensors run_scan(const Params& params, std::span<const Tensor> inputs, size_t output_count,
                 const SubnetRunner& runner) {
  const size_t state_count = count_param(params, "state_count", std::min(inputs.size(), output_count));
  const auto scanned = inputs.subspan(state_count, count_param(params, "scan_count", inputs.size() - state_count));
  SN_CHECK(!scanned.empty(), "it has no input to scan");
  std::vector<Direction> directions = scan_directions(params, "input", scanned.size());
  Iterations iterations({inputs.begin(), inputs.end()}, 0, 0, state_count, output_count);
  int64_t length = 0;
  for (size_t i = 0; i < scanned.size(); ++i) {
    const Shape& shape = scanned[i].shape();
    directions[i].axis = normalize_axis(directions[i].axis, static_cast<int>(shape.size()));
    const int64_t size = shape[directions[i].axis];
    SN_CHECK(i == 0 || size == length, "it can't scan {} steps of one input and {} of another", length, size);
    length = size;
    if (length == 0) {
      iterations.argument(state_count + i) = Tensor(scanned[i].dtype(), slice_type(scanned[i], directions[i]).shape);
    }
  }
  for (int64_t step = 0; step < length; ++step) {
    for (size_t i = 0; i < scanned.size(); ++i) {
      iterations.argument(state_count + i) = take_slice(scanned[i], directions[i], step);
    }
    iterations.step(runner);
  }
  return iterations.finish(*params.subnet("body"), scan_directions(params, "output", output_count - state_count));
}

const LayerRegistration kRegistration{
    {.name = "if",
     .summary = "Runs one of two Nets on the inputs after the condition",
     .inputs = {{"condition"}, {"x", kOptional | kVariadic}},
     .outputs = {{"y", kOptional | kVariadic}},
     .params = {{"then_branch", Subnet(), ParamSpec::kRequired}, {"else_branch", Subnet(), ParamSpec::kRequired}},
     .run_dynamic = run_if},
    {.name = "loop",
     .summary =
         "Repeats a Net from (iteration, condition, states, other inputs) to (condition, states, results to stack)",
     .inputs = {{"trip_count", kOptional}, {"condition", kOptional}, {"x", kOptional | kVariadic}},
     .outputs = {{"y", kOptional | kVariadic}},
     .params = {{"body", Subnet(), ParamSpec::kRequired}, {"state_count", 0}},
     .run_dynamic = run_loop},
    {.name = "scan",
     .summary = "Steps a Net from (states, slices of the scanned inputs, other inputs) to (states, results to stack)",
     .inputs = {{"x", kVariadic}},
     .outputs = {{"y", kOptional | kVariadic}},
     .params = {{"body", Subnet(), ParamSpec::kRequired},
                {"state_count", 0},
                {"scan_count", 1},
                {"input_axes", Ints{}},
                {"input_directions", Ints{}},
                {"output_axes", Ints{}},
                {"output_directions", Ints{}}},
     .run_dynamic = run_scan},
};

}  // namespace
}  // namespace softneuro
