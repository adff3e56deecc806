// Nothing here relies on which routine is really the fastest.
#include "softneuro/tune.hpp"

#include <algorithm>

#include "mock_device/mock_device.hpp"
#include "runtime/program.hpp"
#include "runtime/session_graph.hpp"
#include "sketch.hpp"
#include "tuning/assignment.hpp"

namespace softneuro::sketch {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;

class Tune : public testing::Test, public Sketch {
 protected:
  void SetUp() override { mock::probe() = {}; }

  Name conv(const Name& x, int64_t size, int64_t from = 16) {
    const int64_t pad = size / 2;
    const double bound = 1 / std::sqrt(from * size * size);  // keeps the results near 1
    return add("conv2", {x, weight(uniform({16, from, size, size}, -bound, bound))},
               {{"pads", Ints{pad, pad, pad, pad}}});
  }

  /// Layers 1 to 4 are dense, relu, dense and softmax.
  void add_classifier() { output(add("softmax", {dense(add("relu", {dense(input({3, 5}), 5, 7)}), 7, 4)})); }

  TuneReport tune_net(const TuneOptions& options = {.threads = 1}) {
    if (dnn.nets.empty()) dnn.nets = {net};
    return tune(dnn, inputs, options);
  }

  Session tuned_session() {
    notes.clear();
    return Session(dnn, {.threads = 1, .note = [&](const std::string& note) { notes.push_back(note); }});
  }

  /// Also checks the result.
  Texts tuned_steps() {
    const Session tuned = tuned_session();
    EXPECT_TRUE(is_close(tuned.run(inputs), reference(), 1e-4));
    return working_steps(tuned, inputs);
  }

  /// Each saved choice is a step, with that routine.
  void expect_choices_apply() {
    const std::vector<StepReport> steps = tuned_session().explain(inputs);
    EXPECT_THAT(notes, IsEmpty());
    EXPECT_THAT(dnn.tunings.back().choices, Not(IsEmpty()));
    for (const TunedChoice& choice : dnn.tunings.back().choices) {
      EXPECT_TRUE(std::ranges::any_of(steps, [&](const StepReport& step) {
        return step.net == kMainNet && step.layers == choice.layers && step.routine == choice.descriptor;
      })) << choice.descriptor;
    }
  }

  /// Saves the path that the search finds, when a layer takes a second on the host and `on_mock(layer)` on the device.
  void search_with_times(const std::function<double(int layer)>& on_mock) {
    dnn.nets = {net};
    Engine engine({.threads = 1}, {});
    const Program program(link_for_session(dnn, {}), engine);
    std::vector<Course> courses;
    Trace trace{
        .observe = [&](ShapedGraph graph, const Tensors& tensors) { courses.push_back({std::move(graph), tensors}); }};
    program.run(inputs, &trace);
    const std::deque<Contest> contests = find_sites(courses, trace.steps, {{parse_selection("mock")}}, 1);
    for (const Site& site : courses[0].sites) invent_times(site, on_mock);

    TensorStates states(engine);
    dnn.tunings = {engine.tuning_keys(trace.main_input_shapes)};
    for (const std::vector<Pick>& picks : assign_contenders(courses[0], states, 1).picks) {
      std::ranges::copy(choices_of(picks), std::back_inserter(dnn.tunings[0].choices));
    }
  }

  Dnn dnn;
  Texts notes;

