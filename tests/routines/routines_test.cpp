// Compares every routine of the host with cpu/naive. Registering a routine enrols it.
// SOFTNEURO_TEST_CASES sets how many cases are drawn for each.
#include <cstring>

#include "routines/case.hpp"
#include "routing/layout.hpp"
#include "routing/registry.hpp"
#include "runtime/machine.hpp"
#include "runtime/thread_pool.hpp"

namespace softneuro::sketch {
namespace {

constexpr int kLeastAccepted = 8;
constexpr int kMoreThreads[] = {2, 3, 5};

/// The kinds that several routines share out among them get more.
uint32_t case_count(std::string_view kind) {
  if (const char* count = std::getenv("SOFTNEURO_TEST_CASES")) return std::stoi(count);
  if (kind.starts_with("conv") || kind == "dense" || kind == "matmul") return 100;
  const LayerType* type = find_layer_type(kind);
  return type != nullptr && type->layout == NaiveLayout::kElementwise ? 25 : 60;
}

struct Solved {
  Case drawn;
  Tensors expected;
};

/// The routines come by kind, so those of one kind share the references.
const std::vector<Solved>& cases_for(const std::string& kind, Generator generator) {
  static std::string cached_kind;
  static std::vector<Solved> cases;
  if (cached_kind == kind) return cases;
  cached_kind.clear();
  cases.clear();
  for (uint32_t seed = 1; seed <= case_count(kind); ++seed) {
    Case drawn(seed);
    drawn.finish(generator(drawn, kind));
    cases.push_back({drawn, drawn.reference()});
  }
  cached_kind = kind;
  return cases;
}

/// The routine's own choice, then each value of each tunable.
std::vector<Params> settings_of(const Routine& routine) {
  std::vector<Params> settings(1);
  for (const Tunable& tunable : routine.tunables) {
    for (const int64_t value : tunable.values) settings.push_back({{tunable.name, value}});
  }
  return settings;
}

/// A note means that the choice was not followed.
Session forced_session(const Case& drawn, const TunedChoice& choice, int threads, bool may_decline = false) {
  Tuning tuning{machine_name(), Registry::instance().plugin_versions(), threads, {}, {choice}};
  for (const Tensor& input : drawn.inputs) tuning.input_shapes.push_back(input.shape());
  return Session(Dnn{{drawn.net}, {}, {tuning}}, {.threads = threads, .note = [may_decline](const std::string& note) {
                                                    if (!may_decline) throw Error(note);
                                                  }});
}

bool runs_choice(const Case& drawn, const TunedChoice& choice) {
  const std::vector<StepReport> steps = forced_session(drawn, choice, 1, /*may_decline=*/true).explain(drawn.inputs);
  return std::ranges::any_of(steps, [&](const StepReport& step) {
    return step.layers == choice.layers && step.routine == choice.descriptor && step.plugin == choice.plugin;
  });
}

/// The routine with the most layers that it takes.
std::optional<TunedChoice> find_choice(const Case& drawn, const Routine& routine) {
  for (const Group& group : drawn.groups_of(routine.layer_type)) {
    TunedChoice choice{group, to_string(routine.descriptor), routine.plugin};
    if (runs_choice(drawn, choice)) return choice;
  }
  return std::nullopt;
}

bool has_same_bits(const Tensors& first, const Tensors& second) {
  return std::ranges::equal(first, second, [](const Tensor& a, const Tensor& b) {
    return a.byte_size() == b.byte_size() && std::memcmp(a.data(), b.data(), a.byte_size()) == 0;
  });
}

/// cpu/naive rounds to float16 after each layer, and fused layers don't.
testing::AssertionResult is_right(const Tensors& actual, const Solved& solved) {
  const Case& drawn = solved.drawn;
  const double tolerance = drawn.real_type == DType::kFloat16 ? 1e-2 : 2e-5;
  return is_close(actual, solved.expected, tolerance, drawn.floor + (drawn.rounding_step / tolerance));
}

testing::AssertionResult check(const Solved& solved, const TunedChoice& choice, bool with_threads) {
  const Case& drawn = solved.drawn;
  const Tensors alone = forced_session(drawn, choice, 1).run(drawn.inputs);
  for (const int threads : std::span(kMoreThreads).first(with_threads ? std::size(kMoreThreads) : 0)) {
    if (has_same_bits(forced_session(drawn, choice, threads).run(drawn.inputs), alone)) continue;
    return testing::AssertionFailure() << "the result changes with " << threads << " threads";
  }
  return is_right(alone, solved);
}

std::vector<const Routine*> enrolled(bool adapts) {
  std::vector<const Routine*> routines;
  for (const auto& routine : Registry::instance().routines()) {
    if (routine->device != nullptr || routine->descriptor.level == SN_NAIVE) continue;
    if ((routine->layer_type == "adapt") == adapts) routines.push_back(routine.get());
  }
  return routines;
}

std::string test_name(const testing::TestParamInfo<const Routine*>& test) {
  std::string name = test.param->layer_type + "_" + to_string(test.param->descriptor) + "_" + test.param->plugin;
  std::ranges::replace_if(name, [](char c) { return c == '/' || c == ':'; }, '_');
  return name;
}

using FastRoutines = testing::TestWithParam<const Routine*>;

TEST_P(FastRoutines, MatchTheReference) {
  const Routine& routine = *GetParam();
  const Generator generator = find_generator(routine.layer_type);
  ASSERT_NE(generator, nullptr) << "generators.cpp has nothing for " << routine.layer_type;
  const std::vector<Params> settings = settings_of(routine);
  size_t accepted = 0;
  int seed = 0;
  for (const Solved& solved : cases_for(routine.layer_type, generator)) {
    const Case& drawn = solved.drawn;
    SCOPED_TRACE("case " + std::to_string(++seed));
    std::optional<TunedChoice> choice = find_choice(drawn, routine);
    if (!choice) {
      ASSERT_TRUE(is_right(drawn.session().run(drawn.inputs), solved)) << "by default, in " << drawn.describe();
      continue;
    }
    for (size_t index = 0; index < settings.size(); ++index) {
      choice->settings = settings[index];
      ASSERT_TRUE(check(solved, *choice, index == 0 || index == accepted % settings.size()))
          << "with setting " << index << " for layers " << testing::PrintToString(choice->layers) << " in "
          << drawn.describe();
    }
    ++accepted;
  }
  EXPECT_GE(accepted, kLeastAccepted) << "the generator draws too few cases that the routine takes";
}

INSTANTIATE_TEST_SUITE_P(Host, FastRoutines, testing::ValuesIn(enrolled(false)), test_name);

/// A tensor in a drawn axis order, sometimes with a gap after one axis.
struct Laid {
  Laid(Case& drawn, DType dtype, const Shape& shape) : shape(shape) {
    sn_placement placement = row_major_placement(dtype);
    const int64_t last = std::ssize(shape) - 1;
    for (int64_t place = 0; place < last; ++place) {
      std::swap(placement.order[place], placement.order[drawn.between(place, last)]);
    }
    Shape padded = shape;
    padded[drawn.between(0, last)] += drawn.pick({0, 0, 1, 3});
    strides = dense_strides(padded, placement);
    memory = drawn.uniform(padded, -100, 100).converted(dtype);
  }
  TensorView view() const { return {memory.dtype(), shape, strides, memory.data(), true}; }

