// What defines a layer type: its inputs, outputs and parameters, its shape rule, and its naive routine.
//
// A file in this folder defines one type or a close family, and ends with a LayerRegistration. The shape rule does
// all the checking that needs no data, so that every routine, naive or plugin, may trust shapes and parameters.
// Errors are thrown with SN_CHECK; the caller adds the layer's name.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "graph/check.hpp"
#include "graph/view.hpp"
#include "softneuro/net.hpp"

namespace softneuro {

struct TensorType {
  DType dtype = DType::kFloat32;
  Shape shape = {};
};
using TensorTypes = std::vector<TensorType>;

/// What a layer is applied to. While planning, only the inputs whose slot is kReadWhilePlanning have data.
struct Operands {
  const Params& params;
  std::span<const TensorView> inputs;
  size_t output_count;

  bool has(size_t input) const { return input < inputs.size() && inputs[input].present; }
  const TensorView& operator[](size_t input) const { return inputs[input]; }
};
using Outputs = std::span<const TensorView>;

enum SlotFlags : uint8_t {
  kOptional = 1,
  kVariadic = 2,           ///< last slot only: one or more, or with kOptional any number
  kReadWhilePlanning = 4,  ///< the shape rule reads the elements, as reshape reads its `shape`
  kShapeOnly = 8,          ///< only the type and shape are ever read; the view has no data
};

struct Slot {
  std::string_view name;
  int flags = 0;
};

struct ParamSpec {
  enum Presence : uint8_t { kDefaulted, kRequired, kMayBeAbsent };

  std::string_view name;
  Param value;  ///< the default, or with another presence just an example of the kind
  Presence presence = kDefaulted;
};

/// How the tensors lie when the naive routine gets them.
enum class NaiveLayout : uint8_t {
  kRowMajor,  ///< all dense and row-major
  /// Input 0 and output 0 are [N, C, spatial...], dense with channels first or last as the descriptor says: follow
  /// their strides. The others are dense and row-major.
  kChannels,
  /// Any strides on any tensor. Outputs take the memory order of the first input of their shape.
  kStrided,
  /// As kStrided, and element i of output 0 needs only element i of the inputs, so it may overwrite one.
  kElementwise,
};

/// Where an output lies within input 0, in elements.
struct Window {
  Strides strides;
  int64_t offset = 0;
};

/// Runs the Nets among a control-flow layer's parameters. Inputs and results are in the order of sources and sinks.
class SubnetRunner {
 public:
  virtual std::vector<Tensor> run(std::string_view param, std::span<const Tensor> inputs) const = 0;

 protected:
  ~SubnetRunner() = default;
};

/// A type has `infer` and `run`, or `infer` and `view`, or `run_dynamic` alone.
struct LayerType {
  std::string_view name;
  std::string_view summary;  ///< one line for the manual
  std::vector<Slot> inputs = {{"x"}};
  std::vector<Slot> outputs = {{"y"}};
  std::vector<ParamSpec> params = {};

  /// Optional. Rewrites the parameters for these inputs, so that all that follows sees one plain form: axes not
  /// negative, lists at full length, padding explicit. Plugins get the result.
  void (*resolve)(const Operands&, Params& resolved) = nullptr;
  /// Checks the operands and gives the outputs' types. Those past `output_count` are ignored.
  TensorTypes (*infer)(const Operands&) = nullptr;

  /// The naive routine: the plain reference. It isn't called when every output is empty, but an input may be.
  void (*run)(const Operands&, Outputs) = nullptr;
  NaiveLayout layout = NaiveLayout::kRowMajor;
  /// Unless set, `run` sees float32 wherever the graph has float16 or bfloat16, in inputs and outputs alike.
  bool sees_half_types = false;

  /// For a layer that only picks or rearranges the elements of input 0, whose strides are set: where output `index`
  /// lies. May give up, unless the input is dense and row-major. Not called for an empty output.
  std::optional<Window> (*view)(const Operands&, size_t index, const Shape& output) = nullptr;

  /// For a layer whose output shapes are known only once it has run. A plan splits here. Left-out inputs are
  /// undefined tensors, and the types are the graph's own.
  std::vector<Tensor> (*run_dynamic)(const Params&, std::span<const Tensor> inputs, size_t output_count,
                                     const SubnetRunner&) = nullptr;

  /// For profiles. By default, one operation per element of output 0.
  double (*flops)(const Operands&, const TensorTypes& outputs) = nullptr;

  /// The flags of the slot that input `index` falls in.
  int input_flags(size_t index) const { return inputs[std::min(index, inputs.size() - 1)].flags; }
};

struct LayerRegistration {
  LayerRegistration(std::initializer_list<LayerType> types);
};

/// Null if there is no such type.
const LayerType* find_layer_type(std::string_view name);
/// By name.
std::vector<const LayerType*> all_layer_types();

/// Maps an axis in [-rank, rank) to [0, rank), and throws on any other.
int normalize_axis(int64_t axis, int rank);

}  // namespace softneuro
