// The engine's side of a device with its own memory.
#include <optional>
#include <thread>

#include "mock_device/mock_device.hpp"
#include "sketch.hpp"
#include "softneuro/catalog.hpp"

namespace softneuro::sketch {
namespace {

using mock::probe;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

constexpr const char* kUp = "adapt: cpu -> mock";
constexpr const char* kDown = "adapt: mock -> cpu";
constexpr const char* kDense = "dense: mock/fast/transposed";
constexpr const char* kRelu = "relu: mock/fast";

class Device : public testing::Test, public Sketch {
 protected:
  void SetUp() override { probe() = {}; }
  void TearDown() override {
    EXPECT_EQ(probe().live_blocks, 0);
    EXPECT_EQ(probe().live_kernels, 0);
  }

  /// Layers 1 to 4 are dense, relu, dense and softmax.
  void add_classifier() { output(add("softmax", {dense(add("relu", {dense(input({3, 5}), 5, 7)}), 7, 4)})); }

  /// Also checks the result.
  Texts steps_with(const Texts& routines, double tolerance = 1e-5) {
    notes.clear();
    const Session tested =
        session({.routines = routines, .note = [&](const std::string& note) { notes.push_back(note); }});
    EXPECT_TRUE(is_close(tested.run(inputs), reference(), tolerance));
    return working_steps(tested, inputs);
  }

  void run_strictly(const std::string& routine) const { session({.routines = {routine}, .strict = true}).run(inputs); }

