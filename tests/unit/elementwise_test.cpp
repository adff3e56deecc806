#include <cmath>

#include "layers/promotion.hpp"
#include "softneuro/session.hpp"
#include "unit/single_layer.hpp"

namespace softneuro::single_layer {
namespace {

using enum DType;
using testing::DoubleNear;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsNan;
using testing::Pointwise;

TEST(Elementwise, AddScalesItsSecondOperand) {
  EXPECT_THAT(values_of("add", {ramp({8}), floats({1, 1, 1, 2, 2, 2, 3, 3})}, {{"alpha", 1.2}}),
              Pointwise(DoubleNear(1e-6), Reals{1.2, 2.2, 3.2, 5.4, 6.4, 7.4, 9.6, 10.6}));
  EXPECT_THAT(values_of("add", {ints({5}), ints({2})}, {{"alpha", -3}}), ElementsAre(-1));
  EXPECT_THAT(refusal_of("add", {ints({5}), ints({2})}, {{"alpha", 1.2}}), HasSubstr("whole number"));
}

TEST(Elementwise, GreaterTakesAScalar) {
  const Tensor result = result_of("greater", {ramp({8})}, {{"scalar", 3.5}});
  EXPECT_EQ(result.dtype(), kBool);
  EXPECT_THAT(reals_of(result), ElementsAre(0, 0, 0, 0, 1, 1, 1, 1));
  EXPECT_THAT(refusal_of("greater", {ramp({8})}), HasSubstr("either"));
  EXPECT_THAT(refusal_of("greater", {ramp({8}), ramp({8})}, {{"scalar", 1}}), HasSubstr("either"));
}

TEST(Elementwise, AScalarIsCastToTheOperandsType) {
  EXPECT_THAT(values_of("greater", {ints({-1, 0, 1})}, {{"scalar", -0.5}}), ElementsAre(0, 0, 1));
  EXPECT_THAT(values_of("equal", {list(kFloat16, {0.1})}, {{"scalar", 0.1}}), ElementsAre(1));
}

TEST(Elementwise, Silu) {
  const Reals x{-1000, -3, -0.5, 0, 2, 1000};
  Reals expected;
  for (const double value : x) expected.push_back(value / (1 + std::exp(-value)));
  EXPECT_THAT(values_of("silu", {floats(x)}), Pointwise(DoubleNear(1e-6), expected));
}

TEST(Elementwise, AnInPlaceResultMustFitItsOperand) {
  const Params in_place{{"in_place", 1}};
  const Tensor mask = result_of("greater", {ramp({3}, kFloat16), floats({1})}, in_place);
  EXPECT_EQ(mask.dtype(), kFloat16);
  EXPECT_THAT(reals_of(mask), ElementsAre(0, 0, 1));
  EXPECT_THAT(refusal_of("add", {ramp({3}), ramp({2, 3})}, in_place), HasSubstr("doesn't fit"));
  EXPECT_THAT(refusal_of("add", {ints({1}), floats({1})}, in_place), HasSubstr("can't be stored as int64"));
  EXPECT_THAT(refusal_of("sqrt", {ints({4})}, in_place), HasSubstr("can't be stored as int64"));
}

TEST(Elementwise, InPlaceSparesWhatIsReadElsewhere) {
  Net net{.name = "main"};
  const std::string x = net.add_source({.name = "x", .shape = {4}});
  const std::string sum = net.add("add", {x, x}, {{"alpha", 0.5}, {"in_place", 1}});
  net.add_sink(net.add("greater", {sum}, {{"scalar", 2}, {"in_place", 1}}));
  net.add_sink(sum);
  Dnn dnn;
  dnn.nets.push_back(net);
  const Tensor input = ramp({4});
  const Tensors outputs = Session(dnn).run(input);
  EXPECT_EQ(outputs[0].dtype(), kFloat32);
  EXPECT_THAT(reals_of(outputs[0]), ElementsAre(0, 0, 1, 1));
  EXPECT_THAT(reals_of(outputs[1]), ElementsAre(0, 1.5, 3, 4.5));
  EXPECT_THAT(reals_of(input), ElementsAre(0, 1, 2, 3));
}

TEST(Elementwise, TheOutputTypeAppliesAfterThePromotedOne) {
  const Tensor sum = result_of("add", {list(kInt8, {100}), list(kInt8, {100})}, {{"output_type", "float32"}});
  EXPECT_EQ(sum.dtype(), kFloat32);
  EXPECT_THAT(reals_of(sum), ElementsAre(-56));
  EXPECT_EQ(result_of("greater", {ramp({2}), ramp({2})}, {{"output_type", "int16"}}).dtype(), kInt16);
  EXPECT_THAT(refusal_of("add", {ramp({2}), ramp({2})}, {{"output_type", "int32"}}), HasSubstr("can't be stored"));
}

TEST(Elementwise, MixedTypesPromote) {
  const DType cases[][3] = {{kBool, kUInt8, kUInt8},        {kInt8, kUInt8, kInt16},         {kInt32, kUInt8, kInt32},
                            {kInt64, kFloat16, kFloat16},   {kFloat16, kBFloat16, kFloat32}, {kInt8, kUInt32, kInt64},
                            {kFloat32, kFloat64, kFloat64}, {kUInt16, kUInt64, kUInt64}};
  for (const auto& [a, b, promoted] : cases) {
    EXPECT_EQ(result_of("add", {ramp({2}, a), ramp({2}, b)}).dtype(), promoted);
    EXPECT_EQ(promote_types(b, a), promoted);
  }
  EXPECT_THAT(refusal_of("add", {ints({1}), ramp({1}, kUInt64)}), HasSubstr("no type holds"));
  EXPECT_THAT(values_of("greater", {ints({2049}), list(kFloat16, {2048})}), ElementsAre(0));
  EXPECT_EQ(result_of("exp", {ints({1})}).dtype(), kFloat32);
}

TEST(Elementwise, AnOperandOfRankZeroPromotesOnlyToAHigherKind) {
  EXPECT_EQ(result_of("mul", {ramp({2}, kFloat16), Tensor::scalar(2.0)}).dtype(), kFloat16);
  EXPECT_EQ(result_of("mul", {ints({1}), Tensor::scalar(2.0)}).dtype(), kFloat64);
}

TEST(Elementwise, RunsOnEveryType) {
  for (int index = 0; index < kDTypeCount; ++index) {
    const auto dtype = static_cast<DType>(index);
    const Tensor a = list(dtype, {0, 1, 1});
    const Tensor b = list(dtype, {0, 0, 1});
    const Tensor sum = result_of("add", {a, b});
    EXPECT_EQ(sum.dtype(), dtype);
    EXPECT_THAT(reals_of(sum), ElementsAre(0, 1, dtype == kBool ? 1 : 2));
    EXPECT_THAT(values_of("greater", {a, b}), ElementsAre(0, 1, 0));
    EXPECT_THAT(values_of("where", {list(kBool, {1, 0, 0}), a, b}), ElementsAre(0, 0, 1));
    EXPECT_THAT(values_of("clip", {a}, {{"min", -1}, {"max", 0}}), Each(0));
  }
}

TEST(Elementwise, Broadcasts) {
  EXPECT_THAT(values_of("madd", {ramp({2, 1}), floats({1, 2, 3}), Tensor::scalar(10.0F)}),
              ElementsAre(10, 10, 10, 11, 12, 13));
  EXPECT_EQ(result_of("add", {ramp({0, 1}), ramp({3})}).shape(), (Shape{0, 3}));
  EXPECT_THAT(refusal_of("add", {ramp({2, 3}), ramp({2})}), HasSubstr("2x3 and 2 don't broadcast"));
  EXPECT_THAT(refusal_of("add", {ramp({0}), ramp({2})}), HasSubstr("don't broadcast"));
}

TEST(Elementwise, TakesAnyStrides) {
  expect_any_strides("sub", {ramp({300, 3}), ramp({300, 1}, kInt16)});
  expect_any_strides("where", {ramp({4, 1, 1}, kBool), ramp({4, 3, 2}, kFloat16), ramp({2}, kFloat16)});
  expect_any_strides("cast", {ramp({4, 3, 2})}, {{"to", "uint8"}});
}

TEST(Elementwise, MayOverwriteAnInput) {
  for (const DType dtype : {kFloat32, kInt16}) {
    const ViewedTensor x(ramp({1000}, dtype));
    const TensorView views[] = {x.view(), x.view()};
    const Reals expected = values_of("add", {x.tensor(), x.tensor()});
    find_layer_type("add")->run({{{"alpha", 1.0}}, views, 1}, {views, 1});
    EXPECT_EQ(reals_of(x.tensor()), expected);
  }
}

TEST(Elementwise, IntegersWrapAndNeverTrap) {
  const Tensors division{ints({7, -7, kLowest, 5}), ints({-2, 2, -1, 0})};
  EXPECT_THAT(ints_of(result_of("div", division)), ElementsAre(-3, -3, kLowest, 0));
  EXPECT_THAT(values_of("mod", division), ElementsAre(-1, 1, 0, 0));
  EXPECT_THAT(values_of("fmod", division), ElementsAre(1, -1, 0, 0));
  EXPECT_THAT(values_of("div", {list(kInt32, {-0x1p31}), list(kInt32, {-1})}), ElementsAre(-0x1p31));
  EXPECT_THAT(ints_of(result_of("add", {ints({kHighest}), ints({1})})), ElementsAre(kLowest));
  EXPECT_THAT(ints_of(result_of("abs", {ints({kLowest, -3})})), ElementsAre(kLowest, 3));
  EXPECT_THAT(values_of("sub", {list(kUInt8, {1}), list(kUInt8, {2})}), ElementsAre(255));
}

TEST(Elementwise, LargeIntegersStayExact) {
  EXPECT_THAT(ints_of(result_of("pow", {ints({3, -1, 2, 0}), ints({39, -3, -1, 0})})),
              ElementsAre(4052555153018976267, -1, 0, 1));
  EXPECT_THAT(values_of("greater", {ints({kHighest}), ints({kHighest - 1})}), ElementsAre(1));
  for (const char* type : {"floor", "round", "clip", "relu"}) {
    EXPECT_THAT(ints_of(result_of(type, {ints({kHighest - 1})})), ElementsAre(kHighest - 1)) << type;
  }
}

TEST(Elementwise, Bits) {
  EXPECT_THAT(values_of("shift_left", {list(kUInt8, {129}), list(kUInt8, {1, 8, 64})}), ElementsAre(2, 0, 0));
  EXPECT_THAT(values_of("shift_right", {ints({-8, -8, 8}), ints({1, 64, -1})}), ElementsAre(-4, -1, 0));
  EXPECT_THAT(values_of("bitwise_not", {list(kUInt8, {0, 1})}), ElementsAre(255, 254));
  EXPECT_THAT(values_of("bitwise_not", {list(kBool, {0, 1})}), ElementsAre(1, 0));
  EXPECT_THAT(ints_of(result_of("bit_cast", {floats({1})}, {{"to", "int32"}})), ElementsAre(0x3f800000));
}

TEST(Elementwise, NaNPropagates) {
  for (const char* type : {"relu", "clip", "leaky_relu", "hard_sigmoid", "hard_swish", "softplus", "sign", "elu"}) {
    EXPECT_THAT(values_of(type, {floats({kNaN})}), Each(IsNan())) << type;
  }
  for (const char* type : {"max", "min"}) {
    EXPECT_THAT(values_of(type, {floats({kNaN, 1}), floats({1, kNaN})}), Each(IsNan())) << type;
  }
}

TEST(Elementwise, ActivationsDoNotOverflow) {
  for (const char* type : {"softplus", "mish", "gelu"}) {
    EXPECT_THAT(values_of(type, {floats({-1000, 1000})}), ElementsAre(0, 1000)) << type;
  }
}

TEST(Elementwise, RefusesWhatMakesNoSense) {
  EXPECT_THAT(refusal_of("bitwise_and", {ramp({2}), ramp({2})}), HasSubstr("doesn't take float32"));
  EXPECT_THAT(refusal_of("neg", {ramp({2}, kBool)}), HasSubstr("doesn't take bool"));
  EXPECT_THAT(refusal_of("where", {ramp({2}), ramp({2}), ramp({2})}), HasSubstr("must be bool"));
  EXPECT_THAT(refusal_of("gelu", {ramp({2})}, {{"approximate", "fast"}}), HasSubstr("none or tanh"));
  EXPECT_THAT(refusal_of("cast", {ramp({2})}, {{"to", "float8"}}), HasSubstr("not a data type"));
  EXPECT_THAT(refusal_of("bit_cast", {ramp({2})}, {{"to", "int8"}}), HasSubstr("differ in size"));
}

}  // namespace
}  // namespace softneuro::single_layer
