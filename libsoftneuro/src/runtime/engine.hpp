#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "runtime/executor.hpp"
#include "runtime/weight_store.hpp"

namespace softneuro {

bool have_same_keys(const Tuning& first, const Tuning& second);

/// What all the plans of one session share, those of its subnets included.
class Engine {
 public:
  Engine(const SessionOptions& options, std::vector<Tuning> tunings);

  int threads() const { return threads_; }
  Executor& executor() { return executor_; }
  WeightStore& weights() { return *weights_; }
  /// Later plans pack anew, so each pack is freed with the last plan that uses it. Not thread-safe.
  void forget_weights() { weights_ = std::make_unique<WeightStore>(); }

  bool has_tunings() const { return !tunings_.empty(); }
  /// A tuning without choices, which applies here to these shapes.
  Tuning tuning_keys(std::vector<Shape> main_input_shapes) const;

  /// Applies saved tuning where it fits, and notes or refuses fallbacks.
  Plan plan(const ShapedGraph& graph, bool lists_candidates);

 private:
  const Tuning* find_tuning(const ShapedGraph& graph);
  /// With only those of the saved choices that can be used.
  Tuning usable_tuning(const ShapedGraph& graph);
  void review_fallbacks(const Plan& plan);
  void note_once(const std::string& text);

  int threads_;
  bool strict_;
  NoteSink note_;
  std::vector<Tuning> tunings_;
  std::unique_ptr<WeightStore> weights_ = std::make_unique<WeightStore>();
  Executor executor_;
  std::mutex notes_mutex_;
  std::set<std::string> notes_;
};

}  // namespace softneuro
