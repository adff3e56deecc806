// One generator for each layer type or composite that has a routine other than the naive one.

#include "routines/case.hpp"

namespace softneuro::sketch {
namespace {

using Kind = const std::string&;

// ---- Windows ----

struct Geometry {
  Ints kernel;
  Ints strides;
  Ints dilations;
  Ints pads;

  Params params() const { return {{"strides", strides}, {"dilations", dilations}, {"pads", pads}}; }
  Shape filter_shape(int64_t outer, int64_t inner) const {
    Shape shape{outer, inner};
    shape.insert(shape.end(), kernel.begin(), kernel.end());
    return shape;
  }
};

/// Half are the usual square windows, and the rest anything. `side` fixes the kernel, at stride 1.
Geometry draw_geometry(Case& drawn, const Shape& picture, int64_t side = 0, bool may_overpad = true) {
  const size_t rank = picture.size() - 2;
  const int64_t square = side > 0 ? side : drawn.pick({1, 3, 3, 5, 7});
  Geometry window{Ints(rank, square), Ints(rank, side > 0 ? 1 : drawn.between(1, 2)), Ints(rank, 1),
                  Ints(2 * rank, square / 2)};
  if (drawn.one_in(2)) return window;
  for (size_t axis = 0; axis < rank; ++axis) {
    if (side == 0) {
      window.kernel[axis] = drawn.between(1, 5);
      window.strides[axis] = drawn.between(1, 3);
      window.dilations[axis] = drawn.pick({1, 1, 2, 3});
    }
    const int64_t reach = ((window.kernel[axis] - 1) * window.dilations[axis]) + 1;
    const int64_t most = may_overpad && drawn.one_in(3) ? reach + 3 : window.kernel[axis] - 1;
    window.pads[axis] = drawn.between(0, most);
    window.pads[rank + axis] = std::max(drawn.between(0, most), reach - picture[2 + axis] - window.pads[axis]);
  }
  return window;
}

Name convolve(Case& drawn, Kind type, const Name& x, const Shape& shape, const Geometry& window, int64_t filters,
              int64_t groups) {
  Params params = window.params();
  params.set("group", groups);
  const int64_t depth = shape[1] / groups * element_count(window.kernel);
  return drawn.add(type, {x, drawn.filter(window.filter_shape(filters, shape[1] / groups), depth), drawn.bias(filters)},
                   params);
}

Name pointwise(Case& drawn, const Name& x, int64_t channels, int64_t filters) {
  return drawn.add("conv2", {x, drawn.filter({filters, channels, 1, 1}, channels), drawn.bias(filters)});
}

Name convolution(Case& drawn, Kind type) {
  enum Style : uint8_t { kDepthwise, kThreeByThree, kFewChannels, kGrouped, kDeep, kAny };
  const Style style =
      type == "depthwise_conv2"
          ? kDepthwise
          : drawn.pick({kDepthwise, kDepthwise, kThreeByThree, kThreeByThree, kFewChannels, kGrouped, kDeep, kAny});
  int64_t channels = style == kFewChannels ? drawn.pick({1, 2, 3, 3, 4, 15}) : drawn.width();
  int64_t filters = drawn.one_in(4) ? channels : drawn.width();
  int64_t groups = 1;
  if (style == kDepthwise) groups = filters = channels;
  if (style == kGrouped) {
    groups = drawn.between(2, 4);
    channels = groups * drawn.between(1, 18);
    filters = groups * drawn.between(1, 20);
  }
  Shape shape = drawn.picture_shape(channels, type == "conv" ? drawn.pick({1, 1, 2}) : 2);
  if (style != kDepthwise && drawn.is_large) shape[0] = 1;
  if (style == kDeep) {
    shape[1] = drawn.pick({100, 769, 1000});
    for (int64_t& size : std::span(shape).subspan(2)) size = drawn.between(1, 4);
  }
  const int64_t side = style == kDeep ? drawn.pick({1, 3}) : (style == kThreeByThree ? 3 : 0);
  const Geometry window = draw_geometry(drawn, shape, side);
  const Name x = drawn.one_in(2) ? drawn.operand(shape) : drawn.add("neg", {drawn.operand(shape)});
  const Name y = convolve(drawn, type, x, shape, window, filters, groups);
  return drawn.epilogue(drawn.shape_of(y) == shape && drawn.one_in(2) ? drawn.add("add", {y, x}) : y, 1);
}

Name conv_transpose(Case& drawn, Kind type) {
  const int64_t groups = drawn.pick({1, 1, 1, 2, 5});
  const int64_t channels = (drawn.width() / groups) + 1;
  const int64_t filters = (drawn.width() / groups / 2) + 1;
  const Shape shape = drawn.picture_shape(groups * channels, drawn.pick({1, 2, 2, 2}));
  const size_t rank = shape.size() - 2;
  Geometry window{Ints(rank, 2), Ints(rank, 2), Ints(rank, 1), Ints(2 * rank, 0)};
  Ints output_padding(rank);
  for (size_t axis = drawn.one_in(3) ? rank : 0; axis < rank; ++axis) {
    window.kernel[axis] = drawn.between(1, 4);
    window.strides[axis] = drawn.between(1, 3);
    window.dilations[axis] = drawn.pick({1, 1, 2});
    window.pads[axis] = drawn.between(0, window.kernel[axis] / 2);
    window.pads[rank + axis] = drawn.between(0, window.kernel[axis] - 1 - window.pads[axis]);
    output_padding[axis] = drawn.between(0, window.strides[axis] - 1);
  }
  Params params = window.params();
  params.set("group", groups);
  params.set("output_padding", output_padding);
  if (drawn.one_in(6)) {  // which may make the padding negative
    Ints sizes(rank);
    for (size_t axis = 0; axis < rank; ++axis) sizes[axis] = shape[2 + axis] * window.strides[axis];
    params.set("output_shape", sizes);
  }
  const Name weight = drawn.filter(window.filter_shape(shape[1], filters), channels * element_count(window.kernel));
  return drawn.epilogue(drawn.add(type, {drawn.operand(shape), weight, drawn.bias(groups * filters)}, params), 1);
}

Name pool(Case& drawn, Kind type) {
  const Shape shape = drawn.picture_shape(drawn.width(), drawn.pick({1, 2, 2, 2}));
  const Geometry window = draw_geometry(drawn, shape, 0, false);
  Params params = window.params();
  params.set("kernel", window.kernel);
  params.set("ceil_mode", drawn.between(0, 1));
  drawn.has_special_values = type == "max_pool" && drawn.one_in(4);
  if (type == "average_pool") params.set("count_include_pad", drawn.between(0, 1));
  return drawn.add(type, {drawn.operand(shape)}, params);
}

Name inverted_residual(Case& drawn, Kind /*kind*/) {
  Shape shape = drawn.picture_shape(drawn.width());
  const Name x = drawn.add("neg", {drawn.operand(shape)});
  const Shape first_shape = shape;
  const bool expands = !drawn.one_in(4);
  Name y = x;
  if (expands) {
    shape[1] = drawn.is_large || !drawn.one_in(8) ? drawn.width() * drawn.between(1, 2) : 800;
    y = drawn.epilogue(pointwise(drawn, x, first_shape[1], shape[1]), 1);
  }
  y = drawn.epilogue(convolve(drawn, "depthwise_conv2", y, shape, draw_geometry(drawn, shape), shape[1], shape[1]), 1);
  if (expands && drawn.one_in(4)) return y;
  y = pointwise(drawn, y, shape[1], drawn.one_in(2) ? first_shape[1] : drawn.width());
  return drawn.epilogue(drawn.shape_of(y) == first_shape ? drawn.add("add", {y, x}) : y, 1);
}

Name squeeze_excite(Case& drawn, Kind /*kind*/) {
  const int64_t channels = drawn.one_in(8) && !drawn.is_large ? 800 : drawn.width();
  const int64_t squeezed = drawn.between(1, 20);
  Name x = drawn.operand(drawn.picture_shape(channels));
  if (drawn.one_in(2)) x = drawn.add("neg", {x});
  const Ints axes = drawn.one_in(5) ? Ints{drawn.between(2, 3)} : Ints{2, 3};
  Name gate = drawn.one_in(2) ? drawn.add("global_average_pool", {x}) : drawn.add("reduce_mean", {x, drawn.ints(axes)});
  if (drawn.one_in(8)) gate = drawn.epilogue(gate, 1);
  gate = pointwise(drawn, gate, channels, squeezed);
  gate = drawn.one_in(4) ? drawn.epilogue(gate, 1) : drawn.add(drawn.pick({"relu", "silu"}), {gate});
  gate = pointwise(drawn, gate, squeezed, drawn.one_in(10) ? 1 : channels);
  gate = drawn.one_in(4) ? drawn.epilogue(gate, 1) : drawn.add(drawn.pick({"sigmoid", "hard_sigmoid"}), {gate});
  Name y = drawn.add("mul", drawn.one_in(2) ? Texts{x, gate} : Texts{gate, x});
  if (drawn.one_in(4)) y = drawn.epilogue(y, 1);
  return drawn.one_in(2) ? y : drawn.epilogue(pointwise(drawn, y, channels, drawn.width()), 1);
}

// ---- Products ----

Shape joined(Shape batch, const Shape& matrix) {
  batch.insert(batch.end(), matrix.begin(), matrix.end());
  return batch;
}

/// A shape that broadcasts to this one.
Shape narrowed(Case& drawn, Shape shape) {
  if (drawn.one_in(2)) return shape;
  for (int64_t& size : shape) size = drawn.one_in(3) ? 1 : size;
  shape.erase(shape.begin(), shape.begin() + (drawn.one_in(2) ? 0 : drawn.between(0, std::ssize(shape))));
  return shape;
}

Shape draw_batch(Case& drawn) {
  Shape batch(drawn.between(0, 2));
  for (int64_t& size : batch) size = drawn.between(1, 3);
  return batch;
}

Name product(Case& drawn, Kind type) {
  const int64_t rows = drawn.is_large ? drawn.between(30, 110) : drawn.pick<int64_t>({1, 2, drawn.between(1, 30)});
  const int64_t depth = !drawn.is_large && drawn.one_in(4) ? drawn.pick({769, 1000, 1601}) : drawn.width();
  const int64_t columns = drawn.width() * (drawn.is_huge ? 70 : drawn.pick({1, 1, 3}));
  const Shape batch = drawn.one_in(3) ? Shape{} : draw_batch(drawn);
  const Name x = drawn.operand(drawn.one_in(12) ? Shape{depth} : joined(narrowed(drawn, batch), {rows, depth}));
  const double bound = 2 / std::sqrt(static_cast<double>(depth));
  if (type == "dense") {
    const Name weight =
        drawn.one_in(4) ? drawn.operand({columns, depth}, -bound, bound) : drawn.filter({columns, depth}, depth);
    return drawn.epilogue(drawn.add(type, {x, weight, drawn.bias(columns)}), -1);
  }
  const Name right = drawn.one_in(2) ? drawn.filter({depth, columns}, depth)
                                     : drawn.operand(joined(narrowed(drawn, batch), {depth, columns}), -bound, bound);
  return drawn.epilogue(drawn.add(type, {x, right}), -1);
}

Name attention(Case& drawn, Kind /*kind*/) {
  const Shape batch = draw_batch(drawn);
  const int64_t queries = drawn.between(1, drawn.is_large ? 90 : 20);
  const int64_t keys = !drawn.is_large && drawn.one_in(6) ? 800 : drawn.width();
  const int64_t depth = drawn.width();
  const auto sometimes_scaled = [&](const Name& x) {
    if (!drawn.one_in(3)) return x;
    return drawn.add(drawn.pick({"mul", "div"}),
                     {x, drawn.weight(Tensor::scalar(drawn.pick({0.75F, -1.5F})).converted(drawn.real_type))});
  };
  const auto matrices = [&](int64_t rows, int64_t columns) {
    return drawn.operand(joined(drawn.one_in(3) ? narrowed(drawn, batch) : batch, {rows, columns}));
  };
  Name scores = sometimes_scaled(
      drawn.add("matmul", {sometimes_scaled(matrices(queries, depth)), sometimes_scaled(matrices(depth, keys))}));
  if (drawn.one_in(2)) {
    const Tensor mask = drawn.uniform(narrowed(drawn, drawn.shape_of(scores))).converted(DType::kFloat32);
    const bool hides_keys = !mask.shape().empty() && mask.shape().back() > 1;
    for (int64_t i = 0; hides_keys && i < mask.count(); ++i) {
      if (i % keys != keys - 1 && drawn.one_in(2)) mask.values<float>()[i] = drawn.pick({-INFINITY, -1e9F});
    }
    scores = drawn.add("add", {scores, drawn.input(mask.converted(drawn.real_type))});
  }
  const Name weights = drawn.add("softmax", {scores}, {{"axis", int64_t{drawn.one_in(10) ? -2 : -1}}});
  Name y = drawn.add("matmul", {weights, matrices(keys, drawn.width())});
  return drawn.one_in(8) ? drawn.epilogue(y, -1) : y;
}

Name recurrent(Case& drawn, Kind type) {
  const bool is_lstm = type == "lstm";
  const std::string direction = drawn.pick({"forward", "reverse", "bidirectional"});
  const int64_t ways = direction == "bidirectional" ? 2 : 1;
  const int64_t steps = drawn.between(1, 6);
  const int64_t batch = drawn.is_large ? drawn.between(4, 15) : drawn.between(1, 3);
  const int64_t depth = drawn.width();
  const int64_t hidden = drawn.width() * (drawn.is_large ? 2 : 1);
  const int64_t gates = (is_lstm ? 4 : (type == "gru" ? 3 : 1)) * hidden;
  const bool batch_first = drawn.one_in(5);
  const auto state = [&] {
    return drawn.one_in(2) ? "" : drawn.operand(batch_first ? Shape{batch, ways, hidden} : Shape{ways, batch, hidden});
  };
  std::vector<int32_t> lengths(batch);
  for (int32_t& length : lengths) length = static_cast<int32_t>(drawn.between(1, steps));

  Texts inputs{drawn.operand(batch_first ? Shape{batch, steps, depth} : Shape{steps, batch, depth}),
               drawn.filter({ways, gates, depth}, depth),
               drawn.filter({ways, gates, hidden}, hidden),
               drawn.one_in(4) ? "" : drawn.weight({ways, 2 * gates}),
               drawn.one_in(6) ? drawn.input(Tensor::of({batch}, lengths)) : "",
               state()};
  Params params{{"direction", direction}, {"layout", int64_t{batch_first}}, {"hidden_size", hidden}};
  if (is_lstm) inputs.insert(inputs.end(), {state(), drawn.one_in(8) ? drawn.weight({ways, 3 * hidden}) : ""});
  if (is_lstm && drawn.one_in(10)) params.set("input_forget", int64_t{1});
  if (type == "gru") params.set("linear_before_reset", int64_t{!drawn.one_in(3)});
  if (drawn.one_in(10)) params.set("clip", 0.5);

  Name y = drawn.add(type, inputs, params);
  const Texts outputs = Texts{y, "last_h", "last_c"};
  const int64_t count = drawn.between(1, is_lstm ? 3 : 2);
  drawn.net.layers.back().outputs.assign(outputs.begin(), outputs.begin() + count);
  const bool omits_y = count > 1 && drawn.one_in(4);
  if (omits_y) drawn.net.layers.back().outputs[0] = "";
  for (int64_t index = omits_y ? 2 : 1; index < count; ++index) drawn.output(outputs[index]);
  return outputs[omits_y ? 1 : 0];
}

// ---- Element-wise layers, norms and reductions ----

Name elementwise(Case& drawn, Kind type) {
  const Shape shape = drawn.any_shape();
  const size_t arity = find_layer_type(type)->inputs.size();
  drawn.has_special_values = drawn.one_in(3);
  // At minus infinity the reference gives its formula's NaN, and the vector code gives the limit, 0.
  if (type == "gelu") drawn.lowest_special_value = -1e4;
  const bool may_broadcast = arity == 2 && type != "prelu";
  Texts inputs{drawn.operand(may_broadcast && drawn.one_in(4) ? narrowed(drawn, shape) : shape, -6, 6)};
  if (drawn.one_in(3)) inputs[0] = drawn.add("elu", inputs);  // which it may overwrite
  if (type == "pow" && !drawn.one_in(6)) {
    inputs.push_back(drawn.weight(Tensor::scalar(drawn.one_in(8) ? 3.0F : 2.0F).converted(drawn.real_type)));
  }
  while (inputs.size() < arity) inputs.push_back(drawn.operand(narrowed(drawn, shape), -2, 2));

  Params params;
  if (type == "clip") params = {{"min", drawn.pick({-1.0, 3.0})}, {"max", 2.0}};
  if (type == "gelu") params = {{"approximate", std::string(drawn.pick({"none", "tanh"}))}};
  if (type == "leaky_relu" || type == "hard_sigmoid") params = {{"alpha", drawn.pick({0.1, 1.5, -0.5})}};
  Name y = drawn.add(type, inputs, params);
  if (!drawn.has_special_values && drawn.one_in(2)) return drawn.epilogue(y, -1);
  drawn.floor = type == "madd" ? 1 : 0.05;
  return y;
}

Name row_norm(Case& drawn, Kind type) {
  const Shape shape = drawn.any_shape();
  const int64_t axis = drawn.one_in(4) ? drawn.between(0, std::ssize(shape) - 1) : std::ssize(shape) - 1;
  const Shape row(shape.begin() + axis, shape.end());
  const double centre = drawn.pick({0, 0, 3});
  Texts inputs{drawn.operand(shape, centre - 1, centre + 1),
               drawn.weight(drawn.one_in(6) ? narrowed(drawn, row) : row)};
  if (type == "layer_norm" && !drawn.one_in(4)) {
    inputs.push_back(drawn.one_in(4) ? drawn.operand(row) : drawn.weight(row));
  }
  return drawn.add(type, inputs, {{"axis", axis}, {"epsilon", 1e-2}});
}

Name channel_norm(Case& drawn, Kind type) {
  const int64_t groups = type == "group_norm" ? drawn.between(1, 4) : 1;
  const Shape channels{groups * ((drawn.width() / groups) + 1)};
  const double centre = drawn.pick({0, 0, 3});
  const Shape shape = drawn.picture_shape(channels[0], drawn.between(type == "batch_norm" ? 0 : 1, 2));
  Texts inputs{drawn.operand(shape, centre - 1, centre + 1), drawn.weight(channels), drawn.weight(channels)};
  if (type == "batch_norm") inputs.insert(inputs.end(), {drawn.operand(channels), drawn.operand(channels, 0.5, 2)});
  Params params{{"epsilon", 1e-2}};
  if (type == "group_norm") params.set("groups", groups);
  return drawn.epilogue(drawn.add(type, inputs, params), 1);
}

Name softmax(Case& drawn, Kind type) {
  const Shape shape = drawn.any_shape();
  const double centre = drawn.pick({0, 0, 100, -100});
  if (type == "softmax") drawn.floor = 1e-3;
  return drawn.add(type, {drawn.operand(shape, centre - 8, centre + 8)},
                   {{"axis", drawn.one_in(2) ? -1 : drawn.between(0, std::ssize(shape) - 1)}});
}

Name reduction(Case& drawn, Kind type) {
  drawn.has_special_values = type.find("max") != std::string::npos && drawn.one_in(4);
  const double high = type == "reduce_sum" ? 2 : -0.5;  // so that a stray zero shows in a maximum
  const double low = type == "reduce_sum" ? 0 : -2;
  if (type.starts_with("global")) {
    return drawn.add(type, {drawn.operand(drawn.picture_shape(drawn.width(), drawn.between(1, 2)), low, high)});
  }
  const Shape shape = drawn.any_shape();
  Params params{{"keep_dims", drawn.between(0, 1)}, {"noop_with_empty_axes", drawn.between(0, 1)}};
  Ints axes;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (drawn.one_in(2)) axes.push_back(axis);
  }
  if (drawn.one_in(2)) return drawn.add(type, {drawn.operand(shape, low, high), drawn.ints(axes)}, params);
  params.set("axes", axes);
  return drawn.add(type, {drawn.operand(shape, low, high)}, params);
}

// ---- Pictures and quantised tensors ----

Name resize(Case& drawn, Kind type) {
  const Shape shape = drawn.picture_shape(drawn.width());
  std::vector<float> scales{1, drawn.one_in(10) ? 2.0F : 1.0F, 2, 2};
  Ints sizes = shape;
  for (size_t axis = drawn.one_in(3) ? 4 : 2; axis < 4; ++axis) {
    scales[axis] = drawn.pick({1.0F, 1.5F, 2.0F, 3.0F, shape[axis] > 2 ? 0.4F : 1.25F});
    sizes[axis] = drawn.between(1, 2 * shape[axis]);
  }
  const Params params{
      {"mode", std::string(drawn.pick({"nearest", "nearest", "linear", "linear", "cubic"}))},
      {"coordinate_transformation_mode", std::string(drawn.pick({"half_pixel", "asymmetric", "align_corners",
                                                                 "pytorch_half_pixel", "half_pixel_symmetric"}))},
      {"nearest_mode", std::string(drawn.pick({"floor", "ceil", "round_prefer_floor", "round_prefer_ceil"}))},
      {"antialias", int64_t{drawn.one_in(8)}},
      {"exclude_outside", int64_t{drawn.one_in(8)}}};
  const Name x = drawn.operand(shape);
  const Texts inputs =
      drawn.one_in(3) ? Texts{x, "", "", drawn.ints(sizes)} : Texts{x, "", drawn.weight(Tensor::of({4}, scales))};
  return drawn.epilogue(drawn.add(type, inputs, params), 1);
}

Tensor integers(Case& drawn, DType dtype, const Shape& shape) {
  const Tensor values(DType::kInt32, shape);
  const int64_t low = dtype == DType::kUInt8 ? 0 : -128;
  for (int32_t& value : values.values<int32_t>()) value = static_cast<int32_t>(drawn.between(low, low + 255));
  return values.converted(dtype);
}

Name fit_picture(Case& drawn, Kind type) {
  drawn.real_type = DType::kFloat32;
  const int64_t longest = drawn.is_large ? 200 : 40;
  const Shape shape{drawn.between(1, longest), drawn.between(1, longest), drawn.pick({1, 3, 3, 3, 3, 4})};
  const Ints size{drawn.between(1, longest), drawn.between(1, longest)};
  Params params{{"size", size},
                {"format", std::string(drawn.pick({"rgb", "rgb", "bgr", "gray"}))},
                {"resize_mode", std::string(drawn.pick({"bilinear", "bilinear", "nearest", "bicubic"}))},
                {"antialias", drawn.between(0, 1)},
                {"padding_color", Ints{114, 7, 200}}};
  const int64_t fit = drawn.between(0, 2);
  if (fit == 1) params.set("keep_ar", int64_t{1});
  if (fit == 2) params.set("short_side", drawn.between(1, longest));
  Name y = drawn.add(type, {drawn.input(integers(drawn, DType::kUInt8, shape))}, params);
  drawn.rounding_step = 1;
  if (drawn.one_in(2)) return y;
  drawn.rounding_step = 0.02;
  const Shape levels = drawn.one_in(4) ? Shape{} : Shape{drawn.shape_of(y).back()};
  return drawn.add("madd", {y, drawn.weight(drawn.uniform(levels, 0.01, 0.02)), drawn.weight(levels)});
}

Name quantization(Case& drawn, Kind type) {
  const Shape shape = drawn.any_shape();
  const int64_t axis = drawn.between(0, std::ssize(shape) - 1);
  const Shape pairs = drawn.one_in(3) ? Shape{shape[axis]} : Shape{};
  const DType stored = drawn.pick({DType::kInt8, DType::kUInt8});
  drawn.has_special_values = drawn.one_in(4);
  const Name x = type == "quantize" ? drawn.operand(shape, -4, 4) : drawn.input(integers(drawn, stored, shape));
  const Name zero_point = drawn.one_in(5) ? "" : drawn.weight(integers(drawn, stored, pairs));
  return drawn.add(type, {x, drawn.weight(drawn.uniform(pairs, 0.01, 0.05)), zero_point}, {{"axis", axis}});
}

}  // namespace

