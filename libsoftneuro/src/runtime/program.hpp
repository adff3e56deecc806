#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "runtime/engine.hpp"
#include "runtime/segments.hpp"

namespace softneuro {

/// What to record of a run.
struct Trace {
  bool lists_candidates = false;
  std::vector<StepReport> steps = {};
  /// Called with each planned segment's graph and inputs, if set. The graph borrows from the program.
  std::function<void(ShapedGraph, std::vector<Tensor>)> observe = {};
  std::vector<Shape> main_input_shapes = {};  ///< filled if `observe` is set
};

/// Runs a linked graph on inputs of any shapes, planning each segment when it first meets them. Thread-safe.
class Program {
 public:
  Program(LinkedGraph graph, Engine& engine);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program();

  const LinkedGraph& graph() const { return graph_; }
  /// There is a defined tensor for each input. An output may share memory with an input or a weight.
  std::vector<Tensor> run(std::span<const Tensor> inputs, Trace* trace = nullptr) const;

 private:
  class Stage;
  class PlannedStage;
  class DynamicStage;

  /// Where a run keeps a tensor that passes between segments.
  int slot_of(int symbol);
  /// As the caller gives them, or else as declared, until the preprocess Net has made them.
  std::vector<Shape> main_input_shapes(std::span<const Tensor> inputs) const;

  LinkedGraph graph_;
  const Engine& engine_;
  std::vector<int> slots_;  ///< for each symbol; kNone if it has none
  int slot_count_ = 0;
  std::vector<std::unique_ptr<Stage>> stages_;
};

}  // namespace softneuro
