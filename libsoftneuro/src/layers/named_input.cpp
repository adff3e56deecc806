#include "layers/named_input.hpp"

#include <algorithm>

namespace softneuro {

const NamedInput& NamedInput::expect_dtype(DType dtype) const {
  SN_CHECK(view_ == nullptr || view_->dtype == dtype, "'{}' must be {}, not {}", name_, name_of(dtype),
           name_of(view_->dtype));
  return *this;
}

const NamedInput& NamedInput::expect_floating() const {
  SN_CHECK(view_ == nullptr || is_floating(view_->dtype), "'{}' must have a floating-point type, not {}", name_,
           name_of(view_->dtype));
  return *this;
}

const NamedInput& NamedInput::expect_integral() const {
  SN_CHECK(view_ == nullptr || (!is_floating(view_->dtype) && view_->dtype != DType::kBool),
           "'{}' must have an integer type, not {}", name_, name_of(view_->dtype));
  return *this;
}

const NamedInput& NamedInput::expect_rank(int rank) const {
  SN_CHECK(view_ == nullptr || view_->rank() == rank, "'{}' must have rank {}, but its shape is {}", name_, rank,
           format_shape(view_->shape));
  return *this;
}

const NamedInput& NamedInput::expect_shape(const Shape& shape) const {
  SN_CHECK(view_ == nullptr || std::ranges::equal(view_->shape, shape), "'{}' must have shape {}, not {}", name_,
           format_shape(shape), format_shape(view_->shape));
  return *this;
}

int64_t NamedInput::integer(int64_t if_left_out) const {
  if (view_ == nullptr) return if_left_out;
  expect_integral().expect_one_element();
  return view_->to_ints()[0];
}

double NamedInput::real() const {
  expect_one_element();
  return view_->to_reals()[0];
}

void NamedInput::expect_one_element() const {
  SN_CHECK(view_ != nullptr, "'{}' is missing", name_);
  SN_CHECK(view_->count() == 1, "'{}' must be one number, but its shape is {}", name_, format_shape(view_->shape));
}

}  // namespace softneuro
