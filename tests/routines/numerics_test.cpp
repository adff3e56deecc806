// Values that the drawn cases don't reach, on the routines that reorder arithmetic the most.
#include "sketch.hpp"
#include "softneuro/catalog.hpp"

namespace softneuro::sketch {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Not;

constexpr int64_t kRows = 40;
constexpr int64_t kDepth = 100;
constexpr int64_t kColumns = 70;

class PairedSums : public testing::Test {
 protected:
  void SetUp() override {
    if (std::ranges::count(list_routines(), "cpu/fast/paired", &RoutineInfo::descriptor) == 0) {
      GTEST_SKIP() << "no loaded plugin has paired sums";
    }
  }

  float& x(int64_t row, int64_t k) { return x_.values<float>()[(row * kDepth) + k]; }
  float& weight(int64_t column, int64_t k) { return weight_.values<float>()[(column * kDepth) + k]; }

  Session session() {
    sketch_.output(sketch_.add("dense", {sketch_.input(x_), sketch_.weight(weight_)}));
    return sketch_.session({.routines = {"cpu/paired"}});
  }

  Tensors run_paired() {
    const Session paired = session();
    EXPECT_THAT(working_steps(paired, sketch_.inputs), Contains(HasSubstr("paired")));
    return paired.run(sketch_.inputs);
  }

  Sketch sketch_;
  Tensor x_ = sketch_.uniform({kRows, kDepth});
  Tensor weight_ = sketch_.uniform({kColumns, kDepth});
};

TEST_F(PairedSums, FeaturesOfVeryDifferentSizesKeepTheirAccuracy) {
  for (int64_t k = 0; k < kDepth; ++k) {
    const float size = std::pow(10.0F, static_cast<float>(sketch_.between(-8, 8)));
    for (int64_t row = 0; row < kRows; ++row) x(row, k) *= size;
    for (int64_t column = 0; column < kColumns; ++column) weight(column, k) /= size;
  }
  const Tensors results = run_paired();
  EXPECT_TRUE(is_close(results, sketch_.reference()));
}

TEST_F(PairedSums, EachRowAndColumnIsAsAccurateAsItsOwnSizeAllows) {
  const auto size_of_row = [](int64_t row) { return std::ldexp(1.0F, static_cast<int>((2 * row) - kRows)); };
  const auto size_of_column = [](int64_t column) { return column % 2 == 0 ? 1e-6F : 1e6F; };
  for (int64_t k = 0; k < kDepth; ++k) {
    for (int64_t row = 0; row < kRows; ++row) x(row, k) *= size_of_row(row);
    for (int64_t column = 0; column < kColumns; ++column) weight(column, k) *= size_of_column(column);
  }
  const Tensors results = run_paired();
  const Tensors expected = sketch_.reference();
  for (int64_t i = 0; i < kRows * kColumns; ++i) {
    for (const Tensor& tensor : {results[0], expected[0]}) {
      tensor.values<float>()[i] /= size_of_row(i / kColumns) * size_of_column(i % kColumns);
    }
  }
  EXPECT_TRUE(is_close(results, expected));
}

TEST_F(PairedSums, ZeroRowsAndColumnsGiveExactZeros) {
  for (int64_t k = 0; k < kDepth; ++k) x(3, k) = weight(20, k) = 0;
  const Tensor result = run_paired()[0];
  for (int64_t i = 0; i < kRows * kColumns; ++i) {
    EXPECT_EQ(result.values<float>()[i] == 0, i / kColumns == 3 || i % kColumns == 20) << i;
  }
}

TEST_F(PairedSums, ANonFiniteValueSpoilsItsOwnRowAlone) {
  x(3, 7) = INFINITY;
  x(11, 99) = NAN;
  const Tensor result = run_paired()[0];
  for (int64_t i = 0; i < kRows * kColumns; ++i) {
    EXPECT_EQ(std::isfinite(result.values<float>()[i]), i / kColumns != 3 && i / kColumns != 11) << i;
  }
}

TEST_F(PairedSums, AFilterBankOverAWideSpectrumRunsPlainly) {
  for (int64_t k = 0; k < kDepth; ++k) {
    for (int64_t row = 0; row < kRows; ++row) x(row, k) = std::abs(x(row, k)) * std::pow(0.7F, static_cast<float>(k));
    for (int64_t column = 0; column < kColumns; ++column) weight(column, k) = std::abs(k - column) < 3 ? 1 : 0;
  }
  const Session filters = session();
  EXPECT_THAT(working_steps(filters, sketch_.inputs), Not(Contains(HasSubstr("paired"))));
  EXPECT_TRUE(is_close(filters.run(sketch_.inputs), sketch_.reference(), 1e-6, 0));
}

TEST(Attention, FusesThroughTheGuardForQueriesThatSeeNoKey) {
  Sketch sketch;
  const Tensor mask = Tensor::zeros(DType::kFloat32, {5, 21});
  std::ranges::fill(mask.values<float>().subspan(21, 21), -INFINITY);
  const Name scores = sketch.add("matmul", {sketch.input(Shape{2, 5, 8}), sketch.input(Shape{2, 8, 21})});
  const Name shares = sketch.add("softmax", {sketch.add("add", {scores, sketch.input(mask)})}, {{"axis", -1}});
  const Name guarded =
      sketch.add("where", {sketch.add("is_nan", {shares}), sketch.weight(Tensor::scalar(0.0F)), shares});
  sketch.output(sketch.add("matmul", {guarded, sketch.input(Shape{2, 21, 6})}));

  const Session session = sketch.session();
  EXPECT_THAT(working_steps(session, sketch.inputs), testing::ElementsAre("attention: cpu/fast"));
  const Tensors results = session.run(sketch.inputs);
  EXPECT_TRUE(is_close(results, sketch.reference()));
  EXPECT_THAT(results[0].values<float>()[6], 0);
}

TEST(ShortRows, AreTurnedToRunAlongTheLongAxis) {
  Sketch sketch;
  const Name corners = sketch.slice(sketch.input(Shape{1, 301, 4}), 2, 2, 4);
  sketch.output(sketch.add("exp", {sketch.add("mul", {corners, sketch.weight(Shape{301, 2})})}));
  sketch.output(sketch.add("softmax", {corners}, {{"axis", 2}}));
  const Session session = sketch.session();
  EXPECT_THAT(working_steps(session, sketch.inputs), Contains(HasSubstr("adapt: strided -> ")));
  EXPECT_TRUE(is_close(session.run(sketch.inputs), sketch.reference()));
}

}  // namespace
}  // namespace softneuro::sketch
