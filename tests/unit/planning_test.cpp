#include "layers/evaluate.hpp"
#include "runtime/planner.hpp"
#include "runtime/segments.hpp"
#include "sketch.hpp"

namespace softneuro::sketch {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class Planning : public testing::Test, public Sketch {
 protected:
  /// One layer at a time, so that no plan has a part in it.
  Tensors unplanned() const {
    auto values = net.weights;
    auto next_input = inputs.begin();
    Tensors outputs;
    for (const Layer& layer : net.layers) {
      Tensors operands;
      for (const Name& name : layer.inputs) operands.push_back(values.at(name));
      if (layer.type == "sink") {
        outputs.push_back(operands[0]);
      } else {
        values[layer.outputs[0]] = layer.type == "source" ? *next_input++ : evaluate_layer(layer, operands)[0];
      }
    }
    return outputs;
  }

  /// The types of the steps that run something. Also checks the result, and that the inputs are as they were.
  Texts step_types() const {
    Tensors copies;
    for (const Tensor& tensor : inputs) copies.push_back(tensor.clone());
    const Session tested = session();
    EXPECT_TRUE(is_close(tested.run(copies), unplanned()));
    EXPECT_TRUE(is_close(copies, inputs, 0));
    Texts types = working_steps(tested, inputs);
    for (std::string& type : types) type.resize(type.find(':'));
    return types;
  }

  Name pointwise(const Name& x, int64_t channels, int64_t filters) {
    return add("conv2", {x, weight({filters, channels, 1, 1})});
  }
  /// 8 channels that lie last.
  Name picture() { return permute(input({2, 5, 6, 8}), {0, 3, 1, 2}); }
  void output_picture(const Name& y) { output(permute(y, {0, 2, 3, 1})); }

