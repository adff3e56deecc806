#include <algorithm>
#include <random>

#include "graph/check.hpp"
#include "graph/port_names.hpp"
#include "softneuro/measure.hpp"

namespace softneuro {
namespace {

using AxisSizes = std::map<std::string, int64_t>;

bool admits(const Port& port, const Shape& shape) {
  const auto fits = [](int64_t declared, int64_t size) { return declared < 0 || declared == size; };
  return !port.has_shape || std::ranges::equal(port.shape, shape, fits);
}

/// Checks `shapes`, and collects the sizes that they give to named axes.
AxisSizes named_axis_sizes(std::span<const Port> ports, const InputShapes& shapes) {
  AxisSizes sizes;
  for (const auto& [name, shape] : shapes) {
    const auto port = std::ranges::find(ports, name, &Port::name);
    if (port == ports.end()) {
      fail<UsageError>("the model has no input '{}'; it has {}", name, quoted_names(ports));
    }
    if (!admits(*port, shape)) {
      fail<UsageError>("input '{}' has shape {}, not {}", name, format_shape(port->shape), format_shape(shape));
    }
    for (size_t axis = 0; axis < port->axis_names.size(); ++axis) sizes.emplace(port->axis_names[axis], shape[axis]);
  }
  sizes.erase("");
  return sizes;
}

Shape fixed_shape(const Port& port, const AxisSizes& sizes) {
  Shape shape = port.shape;
  for (size_t axis = 0; axis < port.axis_names.size(); ++axis) {
    const auto known = sizes.find(port.axis_names[axis]);
    if (shape[axis] < 0 && known != sizes.end()) shape[axis] = known->second;
  }
  if (!shape.empty() && shape[0] < 0) shape[0] = 1;
  if (!port.has_shape || std::ranges::any_of(shape, [](int64_t size) { return size < 0; })) {
    fail<UsageError>("input '{}' has {}, so random data for it needs a shape", port.name,
                     port.has_shape ? "the dynamic shape " + format_shape(port.shape) : "no declared shape");
  }
  return shape;
}

/// From the generator's own bits, since the standard distributions differ among libraries.
Tensor random_tensor(DType dtype, const Shape& shape, std::mt19937& generator) {
  if (is_floating(dtype)) {
    const Tensor reals(DType::kFloat32, shape);
    for (float& value : reals.values<float>()) value = (static_cast<float>(generator() >> 8) * 0x1p-23F) - 1;
    return reals.converted(dtype);
  }
  const uint32_t mask = dtype == DType::kInt8 || dtype == DType::kUInt8 ? 0xff : 1;
  const Tensor bytes(DType::kUInt8, shape);
  for (uint8_t& value : bytes.values<uint8_t>()) value = generator() & mask;
  return bytes.converted(dtype);
}

}  // namespace

std::vector<Tensor> random_inputs(std::span<const Port> ports, const InputShapes& shapes, uint32_t seed) {
  const AxisSizes sizes = named_axis_sizes(ports, shapes);
  std::mt19937 generator(seed);
  std::vector<Tensor> inputs;
  for (const Port& port : ports) {
    const auto given = shapes.find(port.name);
    const Shape shape = given == shapes.end() ? fixed_shape(port, sizes) : given->second;
    inputs.push_back(random_tensor(port.dtype, shape, generator));
  }
  return inputs;
}

}  // namespace softneuro
