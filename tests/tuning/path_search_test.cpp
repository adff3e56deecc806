#include "tuning/path_search.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <random>
#include <set>

#include "softneuro/error.hpp"

namespace softneuro {
namespace {

constexpr int kStates = 3;
constexpr int kFollows = -1;  ///< takes an input as it is, or makes the output like the first input
constexpr size_t kUnbounded = 1 << 20;

/// Position p makes tensor p from earlier ones. Some pairs of positions may run fused. Times are whole numbers, so
/// that sums are exact.
class RandomGraph {
 public:
  RandomGraph(uint32_t seed, int length) : random_(seed), length_(length) {
    std::vector<std::vector<int>> inputs(length);
    std::vector<int> reads(length);
    for (int position = 1; position < length; ++position) {
      inputs[position] = {position - 1};
      for (int extra = below(3); extra > 0; --extra) inputs[position].push_back(below(position));
      for (const int tensor : inputs[position]) ++reads[tensor];
    }
    for (int position = 0; position < length; ++position) {
      add_option({position, position + 1, 0, inputs[position], {position}}, false);
      for (int extra = below(3); extra > 0; --extra) {
        add_option({position, position + 1, 0, inputs[position], {position}}, true);
      }
      if (position + 1 == length || reads[position] != 1) continue;
      std::vector<int> outer = inputs[position];
      outer.insert(outer.end(), inputs[position + 1].begin() + 1, inputs[position + 1].end());
      add_option({position, position + 2, 0, outer, {position + 1}}, true);
    }
    for (int i = 0; i < length * kStates * kStates; ++i) adapts_.push_back(below(12));
    problem.place = [this](int option, const std::vector<int>& made) { return place(option, made); };
    problem.adapt_seconds = [this](int tensor, int made, int wanted) {
      return adapts_[(((tensor * kStates) + made) * kStates) + wanted];
    };
  }

  /// Infinite for a path that is broken, or that can't run.
  double seconds_of(const std::vector<int>& path) const {
    std::map<int, int> states;
    std::set<std::pair<int, int>> paid;
    double seconds = 0;
    int position = 0;
    for (const int index : path) {
      const PathOption& option = problem.options[index];
      if (std::exchange(position, option.end) != option.first) return INFINITY;
      std::vector<int> made;
      for (const int tensor : option.inputs) made.push_back(states.at(tensor));
      const std::optional<Placing> placing = place(index, made);
      if (!placing) return INFINITY;
      seconds += option.seconds;
      for (size_t i = 0; i < made.size(); ++i) {
        if (placing->inputs[i] != made[i] && paid.emplace(option.inputs[i], placing->inputs[i]).second) {
          seconds += problem.adapt_seconds(option.inputs[i], made[i], placing->inputs[i]);
        }
      }
      states[option.outputs[0]] = placing->outputs[0];
    }
    return position == length_ ? seconds : INFINITY;
  }

  double brute_force(const std::vector<int>& start = {}, int position = 0) const {
    double least = position == length_ ? seconds_of(start) : INFINITY;
    for (int index = 0; index < std::ssize(problem.options); ++index) {
      if (problem.options[index].first != position) continue;
      std::vector<int> longer = start;
      longer.push_back(index);
      least = std::min(least, brute_force(longer, problem.options[index].end));
    }
    return least;
  }

  PathProblem problem;

 private:
  struct Rule {
    std::vector<int> inputs;
    int output;
    int declined;  ///< a state of the first input
  };

  int below(int count) { return static_cast<int>(random_() % count); }

  void add_option(PathOption option, bool may_decline) {
    Rule rule{{}, below(kStates + 1) - 1, may_decline ? below(2 * kStates) : kStates};
    for (size_t i = 0; i < option.inputs.size(); ++i) rule.inputs.push_back(below(kStates + 1) - 1);
    option.seconds = below(10 * (option.end - option.first));
    problem.options.push_back(option);
    rules_.push_back(rule);
  }

  std::optional<Placing> place(int option, const std::vector<int>& made) const {
    const Rule& rule = rules_[option];
    const int first = made.empty() ? 0 : made[0];
    if (first == rule.declined) return std::nullopt;
    Placing placing{made, {rule.output == kFollows ? first : rule.output}};
    for (size_t i = 0; i < made.size(); ++i) placing.inputs[i] = rule.inputs[i] == kFollows ? made[i] : rule.inputs[i];
    return placing;
  }

  std::minstd_rand random_;
  int length_;
  std::vector<Rule> rules_;
  std::vector<double> adapts_;
};

TEST(PathSearch, AgreesWithBruteForce) {
  for (uint32_t seed = 1; seed <= 300; ++seed) {
    const RandomGraph graph(seed, 1 + static_cast<int>(seed % 8));
    const Path path = find_fastest_path(graph.problem, kUnbounded);
    EXPECT_TRUE(path.is_exact);
    EXPECT_EQ(path.seconds, graph.brute_force()) << "seed " << seed;
    EXPECT_EQ(path.seconds, graph.seconds_of(path.options)) << "seed " << seed;
  }
}

TEST(PathSearch, ABeamGivesARealPathAndOwnsUp) {
  int missed = 0;
  for (uint32_t seed = 1; seed <= 100; ++seed) {
    const RandomGraph graph(seed, 12);
    const Path path = find_fastest_path(graph.problem, 1);
    EXPECT_EQ(path.seconds, graph.seconds_of(path.options)) << "seed " << seed;
    if (path.seconds == find_fastest_path(graph.problem, kUnbounded).seconds) continue;
    ++missed;
    EXPECT_FALSE(path.is_exact) << "seed " << seed;
  }
  EXPECT_GT(missed, 0);
}

TEST(PathSearch, TwoBranchesShareOneAdapt) {
  // Each branch gains 2 in state 1, and the adapt costs 3.
  const PathProblem problem{{{0, 1, 0, {}, {0}}, {1, 2, 5, {0}}, {1, 2, 3, {0}}, {2, 3, 5, {0}}, {2, 3, 3, {0}}},
                            [](int option, const std::vector<int>&) { return Placing{{option % 2 == 0 ? 1 : 0}, {0}}; },
                            [](int, int, int) { return 3.0; }};
  const Path path = find_fastest_path(problem, kUnbounded);
  EXPECT_EQ(path.options, (std::vector<int>{0, 2, 4}));
  EXPECT_EQ(path.seconds, 9);
}

TEST(PathSearch, ThrowsIfNothingCanRun) {
  const PathProblem problem{{{0, 1}}, [](int, const std::vector<int>&) { return std::nullopt; }, {}};
  EXPECT_THROW(find_fastest_path(problem, kUnbounded), Error);
}

}  // namespace
}  // namespace softneuro