Generator find_generator(const std::string& kind) {
  const std::pair<Generator, Texts> table[] = {
      {convolution, {"conv", "conv2", "depthwise_conv2"}},
      {conv_transpose, {"conv_transpose"}},
      {pool, {"max_pool", "average_pool"}},
      {inverted_residual, {"inverted_residual"}},
      {squeeze_excite, {"squeeze_excite"}},
      {product, {"dense", "matmul"}},
      {attention, {"attention"}},
      {recurrent, {"lstm", "gru", "rnn"}},
      {row_norm, {"layer_norm", "rms_norm"}},
      {channel_norm, {"batch_norm", "instance_norm", "group_norm"}},
      {softmax, {"softmax", "log_softmax"}},
      {reduction, {"global_average_pool", "global_max_pool", "reduce_mean", "reduce_sum", "reduce_max", "reduce_min"}},
      {resize, {"resize"}},
      {fit_picture, {"fit_picture"}},
      {quantization, {"quantize", "dequantize"}},
  };
  for (const auto& [generator, kinds] : table) {
    if (std::ranges::count(kinds, kind) > 0) return generator;
  }
  const LayerType* type = find_layer_type(kind);
  return type != nullptr && type->layout == NaiveLayout::kElementwise ? elementwise : nullptr;
}

}  // namespace softneuro::sketch
