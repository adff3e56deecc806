#include "runtime/tensor_recycler.hpp"

#include <gtest/gtest.h>

namespace softneuro {
namespace {

const Shape kLarge{100, 1000};

TEST(TensorRecycler, ReusesMemoryOnlyOnceEveryCopyIsGone) {
  TensorRecycler recycler;
  Tensor first = recycler.allocate(DType::kFloat32, kLarge);
  const std::byte* memory = first.data();
  Tensor copy = first.reshaped({1000, 100});
  first = {};
  const Tensor second = recycler.allocate(DType::kFloat32, kLarge);
  EXPECT_NE(second.data(), memory);
  copy = {};
  EXPECT_EQ(recycler.allocate(DType::kFloat32, {101, 1000}).data(), memory);
}

TEST(TensorRecycler, ATensorOutlivesIt) {
  const Tensor tensor = TensorRecycler().allocate(DType::kInt32, kLarge);
  tensor.values<int32_t>().back() = 7;
  EXPECT_EQ(tensor.clone().values<int32_t>().back(), 7);
}

}  // namespace
}  // namespace softneuro
