// The container vouches for the bytes and the FlatBuffers' structure, and a Session for the layers. In between, this
// file checks what checksums can't, since whoever crafts a file can also compute them.
#include <algorithm>
#include <cstring>
#include <set>

#include "format/container.hpp"
#include "format/dnn_generated.h"
#include "format/error.hpp"
#include "graph/check.hpp"
#include "softneuro/dnn.hpp"

namespace softneuro {
namespace {

namespace schema = format::schema;
template <class T>
using Tables = flatbuffers::Vector<flatbuffers::Offset<T>>;

/// Far more than any layer has. Params looks names up one by one, so a list without limit would take for ever.
constexpr size_t kMaxParams = 1024;

/// Bools are used in place, and a byte above 1 is no bool.
Tensor with_valid_bools(const Tensor& tensor) {
  const auto is_valid = [](std::byte byte) { return byte <= std::byte{1}; };
  if (tensor.dtype() != DType::kBool || std::all_of(tensor.data(), tensor.data() + tensor.count(), is_valid)) {
    return tensor;
  }
  return Tensor(DType::kUInt8, tensor.shape(), tensor.data()).converted(DType::kBool);
}

class Decoder {
 public:
  explicit Decoder(const format::Container& container)
      : container_(container), unread_(container.metadata.bytes.size() + container.tuning.bytes.size()) {}

  Dnn dnn() {
    const auto* metadata = flatbuffers::GetRoot<schema::Metadata>(container_.metadata.bytes.data());
    const auto* tunings = flatbuffers::GetRoot<schema::Tunings>(container_.tuning.bytes.data());
    Dnn dnn{list(metadata->nets()), list(metadata->labels()), list(tunings->entries())};
    std::set<std::string_view> names;
    for (const Net& net : dnn.nets) SN_CHECK(names.insert(net.name).second, "two Nets are named '{}'", net.name);
    return dnn;
  }

 private:
  /// Offsets may point at one part many times over, and so make a small file decode to any size. save_dnn shares no
  /// parts, so a sound file never yields more bytes than it has.
  void consume(size_t bytes) {
    SN_CHECK(bytes <= unread_, "parts of its metadata overlap");
    unread_ -= bytes;
  }

  std::string decode(const flatbuffers::String* text) {
    consume(text->size());
    return text->str();
  }

  template <class T>
  std::vector<T> numbers(const flatbuffers::Vector<T>* stored) {
    consume(stored->size() * sizeof(T));
    std::vector<T> values(stored->size());
    // As bytes, because older verifiers don't check the elements' alignment.
    if (!values.empty()) std::memcpy(values.data(), stored->Data(), values.size() * sizeof(T));
    return values;
  }

  Ints decode(const schema::Ints* ints) { return numbers(ints->values()); }

  double real(const schema::Real* stored) {
    SN_CHECK(stored->value()->size() == 1, "a real parameter does not hold one number");
    return numbers(stored->value())[0];
  }

  Subnet subnet(const schema::Net* stored) {
    SN_CHECK(++depth_ <= format::kMaxNetDepth, "its Nets are nested more than {} deep", format::kMaxNetDepth);
    auto net = std::make_shared<const Net>(decode(stored));
    --depth_;
    return net;
  }

  Param value(const schema::Param* param) {
    if (const auto* integer = param->value_as_Int()) return integer->value();
    if (const auto* number = param->value_as_Real()) return real(number);
    if (const auto* text = param->value_as_Text()) return decode(text->value());
    if (const auto* ints = param->value_as_Ints()) return decode(ints);
    if (const auto* reals = param->value_as_Reals()) return numbers(reals->values());
    if (const auto* texts = param->value_as_Texts()) return list(texts->values());
    if (const auto* net = param->value_as_Net()) return subnet(net);
    fail("parameter '{}' is of an unknown kind", param->name()->str());
  }

  Params params(const Tables<schema::Param>* stored) {
    SN_CHECK(stored->size() <= kMaxParams, "a layer has {} parameters; the limit is {}", stored->size(), kMaxParams);
    Params params;
    for (const schema::Param* param : *stored) params.set(decode(param->name()), value(param));
    return params;
  }

  Layer decode(const schema::Layer* layer) {
    return {decode(layer->type()), decode(layer->name()), list(layer->inputs()), list(layer->outputs()),
            params(layer->params())};
  }

  Tensor tensor(const schema::Weight* weight) try {
    SN_CHECK(weight->dtype() <= schema::DType::MAX, "its data type is unknown");
    SN_CHECK(weight->blob() < container_.blobs.size(), "there is no blob {}", weight->blob());
    const auto dtype = static_cast<DType>(weight->dtype());
    const Shape shape = numbers(weight->shape());
    const auto& [bytes, owner] = container_.blobs[weight->blob()];
    SN_CHECK(element_count(shape) * size_of(dtype) == bytes.size(), "{} bytes don't fit {} of shape {}", bytes.size(),
             name_of(dtype), format_shape(shape));
    Tensor tensor = with_valid_bools(Tensor(dtype, shape, const_cast<std::byte*>(bytes.data()), owner));
    if (const schema::Quantization* stored = weight->quantization()) {
      tensor.set_quantization({numbers(stored->scales()), numbers(stored->zero_points()), stored->axis()});
    }
    return tensor;
  } catch (const Error& error) {
    fail("weight '{}': {}", weight->name()->str(), error.what());
  }

  Net decode(const schema::Net* stored) {
    Net net{decode(stored->name()), list(stored->layers())};
    for (const schema::Weight* weight : *stored->weights()) net.add_weight(decode(weight->name()), tensor(weight));
    return net;
  }

  TunedChoice decode(const schema::TunedChoice* choice) {
    return {numbers(choice->layers()), decode(choice->descriptor()), decode(choice->plugin()),
            params(choice->settings())};
  }

  Tuning decode(const schema::Tuning* tuning) {
    return {decode(tuning->machine()), decode(tuning->plugins()), tuning->threads(), list(tuning->input_shapes()),
            list(tuning->choices())};
  }

  template <class T>
  auto list(const Tables<T>* stored) -> std::vector<decltype(decode(stored->Get(0)))> {
    consume(stored->size() * sizeof(flatbuffers::uoffset_t));
    std::vector<decltype(decode(stored->Get(0)))> items;
    items.reserve(stored->size());
    for (const T* item : *stored) items.push_back(decode(item));
    return items;
  }

  const format::Container& container_;
  size_t unread_;
  int depth_ = 0;
};

}  // namespace

Dnn load_dnn(const std::filesystem::path& path) try {
  const format::Container container = format::read_container(path);
  Dnn dnn = Decoder(container).dnn();
  format::release_pages(container.metadata.owner, container.metadata.bytes);
  return dnn;
} catch (const format::FileError& error) {
  throw Error(error.what());
} catch (const Error& error) {
  fail("'{}' is damaged: {}", path.string(), error.what());
}

}  // namespace softneuro
