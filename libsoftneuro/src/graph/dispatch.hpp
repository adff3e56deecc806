// From a DType to a C++ type: dispatch(Floats{}, dtype, [&]<class T>() { ... }).
#pragma once

#include <cstdint>

#include "graph/check.hpp"
#include "softneuro/tensor.hpp"

namespace softneuro {

template <class... Types>
struct TypeList {};

using Floats = TypeList<float, double>;
using Integers = TypeList<int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t>;
using Numbers = TypeList<float, double, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t>;
using AllTypes = TypeList<float, double, Float16, BFloat16, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t,
                          uint32_t, uint64_t, bool>;

/// Throws if `dtype` is not in the list.
template <class... Types, class Body>
void dispatch(TypeList<Types...> /*types*/, DType dtype, Body&& body) {
  const bool found = ((dtype == dtype_of<Types>() && (body.template operator()<Types>(), true)) || ...);
  SN_CHECK(found, "{} is not supported", name_of(dtype));
}

/// For code that only moves elements: T is the unsigned integer of the same size.
template <class Body>
void dispatch_size(DType dtype, Body&& body) {
  switch (size_of(dtype)) {
    case 1:
      return body.template operator()<uint8_t>();
    case 2:
      return body.template operator()<uint16_t>();
    case 4:
      return body.template operator()<uint32_t>();
    default:
      return body.template operator()<uint64_t>();
  }
}

}  // namespace softneuro
