#include "layers/promotion.hpp"

#include <utility>

#include "graph/check.hpp"

namespace softneuro {
namespace {

enum class Kind : uint8_t { kBool, kInteger, kFloat };

Kind kind_of(DType dtype) {
  if (dtype == DType::kBool) return Kind::kBool;
  return is_floating(dtype) ? Kind::kFloat : Kind::kInteger;
}

bool is_unsigned(DType dtype) { return dtype >= DType::kUInt8 && dtype <= DType::kUInt64; }

}  // namespace

DType promote_types(DType a, DType b) {
  if (a == b) return a;
  if (kind_of(a) != kind_of(b)) return kind_of(a) > kind_of(b) ? a : b;
  if (is_floating(a) && size_of(a) == size_of(b)) return DType::kFloat32;  // float16 and bfloat16
  if (is_unsigned(a) == is_unsigned(b)) return size_of(a) > size_of(b) ? a : b;
  if (is_unsigned(a)) std::swap(a, b);
  SN_CHECK(b != DType::kUInt64, "no type holds both {} and uint64", name_of(a));
  if (size_of(a) > size_of(b)) return a;
  if (b == DType::kUInt8) return DType::kInt16;
  return b == DType::kUInt16 ? DType::kInt32 : DType::kInt64;
}

DType promote_operands(std::span<const TensorView> operands) {
  DType tensors = DType::kBool;  // which yields to every type
  DType scalars = DType::kBool;
  for (const TensorView& operand : operands) {
    DType& group = operand.rank() > 0 ? tensors : scalars;
    if (operand.present) group = promote_types(group, operand.dtype);
  }
  return kind_of(scalars) > kind_of(tensors) ? scalars : tensors;
}

bool can_store(DType result, DType to) { return kind_of(result) <= kind_of(to); }

}  // namespace softneuro
