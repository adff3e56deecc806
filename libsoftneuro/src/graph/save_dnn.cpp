// Parts are built in separate statements, never as a call's arguments, so that every compiler writes the same bytes.
#include <map>

#include "format/container.hpp"
#include "format/dnn_generated.h"
#include "format/error.hpp"
#include "graph/check.hpp"
#include "softneuro/dnn.hpp"

namespace softneuro {
namespace {

namespace schema = format::schema;
using flatbuffers::Offset;

static_assert(static_cast<int>(schema::DType::MAX) + 1 == kDTypeCount);
static_assert(static_cast<size_t>(schema::Value::MAX) == std::variant_size_v<Param>);

/// Gives one blob to all the weights that share their elements.
class BlobList {
 public:
  uint32_t index_of(const Tensor& tensor) {
    const auto [entry, added] = indices_.try_emplace({tensor.data(), tensor.byte_size()}, blobs_.size());
    if (added) blobs_.push_back({{tensor.data(), tensor.byte_size()}, tensor.owner()});
    return entry->second;
  }
  const std::vector<format::Section>& blobs() const { return blobs_; }

 private:
  std::map<std::pair<const std::byte*, size_t>, uint32_t> indices_;
  std::vector<format::Section> blobs_;
};

/// Builds one FlatBuffer, which lives as long as the encoder does.
class Encoder {
 public:
  explicit Encoder(BlobList& blobs) : blobs_(blobs) {}

  format::Section metadata(const Dnn& dnn) {
    const auto nets = list(dnn.nets);
    const auto labels = list(dnn.labels);
    return finish(schema::CreateMetadata(builder_, nets, labels));
  }
  format::Section tuning(const Dnn& dnn) { return finish(schema::CreateTunings(builder_, list(dnn.tunings))); }

 private:
  template <class Root>
  format::Section finish(Offset<Root> root) {
    builder_.Finish(root);
    return {std::as_bytes(std::span(builder_.GetBufferPointer(), builder_.GetSize()))};
  }

  /// FlatBuffers only asserts its limit on size.
  void expect_room(size_t bytes) const {
    constexpr size_t kLimit = size_t{1} << 30;
    SN_CHECK(builder_.GetSize() + bytes < kLimit, "its names and parameters take more than 1 GiB");
  }

  Offset<flatbuffers::String> encode(const std::string& text) {
    expect_room(text.size());
    return builder_.CreateString(text);
  }

  template <class T>
  Offset<flatbuffers::Vector<T>> numbers(const std::vector<T>& values) {
    expect_room(values.size() * sizeof(T));
    return builder_.CreateVector(values);
  }

  Offset<schema::Ints> encode(const Ints& values) { return schema::CreateInts(builder_, numbers(values)); }

  Offset<void> value(int64_t integer) { return schema::CreateInt(builder_, integer).Union(); }
  Offset<void> value(double real) { return schema::CreateReal(builder_, numbers(Reals{real})).Union(); }
  Offset<void> value(const std::string& text) { return schema::CreateText(builder_, encode(text)).Union(); }
  Offset<void> value(const Ints& ints) { return encode(ints).Union(); }
  Offset<void> value(const Reals& reals) { return schema::CreateReals(builder_, numbers(reals)).Union(); }
  Offset<void> value(const Texts& texts) { return schema::CreateTexts(builder_, list(texts)).Union(); }
  Offset<void> value(const Subnet& subnet) {
    SN_CHECK(subnet != nullptr, "a layer has a null Net as a parameter");
    SN_CHECK(++depth_ <= format::kMaxNetDepth, "its Nets are nested more than {} deep", format::kMaxNetDepth);
    const Offset<schema::Net> net = encode(*subnet);
    --depth_;
    return net.Union();
  }

  Offset<schema::Param> encode(const Params::Entry& entry) {
    const auto name = encode(entry.first);
    const auto kind = static_cast<schema::Value>(entry.second.index() + 1);  // the union's 0 is NONE
    const auto stored = std::visit([this](const auto& alternative) { return this->value(alternative); }, entry.second);
    return schema::CreateParam(builder_, name, kind, stored);
  }

  Offset<schema::Layer> encode(const Layer& layer) {
    const auto type = encode(layer.type);
    const auto name = encode(layer.name);
    const auto inputs = list(layer.inputs);
    const auto outputs = list(layer.outputs);
    const auto params = list(layer.params);
    return schema::CreateLayer(builder_, type, name, inputs, outputs, params);
  }

  Offset<schema::Quantization> encode(const Quantization& quantization) {
    const auto scales = numbers(quantization.scales);
    const auto zero_points = numbers(quantization.zero_points);
    return schema::CreateQuantization(builder_, scales, zero_points, quantization.axis);
  }

  Offset<schema::Weight> encode(const std::pair<const std::string, Tensor>& weight) {
    const Tensor& tensor = weight.second;
    SN_CHECK(tensor.defined(), "weight '{}' has no data", weight.first);
    const auto name = encode(weight.first);
    const auto shape = numbers(tensor.shape());
    Offset<schema::Quantization> quantization;
    if (tensor.quantization() != nullptr) quantization = encode(*tensor.quantization());
    const auto dtype = static_cast<schema::DType>(tensor.dtype());
    return schema::CreateWeight(builder_, name, dtype, shape, blobs_.index_of(tensor), quantization);
  }

  Offset<schema::Net> encode(const Net& net) {
    const auto name = encode(net.name);
    const auto layers = list(net.layers);
    const auto weights = list(net.weights);
    return schema::CreateNet(builder_, name, layers, weights);
  }

  Offset<schema::TunedChoice> encode(const TunedChoice& choice) {
    const auto layers = numbers(choice.layers);
    const auto descriptor = encode(choice.descriptor);
    const auto plugin = encode(choice.plugin);
    const auto settings = list(choice.settings);
    return schema::CreateTunedChoice(builder_, layers, descriptor, plugin, settings);
  }

  Offset<schema::Tuning> encode(const Tuning& tuning) {
    const auto machine = encode(tuning.machine);
    const auto plugins = encode(tuning.plugins);
    const auto input_shapes = list(tuning.input_shapes);
    const auto choices = list(tuning.choices);
    return schema::CreateTuning(builder_, machine, plugins, tuning.threads, input_shapes, choices);
  }

  template <class Range>
  auto list(const Range& items) -> Offset<flatbuffers::Vector<decltype(encode(*items.begin()))>> {
    std::vector<decltype(encode(*items.begin()))> offsets;
    offsets.reserve(std::ranges::distance(items));
    for (const auto& item : items) offsets.push_back(encode(item));
    return builder_.CreateVector(offsets);
  }

  BlobList& blobs_;
  flatbuffers::FlatBufferBuilder builder_;
  int depth_ = 0;
};

}  // namespace

void save_dnn(const Dnn& dnn, const std::filesystem::path& path) try {
  for (const Net& net : dnn.nets) SN_CHECK(dnn.find_net(net.name) == &net, "two Nets are named '{}'", net.name);
  BlobList blobs;
  Encoder metadata(blobs);
  Encoder tuning(blobs);
  format::write_container({metadata.metadata(dnn), tuning.tuning(dnn), blobs.blobs()}, path);
} catch (const format::FileError& error) {
  throw Error(error.what());
} catch (const Error& error) {
  fail("can't write '{}': {}", path.string(), error.what());
}

}  // namespace softneuro