  Texts notes;
};

TEST_F(Device, AModelGoesThereOnceAndBackOnce) {
  add_classifier();
  EXPECT_THAT(steps_with({"mock"}), ElementsAre(kUp, kDense, kRelu, kDense, "softmax: mock/fast", kDown));
  EXPECT_THAT(notes, IsEmpty());

  const Session tested = session({.routines = {"mock"}, .strict = true});
  tested.run(inputs);
  const mock::Probe before = probe();
  tested.run(inputs);
  EXPECT_EQ(probe().uploads, before.uploads + 1);
  EXPECT_EQ(probe().downloads, before.downloads + 1);
  EXPECT_EQ(probe().live_blocks, before.live_blocks);
}

TEST_F(Device, NewShapesReuseThePacks) {
  add_classifier();
  const Session tested = session({.routines = {"mock"}});
  for (const int64_t batch : {3, 40, 1, 3}) {
    inputs[0] = uniform({batch, 5});
    EXPECT_TRUE(is_close(tested.run(inputs), reference()));
  }
  EXPECT_EQ(probe().packs, 2);
  EXPECT_EQ(probe().uploads, 2 + 4);
}

TEST_F(Device, ThePlanCacheIsBoundedAndKeepsWhatIsInUse) {
  output(add("relu", {input(Shape{1})}));
  const Session tested = session({.routines = {"mock"}});
  for (int64_t size = 200; size > 1; --size) {
    tested.run(uniform({size}));
    tested.run(inputs);
    probe().failing_call = "prepare";  // the second one from here on, which only planning for `inputs` again reaches
    probe().calls_until_failure = 1;
  }
  EXPECT_EQ(probe().live_kernels, 16);
  EXPECT_EQ(probe().live_blocks, 1);
}

TEST_F(Device, ARunOnTheHostLeavesItAlone) {
  add_classifier();
  probe().failing_call = "open";
  steps_with({"cpu"});
  EXPECT_EQ(probe().calls_until_failure, 0);
  EXPECT_EQ(probe().uploads + probe().launches, 0);
}

TEST_F(Device, IndicesSplitAModel) {
  add_classifier();
  const auto split = ElementsAre(StartsWith("dense: cpu"), kUp, kRelu, kDense, kDown, StartsWith("softmax: cpu"));
  EXPECT_THAT(steps_with({"mock/fast@2..3", "cpu@1,4"}), split);
  EXPECT_THAT(steps_with({"mock", "cpu@1,4"}), split);
  EXPECT_THAT(steps_with({"cpu@2", "mock"}), testing::Not(testing::Contains(HasSubstr(": cpu/"))));
  EXPECT_THAT(steps_with({"mock@1,3"}),
              ElementsAre(kUp, kDense, kDown, StartsWith("relu: cpu"), kUp, kDense, kDown, StartsWith("softmax: cpu")));
  EXPECT_THAT(notes, IsEmpty());
}

TEST_F(Device, AValueWithTwoReadersTravelsOnce) {
  const Name x = input({2, 5});
  const Name y = dense(x, 5, 5);
  for (const Name& result : {add("relu", {x}), add("tanh", {y}), add("sigmoid", {y})}) output(result);
  const Texts steps = steps_with({"mock"});
  EXPECT_THAT(steps, testing::Contains(kUp).Times(1));
  EXPECT_THAT(steps, testing::Contains(kDown).Times(2));
}

TEST_F(Device, ViewsStayThere) {
  const Name y = add("reshape", {dense(input({4, 5}), 5, 6), ints({4, 2, 3})});
  output(add("relu", {slice(permute(y, {2, 0, 1}), 1, 3, 0, -2)}));
  EXPECT_THAT(steps_with({"mock"}), ElementsAre(kUp, kDense, kRelu, kDown));
}

TEST_F(Device, TheHostRearrangesWhatItCannot) {
  const Name y = dense(input({4, 5}), 5, 6);
  output(dense(permute(y, {1, 0}), 4, 3));
  output(slice(y, 1, 4, 0, -1));
  output(slice(y, 0, 1, 3));
  output(add("reshape", {permute(y, {1, 0}), ints({24})}));
  EXPECT_THAT(steps_with({"mock"}), testing::Contains(kDense).Times(2));
}

TEST_F(Device, ConcatJoinsTensorsFromBothSides) {
  const Name x = input({4, 5});
  const Name y = dense(x, 5, 3);
  output(dense(concat({y, x, slice(y, 1, 1, 3), weight({4, 1}), y}, 1), 14, 2));
  EXPECT_THAT(steps_with({"mock"}), testing::Contains(kDense).Times(2));
  EXPECT_THAT(notes, ElementsAre("1 layer falls back: mock -> cpu"));
}

TEST_F(Device, EmptyTensorsPass) {
  add_classifier();
  inputs[0] = uniform({0, 5});
  EXPECT_THAT(steps_with({"mock"}), IsEmpty());
}

TEST_F(Device, ASubgraphRoutineTakesEachUnbrokenRun) {
  const Name x = input({3, 4});
  const Name sum = add("add", {add("neg", {x}), weight({3, 4})});
  const Name y = add("relu", {add("mul", {sum, sum})});
  output(add("neg", {add("mul", {y, x})}));
  output(sum);
  const char* subgraph = "subgraph: mock/fast";
  EXPECT_THAT(steps_with({"mock"}), ElementsAre(kUp, subgraph, kRelu, subgraph, kDown, kDown));
  EXPECT_THAT(notes, IsEmpty());
}

TEST_F(Device, ASubgraphEndsAtALayerThatItDeclines) {
  output(add("neg", {add("add", {add("neg", {input({3, 4})}), weight(Shape{4})})}));
  const char* subgraph = "subgraph: mock/fast";
  EXPECT_THAT(steps_with({"mock"}), ElementsAre(kUp, subgraph, kDown, StartsWith("add: cpu"), kUp, subgraph, kDown));
}

TEST_F(Device, DroppingAuxOrChannelOrderIsSilent) {
  output(add("global_average_pool", {add("relu", {input({2, 3, 4, 5})})}));
  EXPECT_THAT(steps_with({"mock:chl/transposed"}),
              ElementsAre(kUp, kRelu, "global_average_pool: mock:chf/fast", kDown));
  EXPECT_THAT(notes, IsEmpty());
  EXPECT_NO_THROW(run_strictly("mock:chl/transposed"));
}

TEST_F(Device, AnAdaptPutsTheChannelsFirst) {
  output(add("global_average_pool", {add("conv2", {input({2, 3, 4, 5}), weight({6, 3, 1, 1})})}));
  EXPECT_THAT(steps_with({"mock@2"}), testing::Contains("adapt: chl -> chf"));
}

TEST_F(Device, TheDataTypeIsDroppedBeforeTheDevice) {
  output(add("tanh", {add("neg", {dense(add("relu", {dense(input({3, 5}), 5, 7)}), 7, 4)})}));
  Texts steps = steps_with({"mock:float16/transposed"}, 2e-3);
  std::erase_if(steps, [](const std::string& step) { return step.starts_with("adapt"); });
  EXPECT_THAT(steps, ElementsAre(kDense, "relu: mock:float16/fast", kDense, "subgraph: mock/fast", "tanh: cpu/fast"));
  EXPECT_THAT(notes, ElementsAre("3 layers fall back: float16 -> float32", "1 layer falls back: mock -> cpu"));
}

TEST_F(Device, StrictModeRefusesAFallback) {
  output(add("tanh", {dense(input({3, 5}), 5, 7)}));
  EXPECT_THAT([&] { run_strictly("mock"); }, fails_with("layer 2 'tanh_2' (tanh)"));
  EXPECT_THAT([&] { run_strictly("mock"); }, fails_with("mock -> cpu"));
  EXPECT_THAT([&] { run_strictly("mock:float16@1"); }, fails_with("float16 -> float32"));
}

TEST_F(Device, ShapeArithmeticAndProcessingAreExempt) {
  const Name x = input({3, 5});
  output(add("relu", {add("reshape", {x, add("gather", {add("shape", {x}), ints({1, 0})})})}));
  Net postprocess{"postprocess"};
  postprocess.add_sink(postprocess.add("tanh", {postprocess.add_source({"y", DType::kFloat32, {5, 3}})}));
  const Session tested(Dnn{{net, postprocess}}, {.routines = {"mock"}, .strict = true});
  EXPECT_THAT(working_steps(tested, inputs), ElementsAre(kUp, kRelu, kDown, "tanh: cpu/fast"));
}

TEST_F(Device, ConcurrentRunsKeepApart) {
  add_classifier();
  const Session tested = session({.routines = {"mock"}});
  std::vector<std::jthread> callers;
  for (const int64_t batch : {1, 2, 3, 3}) {
    inputs[0] = uniform({batch, 5});
    callers.emplace_back([&tested, x = inputs, expected = reference()] {
      for (int run = 0; run < 100; ++run) ASSERT_TRUE(is_close(tested.run(x), expected));
    });
  }
}

class FailingDevice : public Device, public testing::WithParamInterface<std::string> {};

/// Fails the first such call, then the second, and so on, until a run makes no more of them.
TEST_P(FailingDevice, GivesItsReasonLeaksNothingAndRecovers) {
  add_classifier();
  const Tensors expected = reference();
  int failures = 0;
  for (;; ++failures) {
    probe().failing_call = GetParam();
    probe().calls_until_failure = failures;
    std::optional<Session> tested;
    try {
      tested = session({.routines = {"mock"}});
      tested->profile(inputs, 1);
      ASSERT_GE(probe().calls_until_failure, 0) << "a failure went unreported";
      break;
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), HasSubstr("mock: injected failure of " + GetParam()));
    }
    EXPECT_TRUE(!tested || is_close(tested->run(inputs), expected));
    tested.reset();
    ASSERT_EQ(probe().live_blocks + probe().live_kernels, 0);
  }
  EXPECT_GT(failures, 0);
}

INSTANTIATE_TEST_SUITE_P(EachCall, FailingDevice,
                         testing::Values("open", "allocate", "upload", "download", "synchronize", "prepare", "pack",
                                         "run", "work"),
                         [](const auto& test) { return test.param; });

TEST_F(Device, UnusablePluginsAreSkippedWithAReason) {
  std::map<std::string, std::string> problems;
  for (const PluginInfo& plugin : list_plugins()) problems[plugin.name] = plugin.problem;
  EXPECT_EQ(problems.at("mock"), "");
  EXPECT_THAT(problems["future"], HasSubstr("plugin ABI " + std::to_string(SN_ABI_VERSION + 1)));
  EXPECT_THAT(problems["stranger"], HasSubstr("doesn't export softneuro_plugin"));
  EXPECT_THAT(problems["hollow"], HasSubstr("incomplete"));
  EXPECT_THAT(problems["text"], HasSubstr("plugin_text.so"));
  EXPECT_EQ(problems["driverless"], "no driver is installed");

  add_classifier();
  EXPECT_THAT([&] { run_strictly("driverless"); }, fails_with("no driver is installed"));
}

}  // namespace
}  // namespace softneuro::sketch
