// Convolutions, dense and the norms all take (x, weight, bias?), with a part of the weight for each output channel.
#include <algorithm>
#include <cmath>

#include "graph/mapped_pages.hpp"
#include "passes/simplify/arithmetic.hpp"
#include "passes/simplify/rewrites.hpp"

namespace softneuro {
namespace {

/// A layer that can absorb a scale and a shift for each channel of its output.
struct Host {
  const Layer* layer;
  Tensor weight;
  Reals bias;
  int64_t rank;           ///< of the output, or a lower bound
  int64_t trailing_axes;  ///< after the channel axis
  bool rank_is_exact;

  int64_t channels() const { return std::ssize(bias); }
};

Reals reals_of(const Tensor& tensor) { return ViewedTensor(tensor).view().to_reals(); }

/// A transposed convolution's weight is [I, O / group, kernel...]. The others start with the output channel.
Reals scaled_weight(const Host& host, const Reals& scales) {
  const Shape& shape = host.weight.shape();
  const bool transposed = host.layer->type == "conv_transpose";
  const int64_t run = element_count(Dims(shape).subspan(transposed ? 2 : 1));  // elements of one channel, in a row
  const int64_t runs_per_group = transposed ? shape[0] * shape[1] / (host.channels() / shape[1]) : 0;
  Reals values = reals_of(host.weight);
  for (int64_t i = 0; i * run < std::ssize(values); ++i) {
    const double scale = scales[transposed ? (i / runs_per_group * shape[1]) + (i % shape[1]) : i];
    for (double& value : std::span(values).subspan(i * run, run)) value *= scale;
  }
  return values;
}

/// 0 if the weight can't be this layer's.
int64_t channel_count(const Layer& layer, const Tensor& weight) {
  const Shape& shape = weight.shape();
  if (weight.count() == 0 || shape.empty()) return 0;
  if (is_convolution(layer) && shape.size() <= 2) return 0;
  if (layer.type != "conv_transpose") return shape[0];
  const int64_t groups = layer.params.integer("group");
  return shape.size() > 2 && groups >= 1 && shape[0] % groups == 0 ? shape[1] * groups : 0;
}

/// y * scale + shift
struct Affine {
  Reals scale;
  Reals shift;
};

/// A norm's scale as a vector over the last axis; undefined if it is no such thing. A single scale says nothing of
/// that axis's size, so it is widened only to `width`, the size of the constant that is about to be folded.
Tensor norm_scale(const Editor& editor, const Layer& norm, const Tensor& scale, int64_t width) {
  const Shape* x = editor.facts().example_shape(norm.inputs[0]);
  if (scale.shape().size() == 1 && scale.count() > 1) return scale;
  if (scale.count() != 1 || x == nullptr || x->empty() || (width != 1 && width != x->back())) return {};
  return Tensor::of({width}, Reals(width, reals_of(scale)[0])).converted(scale.dtype());
}

std::optional<Host> find_host(const Editor& editor, const std::string& tensor, int64_t width) {
  const Layer* layer = editor.private_producer(tensor);
  if (layer == nullptr || layer->outputs.size() != 1) return {};
  const bool is_norm = layer->type == "layer_norm" || layer->type == "rms_norm";
  const bool is_spatial = is_convolution(*layer) || layer->type == "conv_transpose";
  if (!is_norm && !is_spatial && layer->type != "dense") return {};
  const Tensor* stored = editor.weight(layer->inputs[1]);
  if (stored == nullptr || !is_floating(stored->dtype())) return {};
  const Tensor weight = is_norm ? norm_scale(editor, *layer, *stored, width) : *stored;
  const int64_t channels = channel_count(*layer, weight);
  if (channels == 0) return {};

  Reals bias(channels);
  if (layer->inputs.size() > 2) {
    const Tensor* given = editor.weight(layer->inputs[2]);
    if (given == nullptr || given->shape() != Shape{channels}) return {};
    bias = reals_of(*given);
  }
  const int64_t weight_rank = std::ssize(weight.shape());
  if (is_spatial) return Host{layer, weight, bias, weight_rank, weight_rank - 2, true};
  const std::optional<int> rank = editor.facts().rank(tensor);
  return Host{layer, weight, bias, rank.value_or(1), 0, rank.has_value()};
}

/// The constant's value for each channel, if it varies along no other axis and leaves the host's shape as it is.
std::optional<Reals> per_channel(const Tensor& constant, const Host& host) {
  const int64_t rank = std::ssize(constant.shape());
  if (constant.dtype() != host.weight.dtype() || rank > host.rank) return {};
  if (constant.count() == 1) return Reals(host.channels(), reals_of(constant)[0]);
  const int64_t axis = rank - 1 - host.trailing_axes;
  if (axis < 0 || constant.count() != host.channels() || constant.shape()[axis] != host.channels()) return {};
  return reals_of(constant);
}

std::optional<Affine> affine_of_arithmetic(std::string_view type, const Tensor& constant, const Host& host) {
  std::optional<Reals> values = per_channel(constant, host);
  if (!values) return {};
  for (double& value : *values) {
    if (type == "sub") value = -value;
    if (type == "div") value = 1 / value;
  }
  const size_t count = values->size();
  return type == "mul" || type == "div" ? Affine{*values, Reals(count, 0)} : Affine{Reals(count, 1), *values};
}

std::optional<Affine> affine_of_batch_norm(const Editor& editor, const Layer& layer, const Host& host) {
  if (!host.rank_is_exact || host.rank != host.trailing_axes + 2) return {};
  std::vector<Reals> vectors;
  for (size_t i = 1; i < layer.inputs.size(); ++i) {
    const Tensor* vector = editor.weight(layer.inputs[i]);
    if (vector == nullptr || vector->shape() != Shape{host.channels()}) return {};
    vectors.push_back(reals_of(*vector));
  }
  Affine affine{vectors[0], vectors[1]};
  const Reals& mean = vectors[2];
  const Reals& variance = vectors[3];
  for (size_t channel = 0; channel < mean.size(); ++channel) {
    affine.scale[channel] /= std::sqrt(variance[channel] + layer.params.real("epsilon"));
    affine.shift[channel] -= mean[channel] * affine.scale[channel];
  }
  return affine;
}

/// Undefined if a value overflows, or if it would be rounded to 16 bits: that is a visible change.
Tensor store(const Reals& values, DType dtype, const Shape& shape) {
  Tensor tensor = Tensor::of(shape, values).converted(dtype);
  const Reals stored = reals_of(tensor);
  const bool finite = std::ranges::all_of(stored, [](double value) { return std::isfinite(value); });
  return finite && (size_of(dtype) > 2 || stored == values) ? tensor : Tensor();
}

bool all_equal(const Reals& values, double value) { return std::ranges::count(values, value) == std::ssize(values); }

void absorb(Editor& editor, Layer& layer, const Host& host, const Affine& affine) {
  Texts inputs = host.layer->inputs;
  const DType dtype = host.weight.dtype();
  Reals shifts = host.bias;
  for (size_t i = 0; i < shifts.size(); ++i) shifts[i] = (shifts[i] * affine.scale[i]) + affine.shift[i];
  const bool has_bias = inputs.size() > 2 || !all_equal(shifts, 0);
  const Tensor bias = store(shifts, dtype, {host.channels()});
  if (!bias.defined() || (has_bias && host.layer->type == "rms_norm")) return;

  if (!all_equal(affine.scale, 1) || host.weight.shape() != editor.weight(inputs[1])->shape()) {
    const Tensor weight = store(scaled_weight(host, affine.scale), dtype, host.weight.shape());
    if (!weight.defined()) return;
    release_mapped_pages(host.weight);
    inputs[1] = editor.add_weight(layer.outputs[0] + "/weight", weight);
  }
  inputs.resize(2);
  if (has_bias) inputs.push_back(editor.add_weight(layer.outputs[0] + "/bias", bias));
  layer.name = host.layer->name;
  editor.replace(layer, std::string(host.layer->type), inputs, host.layer->params);
}

}  // namespace

void fold_affine(Editor& editor, Layer& layer) {
  std::optional<Host> host;
  std::optional<Affine> affine;
  if (layer.type == "batch_norm") {
    host = find_host(editor, layer.inputs[0], 1);
    if (host) affine = affine_of_batch_norm(editor, layer, *host);
  } else if (is_plain(layer, "add") || is_plain(layer, "sub") || is_plain(layer, "mul") || is_plain(layer, "div")) {
    const bool swapped = (layer.type == "add" || layer.type == "mul") && editor.weight(layer.inputs[0]) != nullptr;
    const Tensor* constant = editor.weight(layer.inputs[swapped ? 0 : 1]);
    if (constant == nullptr) return;
    host = find_host(editor, layer.inputs[swapped ? 1 : 0], constant->count());
    if (host) affine = affine_of_arithmetic(layer.type, *constant, *host);
  }
  if (host && affine) absorb(editor, layer, *host, *affine);
}

}  // namespace softneuro
