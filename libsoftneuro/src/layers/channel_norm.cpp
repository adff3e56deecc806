// Normalisations of [N, C, spatial...] whose parameters or neighbourhoods run along the channels.
#include <algorithm>
#include <cmath>

#include "layers/in_double.hpp"
#include "layers/moments.hpp"
#include "layers/named_input.hpp"

namespace softneuro {
namespace {

/// [N, C, the rest]. A vector counts as one channel.
Lines channels_of(const TensorView& x) {
  SN_CHECK(x.rank() >= 1, "the input must not be a scalar");
  return {x.shape, 1, std::min<size_t>(x.rank(), 2)};
}

TensorTypes infer(const Operands& operands) {
  constexpr std::string_view kNames[] = {"x", "scale", "bias", "mean", "variance"};
  const int64_t channels = channels_of(operands[0]).size;
  for (size_t i = 1; i < operands.inputs.size(); ++i) NamedInput(operands, i, kNames[i]).expect_shape({channels});
  return like_floating_input(operands);
}

/// Normalises each plane of `x` by moments_of(plane), then applies its channel's scale and bias.
template <class MomentsOf>
void normalize_planes(const Operands& operands, const Reals& x, const TensorView& output, const MomentsOf& moments_of) {
  const Lines channels = channels_of(operands[0]);
  const Reals scale = operands[1].to_reals();
  const Reals bias = operands[2].to_reals();
  const double epsilon = operands.params.real("epsilon");
  Reals y(x.size());
  for (int64_t plane = 0; plane * channels.inner < std::ssize(x); ++plane) {
    const Moments moments = moments_of(plane);
    const int64_t channel = plane % channels.size;
    const double factor = scale[channel] * moments.inverse_deviation(epsilon);
    for (int64_t i = plane * channels.inner; i < (plane + 1) * channels.inner; ++i) {
      y[i] = ((x[i] - moments.mean) * factor) + bias[channel];
    }
  }
  store(y, output);
}

void run_batch_norm(const Operands& operands, Outputs outputs) {
  const Reals mean = operands[3].to_reals();
  const Reals variance = operands[4].to_reals();
  normalize_planes(operands, operands[0].to_reals(), outputs[0],
                   [&](size_t plane) { return Moments{mean[plane % mean.size()], variance[plane % mean.size()]}; });
}

TensorTypes infer_training(const Operands& operands) {
  const TensorType y = infer(operands)[0];
  return {y, {operands[3].dtype, operands[3].to_shape()}, {operands[4].dtype, operands[4].to_shape()}};
}

void run_training(const Operands& operands, Outputs outputs) {
  const Lines channels = channels_of(operands[0]);
  const double momentum = operands.params.real("momentum");
  const Reals x = operands[0].to_reals();
  Reals mean = operands[3].to_reals();
  Reals variance = operands[4].to_reals();
  std::vector<Moments> moments;
  Reals samples(channels.count());
  for (int64_t channel = 0; channel < channels.size; ++channel) {
    for (int64_t line = 0; line < channels.count(); ++line) samples[line] = x[channels.at(line, channel)];
    moments.push_back(Moments::of(samples));
    mean[channel] = std::lerp(moments.back().mean, mean[channel], momentum);
    variance[channel] = std::lerp(moments.back().variance, variance[channel], momentum);
  }
  normalize_planes(operands, x, outputs[0], [&](size_t plane) { return moments[plane % moments.size()]; });
  if (outputs.size() > 1) store(mean, outputs[1]);
  if (outputs.size() > 2) store(variance, outputs[2]);
}

void normalize_groups(const Operands& operands, int64_t groups, const TensorView& output) {
  const Lines channels = channels_of(operands[0]);
  const int64_t planes_per_group = channels.size / groups;
  const int64_t group_size = planes_per_group * channels.inner;
  const Reals x = operands[0].to_reals();
  std::vector<Moments> moments;
  for (size_t start = 0; start < x.size(); start += group_size) {
    moments.push_back(Moments::of(std::span(x).subspan(start, group_size)));
  }
  normalize_planes(operands, x, output, [&](int64_t plane) { return moments[plane / planes_per_group]; });
}

void run_instance_norm(const Operands& operands, Outputs outputs) {
  normalize_groups(operands, channels_of(operands[0]).size, outputs[0]);
}

TensorTypes infer_group_norm(const Operands& operands) {
  const int64_t channels = channels_of(operands[0]).size;
  const int64_t groups = operands.params.integer("groups");
  SN_CHECK(groups >= 1 && channels % groups == 0, "{} channels can't form {} groups", channels, groups);
  return infer(operands);
}

void run_group_norm(const Operands& operands, Outputs outputs) {
  normalize_groups(operands, operands.params.integer("groups"), outputs[0]);
}

TensorTypes infer_lrn(const Operands& operands) {
  SN_CHECK(operands.params.integer("size") >= 1, "'size' must be positive, not {}", operands.params.integer("size"));
  return infer(operands);
}

void run_lrn(const Operands& operands, Outputs outputs) {
  const Lines channels = channels_of(operands[0]);
  const int64_t size = operands.params.integer("size");
  const double alpha = operands.params.real("alpha") / static_cast<double>(size);
  const double beta = operands.params.real("beta");
  const double bias = operands.params.real("bias");
  Reals values = operands[0].to_reals();
  Reals x(channels.size);
  for (int64_t line = 0; line < channels.count(); ++line) {
    for (int64_t channel = 0; channel < channels.size; ++channel) x[channel] = values[channels.at(line, channel)];
    for (int64_t channel = 0; channel < channels.size; ++channel) {
      const int64_t first = std::max<int64_t>(channel - ((size - 1) / 2), 0);
      const int64_t end = std::min(channel + (size / 2) + 1, channels.size);
      const auto squares = dot<double>(&x[first], &x[first], end - first);
      values[channels.at(line, channel)] /= std::pow(bias + (alpha * squares), beta);
    }
  }
  store(values, outputs[0]);
}

const LayerRegistration kRegistration{
    {.name = "batch_norm",
     .summary = "(x - mean) / sqrt(variance + epsilon) * scale + bias, with a value of each for every channel",
     .inputs = {{"x"}, {"scale"}, {"bias"}, {"mean"}, {"variance"}},
     .params = {{"epsilon", kDefaultEpsilon}},
     .infer = infer,
     .run = run_batch_norm,
     .layout = NaiveLayout::kChannels,
     .flops = flops_per_element<2>},
    {.name = "batch_norm_training",
     .summary = "batch_norm by the batch's own mean and variance, which also update the running ones",
     .inputs = {{"x"}, {"scale"}, {"bias"}, {"mean"}, {"variance"}},
     .outputs = {{"y"}, {"running_mean", kOptional}, {"running_variance", kOptional}},
     .params = {{"epsilon", kDefaultEpsilon}, {"momentum", 0.9}},
     .infer = infer_training,
     .run = run_training,
     .layout = NaiveLayout::kChannels,
     .flops = flops_per_element<6>},
    {.name = "instance_norm",
     .summary = "Normalises each channel of each image, then scales and shifts it",
     .inputs = {{"x"}, {"scale"}, {"bias"}},
     .params = {{"epsilon", kDefaultEpsilon}},
     .infer = infer,
     .run = run_instance_norm,
     .layout = NaiveLayout::kChannels,
     .flops = flops_per_element<6>},
    {.name = "group_norm",
     .summary = "Normalises each group of channels of each image, then scales and shifts each channel",
     .inputs = {{"x"}, {"scale"}, {"bias"}},
     .params = {{"groups", 1, ParamSpec::kRequired}, {"epsilon", kDefaultEpsilon}},
     .infer = infer_group_norm,
     .run = run_group_norm,
     .layout = NaiveLayout::kChannels,
     .flops = flops_per_element<6>},
    {.name = "lrn",
     .summary = "x / (bias + alpha * the mean square over `size` neighbouring channels) ^ beta",
     .params = {{"size", 1, ParamSpec::kRequired}, {"alpha", 1e-4}, {"beta", 0.75}, {"bias", 1.0}},
     .infer = infer_lrn,
     .run = run_lrn,
     .layout = NaiveLayout::kChannels},
};

}  // namespace
}  // namespace softneuro
