#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "softneuro/tensor.hpp"

namespace softneuro {

struct Net;

using Ints = std::vector<int64_t>;
using Reals = std::vector<double>;
using Texts = std::vector<std::string>;
/// The body of a control-flow layer. It is closed: all that it reads are its own sources and weights.
using Subnet = std::shared_ptr<const Net>;
/// Flags are the integers 0 and 1.
using Param = std::variant<int64_t, double, std::string, Ints, Reals, Texts, Subnet>;

/// A layer's parameters by name. The getters throw if the name is absent or holds another kind of value.
class Params {
 public:
  using Entry = std::pair<std::string, Param>;

  Params() = default;
  Params(std::initializer_list<Entry> entries);
  Params(const Params&);
  Params(Params&&) noexcept;
  Params& operator=(const Params&);
  Params& operator=(Params&&) noexcept;
  ~Params();

  void set(std::string_view name, Param value);
  const Param* find(std::string_view name) const;

  int64_t integer(std::string_view name) const;
  bool flag(std::string_view name) const { return integer(name) != 0; }
  double real(std::string_view name) const;
  const std::string& text(std::string_view name) const;
  const Ints& ints(std::string_view name) const;
  const Reals& reals(std::string_view name) const;
  const Texts& texts(std::string_view name) const;
  const Subnet& subnet(std::string_view name) const;

  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

 private:
  std::vector<Entry> entries_;
};

/// One operation. Tensors go by name: an input is an earlier layer's output, one of the Net's weights, or "" for an
/// optional input that is left out. A parameter that is left out takes its default.
struct Layer {
  std::string type;
  std::string name = {};
  std::vector<std::string> inputs = {};
  std::vector<std::string> outputs = {};
  Params params = {};
};

/// An input or output of a Net, as far as the Net declares it.
struct Port {
  std::string name;
  DType dtype = DType::kFloat32;
  Shape shape = {};       ///< -1 for an axis of any size
  Texts axis_names = {};  ///< none, or one for each axis
  bool has_dtype = true;
  bool has_shape = true;  ///< false if even the rank is open
};

/// A graph of Layers, each after those that it reads. Its inputs are its `source` layers and its outputs its `sink`
/// layers, in order.
struct Net {
  std::string name = {};
  std::vector<Layer> layers = {};
  std::map<std::string, Tensor, std::less<>> weights = {};

  /// These three return the name of the tensor that they add.
  std::string add_source(const Port& port);
  std::string add_weight(const std::string& weight_name, Tensor tensor);
  std::string add(const std::string& type, std::vector<std::string> layer_inputs, Params params = {});
  /// Makes `tensor` an output, under the port's name or, with no port, its own.
  void add_sink(const std::string& tensor);
  void add_sink(const std::string& tensor, const Port& port);

  std::vector<Port> inputs() const;
  std::vector<Port> outputs() const;
};

}  // namespace softneuro
