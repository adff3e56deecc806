#pragma once

#include <functional>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "runtime/executor.hpp"
#include "runtime/weight_store.hpp"

namespace softneuro {

/// What all the plans of one session share, those of its subnets included.
class Engine {
 public:
  Engine(const SessionOptions& options, std::vector<Tuning> tunings);

  int threads() const { return threads_; }
  Executor& executor() { return executor_; }
  WeightStore& weights() { return weights_; }

  /// Applies saved tuning where it fits, and notes or refuses fallbacks.
  Plan plan(const ShapedGraph& graph, bool lists_candidates);

 private:
  const Tuning* find_tuning(const ShapedGraph& graph);
  void review_fallbacks(const Plan& plan);
  void note_once(const std::string& text);

  int threads_;
  bool strict_;
  NoteSink note_;
  std::vector<Tuning> tunings_;
  WeightStore weights_;
  Executor executor_;
  std::mutex notes_mutex_;
  std::set<std::string> notes_;
};

}  // namespace softneuro