  Shape shape;
  Strides strides;
  Tensor memory;
};

using Adapts = testing::TestWithParam<const Routine*>;

TEST_P(Adapts, CopyTheElementsAndNothingElse) {
  int accepted = 0;
  for (uint32_t seed = 1; seed <= 2 * case_count("adapt"); ++seed) {
    Case drawn(seed);
    const Shape shape = drawn.one_in(2) ? drawn.any_shape() : drawn.picture_shape(drawn.width());
    const auto other_type = [&] { return drawn.pick({DType::kFloat32, DType::kFloat16, DType::kInt32, DType::kInt8}); };
    Laid from(drawn, drawn.one_in(2) ? DType::kFloat32 : other_type(), shape);
    from.memory = guarded_copy(from.memory, seed % 4 != 0);
    Laid to(drawn, drawn.one_in(4) ? other_type() : from.memory.dtype(), shape);
    const Tensor blank = to.memory.clone();
    copy_elements(from.view(), to.view());
    const Tensor expected = to.memory;
    for (const int threads : {1, 2, 3, 5}) {
      to.memory = blank.clone();
      const Prepared prepared = GetParam()->prepare(Problem(from.view(), to.view(), threads), {});
      if (prepared.kernel == nullptr) break;
      const sn_tensor tensors[] = {to_abi(from.view()), to_abi(to.view())};
      sn_run run = lend_threads(threads);
      run.tensors = tensors;
      prepared.kernel->run(run);
      ASSERT_TRUE(has_same_bits({to.memory}, {expected})) << "case " << seed << " with " << threads << " threads";
      accepted += threads == 1 ? 1 : 0;
    }
  }
  EXPECT_GE(accepted, kLeastAccepted);
}

INSTANTIATE_TEST_SUITE_P(Host, Adapts, testing::ValuesIn(enrolled(true)), test_name);

using Plugins = testing::TestWithParam<PluginInfo>;

/// A plugin that can't load enrols nothing, so this says that its routines go untested.
TEST_P(Plugins, AreEnrolled) {
  const std::string& problem = GetParam().problem;
  if (problem.starts_with("the processor lacks") || problem.starts_with("SOFTNEURO_PLUGINS")) GTEST_SKIP() << problem;
  EXPECT_GT(GetParam().routine_count, 0) << problem;
}

INSTANTIATE_TEST_SUITE_P(Host, Plugins, testing::ValuesIn(list_plugins()),
                         [](const auto& test) { return test.param.name; });
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Plugins);

}  // namespace
}  // namespace softneuro::sketch