  LinkedGraph linked() const {
    return link({.main = &net}, [](Operation&) {});
  }
  static Plan plan_of(const LinkedGraph& graph, const Tensor& x, WeightStore& weights) {
    const Tensor* tensors[] = {&x};
    return make_plan(specialize(graph, split_into_segments(graph).at(0), tensors), {}, weights);
  }
};

TEST_F(Planning, PermutesAroundAConvolutionAreFree) {
  output_picture(add("relu", {pointwise(picture(), 8, 4)}));
  EXPECT_THAT(step_types(), ElementsAre("conv2+relu"));
}

TEST_F(Planning, ChannelsFirstCostsOneAdaptAtEachEnd) {
  output(pointwise(pointwise(input({1, 8, 5, 6}), 8, 4), 4, 3));
  EXPECT_THAT(step_types(), ElementsAre("adapt", "conv2", "conv2", "adapt"));
}

TEST_F(Planning, ReshapesAndShapeArithmeticAreFree) {
  const Name y = add("reshape", {pointwise(picture(), 8, 4), ints({0, 0, -1})});
  const Name tokens = dense(permute(y, {0, 2, 1}), 4, 4);
  output(add("reshape", {tokens, add("gather", {add("shape", {tokens}), ints({1, 0, 2})})}));
  EXPECT_THAT(step_types(), ElementsAre("conv2", "dense"));
}

TEST_F(Planning, ChannelSlicesAndConcatsAreFree) {
  const Name y = pointwise(picture(), 8, 12);
  const Name left = pointwise(slice(y, 1, 0, 5), 5, 3);
  const Name right = pointwise(slice(y, 1, 5, 12), 7, 9);
  output_picture(concat({left, right, pointwise(right, 9, 2)}, 1));
  EXPECT_THAT(step_types(), ElementsAre("conv2", "conv2", "conv2", "conv2"));
}

TEST_F(Planning, NestedConcatsOfRowsAreFree) {
  const Name x = input({3, 4});
  output(concat({add("neg", {x}), concat({add("relu", {x}), add("abs", {x})}, 0)}, 0));
  EXPECT_THAT(step_types(), ElementsAre("neg", "relu", "abs"));
}

TEST_F(Planning, AConcatCopiesWhatItCannotMove) {
  const Name x = input({3, 4});
  const Name y = add("neg", {x});
  output(concat({y, x, y, weight({3, 2})}, 1));
  output(concat({y, add("relu", {y})}, 0));
  output(y);
  EXPECT_THAT(step_types(), testing::Contains("adapt").Times(5));
}

TEST_F(Planning, ValuesThatAreStillNeededAreNotOverwritten) {
  const Name x = add("relu", {input({4, 4})});
  const Name kept = add("softmax", {x});
  const Name viewed = add("softmax", {kept});
  const Name summed = add("softmax", {add("add", {viewed, permute(viewed, {1, 0})})});
  const Name joined = add("softmax", {concat({summed, add("neg", {summed})}, 0)});
  for (const Name& result : {kept, joined, add("mul", {x, summed})}) output(result);
  step_types();
}

TEST_F(Planning, AResidualThatIsAlsoTheInputSurvives) {
  const Name x = add("neg", {picture()});
  const Name y = add("conv2", {x, weight({8, 8, 3, 3})}, {{"pads", Ints{1, 1, 1, 1}}});
  output_picture(pointwise(add("add", {y, x}), 8, 2));
  EXPECT_THAT(step_types(), ElementsAre("neg", "conv2+add", "conv2"));
}

TEST_F(Planning, AValueInAFusableChainMayBeAnOutput) {
  const Name y = dense(input({3, 4}), 4, 5);
  output(add("neg", {add("relu", {y})}));
  output(y);
  EXPECT_THAT(step_types(), ElementsAre("dense", "relu+neg"));
}

/// Where tensors share memory, mistakes lie in the combinations.
TEST_F(Planning, RandomWebsOfViewsAndConcatsAreRight) {
  for (int round = 0; round < 300 && !HasFailure(); ++round) {
    SCOPED_TRACE(round);
    net = {"main"};
    inputs.clear();
    Texts values{input({4, 4, 4, 4})};
    const auto any = [&] {
      return values[between(std::max<int64_t>(std::ssize(values) - 4, 0), std::ssize(values) - 1)];
    };
    const auto draw = [&]() -> Name {
      const int64_t axis = between(0, 3);
      switch (between(0, 7)) {
        case 0:
          return permute(any(), pick({Ints{0, 2, 3, 1}, Ints{0, 3, 1, 2}, Ints{3, 2, 1, 0}}));
        case 1:
          return add("reshape", {add("reshape", {any(), ints({16, 16})}), ints({4, 4, 4, 4})});
        case 2:
          return slice(concat({any(), any()}, axis), axis, 2, 6);
        case 3:
          return slice(add("tanh", {concat({any(), concat({any(), any()}, axis)}, axis)}), axis, 11, 0, -3);
        case 4:
          return add("tanh", {pointwise(any(), 4, 4)});
        case 5:
          return add(pick({"add", "sub"}), {any(), any()});
        case 6:
          return add("softmax", {any()}, {{"axis", axis}});
        default:
          return add(pick({"neg", "elu"}), {any()});
      }
    };
    for (int layer = 0; layer < 10; ++layer) {
      values.push_back(draw());
      if (layer == 9 || one_in(5)) output(values.back());
    }
    step_types();
  }
}

TEST_F(Planning, OneElementMayBeRepeatedAlongAnyAxis) {
  const Name x = input({1, 1});
  for (const Ints& shape : {Ints{40, 1}, Ints{1, 40}, Ints{5, 8}}) {
    output(add("neg", {add("expand", {x, ints(shape)})}));
  }
  step_types();
}

TEST_F(Planning, OutputsShareMemoryWithNothing) {
  const Name x = input({2, 2});
  const Name y = add("neg", {x});
  for (const Name& result : {x, weight({2, 2}), y, add("identity", {y})}) output(result);
  const Session tested = session();
  const Tensors expected = session().run(inputs);
  const Tensors first = tested.run(inputs);
  for (size_t index = 0; index < first.size(); ++index) {
    EXPECT_TRUE(is_close({first[index]}, {expected[index]}, 0));
    std::ranges::fill(first[index].values<float>(), 7);
  }
  EXPECT_TRUE(is_close(tested.run(inputs), expected, 0));
}

TEST_F(Planning, ANewShapePacksNoWeightsAgain) {
  output(dense(add("flatten", {add("global_average_pool", {pointwise(input({1, 8, 5, 5}), 8, 16)})}), 16, 3));
  const LinkedGraph graph = linked();
  WeightStore weights;
  for (const int64_t side : {5, 40, 9}) {
    plan_of(graph, uniform({side, 8, side, side}), weights);
    EXPECT_EQ(weights.size(), 2);
  }
}

TEST_F(Planning, ALongChainReusesItsMemory) {
  Name y = input({64, 64});
  for (int layer = 0; layer < 30; ++layer) y = add("softmax", {dense(y, 64, 64)});
  output(y);
  const LinkedGraph graph = linked();
  WeightStore weights;
  EXPECT_LT(plan_of(graph, inputs[0], weights).arenas.at(nullptr).total, 3 * inputs[0].byte_size());
}

TEST_F(Planning, EmptyTensorsFlowThrough) {
  const Name empty = dense(input({0, 4}), 4, 3);
  output(add("softmax", {empty}));
  output(concat({empty, add("neg", {input({2, 3})})}, 0));
  output(add("reduce_sum", {empty}, {{"axes", Ints{0}}}));
  output(add("matmul", {permute(empty, {1, 0}), empty}));
  EXPECT_THAT(step_types(), ElementsAre("neg", "adapt", "adapt"));
}

TEST_F(Planning, ASegmentEndsWhereAShapeDependsOnData) {
  const Name x = input(Tensor::of<float>({4}, {1, -2, 3, 4}));
  const Name found = add("non_zero", {add("relu", {x})});
  output(add("neg", {add("gather", {x, found})}));
  const LinkedGraph graph = linked();
  EXPECT_EQ(split_into_segments(graph).size(), 3);

  const Session tested = session();
  const auto run = [&](const std::vector<float>& values) { return tested.run(Tensor::of({4}, values))[0]; };
  EXPECT_THAT(run({1, -2, 3, 4}).values<float>(), ElementsAre(-1, -3, -4));
  EXPECT_THAT(run({-1, -2, -3, -4}).values<float>(), IsEmpty());
  EXPECT_THAT(run({-1, 2, 5, 6}).values<float>(), ElementsAre(-2, -5, -6));
}

TEST_F(Planning, APlanIsKeyedOnTheValuesThatGiveShapes) {
  const Name x = input({2, 6});
  output(add("neg", {add("reshape", {x, add("abs", {input(Tensor::of<int64_t>({2}, {3, 4}))})})}));
  const Session tested = session();
  for (const int64_t rows : {3, 12, 3, 1}) {
    std::ranges::copy(Ints{-rows, 12 / rows}, inputs[1].values<int64_t>().begin());
    EXPECT_TRUE(is_close(tested.run(inputs), unplanned()));
  }
}

}  // namespace
}  // namespace softneuro::sketch
