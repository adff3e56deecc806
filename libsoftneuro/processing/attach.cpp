#include <algorithm>
#include <utility>

#include "chain.hpp"
#include "graph/files.hpp"
#include "layers/validate.hpp"
#include "softneuro/onnx.hpp"
#include "softneuro/processing.hpp"

namespace softneuro {
namespace {

struct Preset {
  std::string_view name;
  std::string_view net;
  std::string_view json;
};

constexpr Preset kPresets[] = {
#include "presets.inc"
};

/// A postprocess source with this prefix reads the preprocess Net's tensor of that name.
constexpr std::string_view kFromPreprocess = "preprocess/";

const Preset* find_preset(std::string_view name, std::string_view net) {
  const auto* found =
      std::ranges::find_if(kPresets, [&](const Preset& it) { return it.name == name && it.net == net; });
  return found == std::end(kPresets) ? nullptr : found;
}

/// A bare word that is neither a preset nor a file is taken for a misspelt preset.
void check_spec(const std::string& spec, std::string_view net) {
  std::error_code ignored;
  const bool could_be_file = spec.find_first_of("./") != std::string::npos || std::filesystem::exists(spec, ignored);
  if (could_be_file || find_preset(spec, net) != nullptr) return;
  std::string names;
  for (const std::string& name : preset_names(net)) names += format_text("{}, ", name);
  fail<UsageError>("there is no {} preset '{}'; give {}a JSON file or an ONNX file", net, spec, names);
}

Net load_net(const std::string& spec, std::string_view name, const Net& main) {
  const auto from_json = [&](std::string_view json) {
    return processing::build_chain(processing::parse_chain(json), name, main);
  };
  if (const Preset* preset = find_preset(spec, name)) {
    const Port input = main.inputs()[0];
    SN_CHECK(name != kPreprocessNet || !input.has_dtype || is_floating(input.dtype),
             "it gives fractions, but the input '{}' of main takes {}", input.name, name_of(input.dtype));
    return from_json(preset->json);
  }
  const FileBytes file = map_file(spec);
  if (spec.ends_with(".json") || file.text().starts_with('{')) return from_json(file.text());
  Net net = std::move(*import_onnx(spec).find_net(kMainNet));
  net.name = name;
  return net;
}

std::string describe_type(const Port& port) {
  return format_text("{} {}", port.has_dtype ? name_of(port.dtype) : "any type",
                     port.has_shape ? format_shape(port.shape) : "of any shape");
}

void check_fit(const Port& given, std::string_view giver, const Port& wanted, std::string_view taker) {
  const auto sizes_fit = [](int64_t a, int64_t b) { return a == b || a < 0 || b < 0; };
  const bool dtype_fits = !given.has_dtype || !wanted.has_dtype || given.dtype == wanted.dtype;
  const bool shape_fits =
      !given.has_shape || !wanted.has_shape || std::ranges::equal(given.shape, wanted.shape, sizes_fit);
  SN_CHECK(dtype_fits && shape_fits, "{} gives {}, but the input '{}' of {} takes {}", giver, describe_type(given),
           wanted.name, taker, describe_type(wanted));
}

/// Gives `tensor`, which `port` describes, the batch axis and the type that `wanted` has. Updates both.
void adapt_output(Net& net, std::string& tensor, Port& port, const Port& wanted) {
  if (port.has_shape && wanted.has_shape && port.shape.size() + 1 == wanted.shape.size()) {
    const std::string axes = format_text("unsqueeze_{}.axes", net.layers.size());
    tensor = net.add("unsqueeze", {tensor, net.add_weight(axes, Tensor::of<int64_t>({1}, {0}))});
    port.shape.insert(port.shape.begin(), 1);
    if (!port.axis_names.empty()) port.axis_names.insert(port.axis_names.begin(), "");
  }
  if (wanted.has_dtype && (!port.has_dtype || port.dtype != wanted.dtype)) {
    tensor = net.add("cast", {tensor}, {{"to", std::string(name_of(wanted.dtype))}});
    port.dtype = wanted.dtype;
    port.has_dtype = true;
  }
}

void connect_preprocess(Net& net, const Net& main) {
  std::vector<Port> ports = net.outputs();
  SN_CHECK(!ports.empty(), "it has no output");
  Texts tensors;
  for (const Layer& layer : net.layers) {
    if (layer.type == "sink") tensors.push_back(layer.inputs.at(0));
  }
  std::erase_if(net.layers, [](const Layer& layer) { return layer.type == "sink"; });
  const std::vector<Port> wanted = main.inputs();
  for (size_t index = 0; index < std::min(ports.size(), wanted.size()); ++index) {
    adapt_output(net, tensors[index], ports[index], wanted[index]);
    check_fit(ports[index], "it", wanted[index], kMainNet);
  }
  for (size_t index = 0; index < ports.size(); ++index) net.add_sink(tensors[index], ports[index]);
}

void check_postprocess(const Net& net, const Net& main) {
  std::vector<Port> wanted = net.inputs();
  std::erase_if(wanted, [](const Port& port) { return port.name.starts_with(kFromPreprocess); });
  const std::vector<Port> given = main.outputs();
  SN_CHECK(wanted.size() <= given.size(), "it has {} inputs, but main has only {} outputs", wanted.size(),
           given.size());
  for (size_t index = 0; index < wanted.size(); ++index) {
    check_fit(given[index], kMainNet, wanted[index], kPostprocessNet);
  }
}

/// Points each unfit_boxes layer at the preprocess Net's fit_picture, or at nothing if there is none.
void bind_boxes(Net& postprocess, const Net* preprocess) {
  const Layer* fit = nullptr;
  if (preprocess != nullptr) {
    const auto found = std::ranges::find(preprocess->layers, "fit_picture", &Layer::type);
    if (found != preprocess->layers.end()) fit = &*found;
  }
  const std::string picture = fit == nullptr ? "" : format_text("{}{}", kFromPreprocess, fit->inputs.at(0));
  Texts former_pictures;
  for (Layer& layer : postprocess.layers) {
    if (layer.type != "unfit_boxes") continue;
    layer.inputs.resize(2);
    former_pictures.push_back(std::exchange(layer.inputs[1], picture));
    layer.params = {};
    for (const std::string_view name : {"size", "keep_ar", "short_side"}) {
      if (const Param* value = fit == nullptr ? nullptr : fit->params.find(name)) layer.params.set(name, *value);
    }
  }
  std::erase_if(postprocess.layers, [&](const Layer& layer) {
    return layer.type == "source" && std::ranges::count(former_pictures, layer.name) > 0;
  });
  if (fit != nullptr && !former_pictures.empty()) {
    const auto after_sources =
        std::ranges::find_if(postprocess.layers, [](const Layer& it) { return it.type != "source"; });
    postprocess.layers.insert(after_sources, {"source", picture, {}, {picture}, {{"dtype", "uint8"}}});
  }
}

void attach(Dnn& dnn, const std::string& spec, std::string_view name) {
  check_spec(spec, name);
  const Net* main = dnn.find_net(kMainNet);
  SN_CHECK(main != nullptr && !main->inputs().empty() && !main->outputs().empty(),
           "a {} Net needs a Net 'main' with an input and an output", name);
  Net net;
  try {
    net = load_net(spec, name, *main);
    if (name == kPreprocessNet) connect_preprocess(net, *main);
    if (name == kPostprocessNet) check_postprocess(net, *main);
    complete_net(net);
  } catch (const Error& error) {
    fail("{} '{}': {}", name, spec, error.what());
  }
  Net* former = dnn.find_net(name);
  (former != nullptr ? *former : dnn.nets.emplace_back()) = std::move(net);
  if (Net* postprocess = dnn.find_net(kPostprocessNet)) bind_boxes(*postprocess, dnn.find_net(kPreprocessNet));
}

}  // namespace

void attach_preprocess(Dnn& dnn, const std::string& spec) { attach(dnn, spec, kPreprocessNet); }
void attach_postprocess(Dnn& dnn, const std::string& spec) { attach(dnn, spec, kPostprocessNet); }

std::vector<std::string> preset_names(std::string_view net) {
  std::vector<std::string> names;
  for (const Preset& preset : kPresets) {
    if (preset.net == net) names.emplace_back(preset.name);
  }
  return names;
}

}  // namespace softneuro
