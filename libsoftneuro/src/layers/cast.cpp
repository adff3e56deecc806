#include "layers/layer_type.hpp"

namespace softneuro {
namespace {

TensorTypes infer_cast(const Operands& operands) {
  return {{parse_dtype(operands.params.text("to")), operands[0].to_shape()}};
}

TensorTypes infer_cast_like(const Operands& operands) { return {{operands[1].dtype, operands[0].to_shape()}}; }

TensorTypes infer_bit_cast(const Operands& operands) {
  TensorTypes types = infer_cast(operands);
  SN_CHECK(size_of(types[0].dtype) == size_of(operands[0].dtype), "{} and {} differ in size",
           name_of(operands[0].dtype), name_of(types[0].dtype));
  return types;
}

/// The routine of an element-wise layer may be given its input as its output.
void convert(const TensorView& from, const TensorView& to) {
  if (from.data != to.data || from.dtype != to.dtype) copy_elements(from, to);
}

void run_cast(const Operands& operands, Outputs outputs) { convert(operands[0], outputs[0]); }

void run_bit_cast(const Operands& operands, Outputs outputs) {
  TensorView bits = operands[0];
  bits.dtype = outputs[0].dtype == DType::kBool ? DType::kUInt8 : outputs[0].dtype;  // a bool is only ever 0 or 1
  convert(bits, outputs[0]);
}

const LayerRegistration kRegistration{
    {.name = "cast",
     .summary = "Converts to type `to`. Floats round towards zero to integers, NaN gives 0, and narrowing wraps",
     .params = {{"to", "", ParamSpec::kRequired}},
     .infer = infer_cast,
     .run = run_cast,
     .layout = NaiveLayout::kElementwise,
     .sees_half_types = true},
    {.name = "cast_like",
     .summary = "Converts to the type of another tensor",
     .inputs = {{"x"}, {"like", kShapeOnly}},
     .infer = infer_cast_like,
     .run = run_cast,
     .layout = NaiveLayout::kStrided,
     .sees_half_types = true},
    {.name = "bit_cast",
     .summary = "The same bits as type `to`, which has the same size",
     .params = {{"to", "", ParamSpec::kRequired}},
     .infer = infer_bit_cast,
     .run = run_bit_cast,
     .layout = NaiveLayout::kElementwise,
     .sees_half_types = true},
};

}  // namespace
}  // namespace softneuro