 private:
  static void invent_times(const Site& site, const std::function<double(int layer)>& on_mock) {
    for (site.contest->start_first_heat(); site.contest->has_waiting(); site.contest->advance()) {
      Contender& contender = site.contest->waiting();
      double seconds = 0;
      for (const int node : site.unit.nodes) {
        seconds += contender.routine->device == nullptr ? 1 : on_mock(site.graph->nodes[node].operation->index);
      }
      contender.samples = {seconds};
    }
    for (const Site& part : site.parts) invent_times(part, on_mock);
  }
};

TEST_F(Tune, BranchesViewsAndCompositesKeepTheirResults) {
  const Name stem = add("relu", {conv(input({1, 16, 12, 12}), 3)});
  const Name depthwise =
      add("depthwise_conv2", {conv(stem, 1), weight(Shape{16, 1, 3, 3})}, {{"group", 16}, {"pads", Ints{1, 1, 1, 1}}});
  const Name block = add("add", {conv(depthwise, 1), stem});
  output(conv(concat({block, slice(stem, 1, 7, 3, -1)}, 1), 3, 20));
  output(permute(block, {0, 2, 3, 1}));
  const TuneReport report = tune_net();
  EXPECT_TRUE(report.is_exact);
  EXPECT_LE(report.after_seconds, report.before_seconds);
  EXPECT_EQ(report.changes.empty(), report.after_seconds == report.before_seconds);
  tuned_steps();
  expect_choices_apply();
}

TEST_F(Tune, IdenticalLayersShareTheirCandidates) {
  const auto candidates_with = [&](int count) {
    net = {"main"};
    inputs.clear();
    dnn = {};
    Name x = input({4, 32});
    for (int layer = 0; layer < count; ++layer) x = dense(x, 32, 32);
    output(x);
    return tune_net().candidates;
  };
  const int of_one = candidates_with(1);
  EXPECT_GT(of_one, 1);
  EXPECT_LT(candidates_with(8), 2 * of_one);
}

TEST_F(Tune, ReplacesOnlyTheTuningWithTheSameKeys) {
  add_classifier();
  tune_net();
  tune_net({.threads = 2});
  tune_net();
  EXPECT_EQ(dnn.tunings.size(), 2);
  inputs[0] = uniform({6, 5});
  tuned_steps();
  EXPECT_THAT(notes, ElementsAre(HasSubstr("the defaults apply")));
  tune_net();
  EXPECT_EQ(dnn.tunings.size(), 3);
  expect_choices_apply();
}

TEST_F(Tune, LaterSegmentsFindTheTuningBehindAPreprocessNet) {
  const Name x = dense(input({3, 5}), 5, 7);
  const Name indices = add("cast", {add("non_zero", {x})}, {{"to", "float32"}});
  output(add("softmax", {indices}));
  Net preprocess{"preprocess"};
  preprocess.add_sink(preprocess.add("neg", {preprocess.add_source({"raw", DType::kFloat32, {-1, 5}})}));
  dnn.nets = {preprocess, net};
  for (const bool main_only : {false, true}) {
    tune_net({.threads = 1, .main_only = main_only});
    ASSERT_EQ(dnn.tunings.size(), 1);
    EXPECT_THAT(dnn.tunings[0].input_shapes, ElementsAre(Shape{3, 5}));
    expect_choices_apply();
  }
  TunedChoice& softmax = dnn.tunings[0].choices.back();
  softmax = {softmax.layers, "cpu/naive", "core"};
  EXPECT_THAT(working_steps(tuned_session(), inputs), Contains("softmax: cpu/naive"));
}

TEST_F(Tune, ADamagedChoiceFallsBackWithANote) {
  add_classifier();
  const Texts untuned = working_steps(session({.threads = 1}), inputs);
  tune_net();
  TunedChoice unknown_setting = dnn.tunings[0].choices[0];
  unknown_setting.settings = {{"tile", "wide"}};
  const TunedChoice damaged[] = {{{1, 2}, "::/", "core"},
                                 {{1, 2}, "gpu/fast", "gpu"},
                                 {{1, 2}, "cpu/naive", "core"},
                                 {{1, 4}, "cpu/naive", "core"},
                                 {{2, -7}, "cpu/naive", "core"},
                                 {{4}, "mock/fast", "mock"},
                                 unknown_setting};
  for (const TunedChoice& choice : damaged) {
    mock::probe().failing_call = "open";
    dnn.tunings[0].choices = {choice};
    const Session tuned = tuned_session();
    EXPECT_EQ(working_steps(tuned, inputs), untuned) << choice.descriptor;
    EXPECT_THAT(notes, ElementsAre(HasSubstr("can't be used"))) << choice.descriptor;
  }
}

TEST_F(Tune, ADescriptorBeatsSavedTuning) {
  add_classifier();
  tune_net();
  EXPECT_THAT(working_steps(Session(dnn, {.routines = {"cpu/naive@4"}, .threads = 1}), inputs),
              Contains("softmax: cpu/naive"));
}

TEST_F(Tune, ADeviceCompetesOnlyWhenNamed) {
  output(add("softmax", {add("neg", {permute(dense(input({3, 5}), 5, 7), {1, 0})})}));
  const int narrow = tune_net().candidates;
  EXPECT_EQ(mock::probe().launches, 0);
  EXPECT_EQ(tune_net({.routines = {"mock@4"}, .threads = 1}).candidates, narrow + 1);
  EXPECT_EQ(tune_net({.routines = {"mock"}, .threads = 1}).candidates, narrow + 3);
  EXPECT_GT(mock::probe().launches, 0);
  EXPECT_EQ(mock::probe().live_blocks, 0);
  tuned_steps();
  expect_choices_apply();
}

TEST_F(Tune, SplitsAModelAcrossDevices) {
  add_classifier();
  search_with_times([](int layer) { return layer <= 2 ? 0.5 : 2; });
  EXPECT_THAT(tuned_steps(), ElementsAre("adapt: cpu -> mock", "dense: mock/fast/transposed", "relu: mock/fast",
                                         "adapt: mock -> cpu", StartsWith("dense: cpu"), StartsWith("softmax: cpu")));
  expect_choices_apply();
}

TEST_F(Tune, AGainWithinNoiseKeepsTheDefault) {
  add_classifier();
  search_with_times([](int) { return 0.99; });
  EXPECT_EQ(tuned_steps(), working_steps(session({.threads = 1}), inputs));
}

TEST_F(Tune, NeighboursOnADeviceRunAsOneSubgraph) {
  const Name x = add("neg", {input({3, 5})});
  output(add("mul", {x, x}));
  search_with_times([](int) { return 0.5; });
  EXPECT_THAT(tuned_steps(), ElementsAre("adapt: cpu -> mock", "subgraph: mock/fast", "adapt: mock -> cpu"));
  EXPECT_THAT(notes, IsEmpty());
}

TEST_F(Tune, AFailureLeavesTheModelAsItWas) {
  add_classifier();
  EXPECT_THAT([&] { tune_net({.routines = {"gpu"}}); }, fails_with<UsageError>("no plugin offers"));
  EXPECT_THAT([&] { tune(dnn, {}); }, fails_with<UsageError>("takes 1 inputs"));
  mock::probe().failing_call = "run";
  EXPECT_THROW(tune_net({.routines = {"mock"}}), Error);
  EXPECT_THAT(dnn.tunings, IsEmpty());
}

}  // namespace
}  // namespace softneuro::sketch
