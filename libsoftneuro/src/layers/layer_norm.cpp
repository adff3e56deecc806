// Normalisations along the axes that a parameter names.
#include <algorithm>
#include <cmath>

#include "layers/broadcast.hpp"
#include "layers/in_double.hpp"
#include "layers/moments.hpp"

namespace softneuro {
namespace {

void resolve(const Operands& operands, Params& resolved) {
  resolved.set("axis", normalize_axis(operands.params.integer("axis"), operands[0].rank()));
}

void check_inputs(const Operands& operands) {
  check_floating(operands);
  const Dims shape = operands[0].shape;
  for (const TensorView& input : operands.inputs) {
    SN_CHECK(broadcasts_to(input.shape, shape), "a scale or bias of shape {} doesn't fit an input of shape {}",
             format_shape(input.shape), format_shape(shape));
  }
}

Reals broadcast_to_input(const Operands& operands, size_t input) {
  const Dims shape = operands[0].shape;
  if (!operands.has(input)) return Reals(element_count(shape));
  const Strides strides = broadcast_strides(operands[input], shape);
  return operands[input].restrided(shape, strides).to_reals();
}

void normalize_rows(const Operands& operands, Outputs outputs, bool subtract_mean) {
  const Lines rows(operands[0].shape, operands.params.integer("axis"), operands[0].rank());
  const double epsilon = operands.params.real("epsilon");
  const Reals scale = broadcast_to_input(operands, 1);
  const Reals bias = broadcast_to_input(operands, 2);
  Reals values = operands[0].to_reals();
  Reals means;
  Reals factors;
  for (int64_t row = 0; row < rows.outer; ++row) {
    const std::span samples = std::span(values).subspan(row * rows.size, rows.size);
    const Moments moments = subtract_mean ? Moments::of(samples) : Moments::about(0, samples);
    means.push_back(moments.mean);
    factors.push_back(moments.inverse_deviation(epsilon));
    for (int64_t i = row * rows.size; i < (row + 1) * rows.size; ++i) {
      values[i] = ((values[i] - moments.mean) * factors.back() * scale[i]) + bias[i];
    }
  }
  store(values, outputs[0]);
  if (outputs.size() > 1) store(means, outputs[1]);
  if (outputs.size() > 2) store(factors, outputs[2]);
}

TensorTypes infer_layer_norm(const Operands& operands) {
  check_inputs(operands);
  TensorType statistic{DType::kFloat32, operands[0].to_shape()};
  std::fill(statistic.shape.begin() + operands.params.integer("axis"), statistic.shape.end(), 1);
  return {{operands[0].dtype, operands[0].to_shape()}, statistic, statistic};
}

void run_layer_norm(const Operands& operands, Outputs outputs) { normalize_rows(operands, outputs, true); }

TensorTypes infer_rms_norm(const Operands& operands) {
  check_inputs(operands);
  return {{operands[1].dtype, operands[0].to_shape()}};
}

void run_rms_norm(const Operands& operands, Outputs outputs) { normalize_rows(operands, outputs, false); }

TensorTypes infer_lp_normalize(const Operands& operands) {
  const int64_t p = operands.params.integer("p");
  SN_CHECK(p == 1 || p == 2, "'p' must be 1 or 2, not {}", p);
  return like_floating_input(operands);
}

void run_lp_normalize(const Operands& operands, Outputs outputs) {
  const int64_t axis = operands.params.integer("axis");
  const bool euclidean = operands.params.integer("p") == 2;
  const Lines lines(operands[0].shape, axis, axis + 1);
  const int64_t end = lines.size * lines.inner;
  Reals values = operands[0].to_reals();
  for (int64_t line = 0; line < lines.count(); ++line) {
    double* const first = &values[lines.at(line, 0)];
    double sum = 0;
    for (int64_t i = 0; i < end; i += lines.inner) sum += euclidean ? first[i] * first[i] : std::abs(first[i]);
    if (sum == 0) continue;
    const double norm = euclidean ? std::sqrt(sum) : sum;
    for (int64_t i = 0; i < end; i += lines.inner) first[i] /= norm;
  }
  store(values, outputs[0]);
}

const LayerRegistration kRegistration{
    {.name = "layer_norm",
     .summary = "Normalises over the axes from `axis` on; scale and bias broadcast to the input",
     .inputs = {{"x"}, {"scale"}, {"bias", kOptional}},
     .outputs = {{"y"}, {"mean", kOptional}, {"inverse_deviation", kOptional}},
     .params = {{"axis", -1}, {"epsilon", kDefaultEpsilon}},
     .resolve = resolve,
     .infer = infer_layer_norm,
     .run = run_layer_norm,
     .flops = flops_per_element<7>},
    {.name = "rms_norm",
     .summary = "Divides by the root mean square over the axes from `axis` on; the result has the scale's type",
     .inputs = {{"x"}, {"scale"}},
     .params = {{"axis", -1}, {"epsilon", kDefaultEpsilon}},
     .resolve = resolve,
     .infer = infer_rms_norm,
     .run = run_rms_norm,
     .flops = flops_per_element<4>},
    {.name = "lp_normalize",
     .summary = "Divides by the 1-norm or 2-norm along `axis`; zeros stay zeros",
     .params = {{"axis", -1}, {"p", 2}},
     .resolve = resolve,
     .infer = infer_lp_normalize,
     .run = run_lp_normalize,
     .layout = NaiveLayout::kStrided,
     .flops = flops_per_element<3>},
};

}  // namespace
}  // namespace softneuro
