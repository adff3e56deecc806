#include "runtime/segments.hpp"

#include <algorithm>
#include <utility>

namespace softneuro {
namespace {

/// Whether the shape rule reads the elements of this input.
bool is_read_while_planning(const LinkedOperation& operation, size_t input) {
  return (operation.type->input_flags(input) & kReadWhilePlanning) != 0;
}

class Splitter {
 public:
  explicit Splitter(const LinkedGraph& graph) : graph_(graph), facts_(graph.symbols.size()) {}

  std::vector<Segment> split() && {
    for (const LinkedOperation& operation : graph_.operations) {
      if (needs_new_segment(operation)) segments_.push_back({{&operation, 0}});
      add(operation);
    }
    for (const LinkedPort& output : graph_.outputs) export_symbol(output.symbol);
    return std::move(segments_);
  }

 private:
  struct Facts {
    int made_in = kNone;    ///< a segment
    bool is_known = false;  ///< while that segment is planned
    bool is_exported = false;
    int read_in = kNone;  ///< the latest segment that has it as an input
    size_t input_index = 0;
  };

  int current() const { return static_cast<int>(segments_.size()) - 1; }

  bool needs_new_segment(const LinkedOperation& operation) const {
    if (segments_.empty() || segments_.back().is_dynamic() || operation.type->run_dynamic != nullptr) return true;
    for (size_t input = 0; input < operation.inputs.size(); ++input) {
      if (operation.inputs[input] == kNone || !is_read_while_planning(operation, input)) continue;
      const Facts& facts = facts_[operation.inputs[input]];
      if (facts.made_in == current() && !facts.is_known) return true;
    }
    return false;
  }

  void add(const LinkedOperation& operation) {
    Segment& segment = segments_.back();
    segment.operations = {segment.operations.data(), segment.operations.size() + 1};
    bool is_known = true;
    for (size_t input = 0; input < operation.inputs.size(); ++input) {
      const int symbol = operation.inputs[input];
      if (symbol == kNone || graph_.symbols[symbol].weight.defined()) continue;
      Facts& facts = facts_[symbol];
      bool input_is_known = facts.is_known;
      if (facts.made_in != current()) {
        if (std::exchange(facts.read_in, current()) != current()) {
          facts.input_index = segment.inputs.size();
          segment.inputs.push_back(symbol);
          segment.is_keyed.push_back(false);
          export_symbol(symbol);
        }
        if (is_read_while_planning(operation, input)) segment.is_keyed[facts.input_index] = true;
        input_is_known = segment.is_keyed[facts.input_index];
      }
      is_known &= input_is_known || (operation.type->input_flags(input) & kShapeOnly) != 0;
    }
    for (const int symbol : operation.outputs) facts_[symbol] = {.made_in = current(), .is_known = is_known};
  }

  void export_symbol(int symbol) {
    Facts& facts = facts_[symbol];
    if (facts.made_in != kNone && !std::exchange(facts.is_exported, true)) {
      segments_[facts.made_in].outputs.push_back(symbol);
    }
  }

  const LinkedGraph& graph_;
  std::vector<Facts> facts_;  ///< for each symbol
  std::vector<Segment> segments_;
};

}  // namespace

std::vector<Segment> split_into_segments(const LinkedGraph& graph) { return Splitter(graph).split(); }

void check_port(const Port& port, DType dtype, const Shape& shape) {
  const auto admits = [](int64_t declared, int64_t size) { return declared < 0 || declared == size; };
  if ((!port.has_dtype || port.dtype == dtype) && (!port.has_shape || std::ranges::equal(port.shape, shape, admits))) {
    return;
  }
  fail("input '{}' must be {} {}, but it is {} {}", port.name, name_of(port.has_dtype ? port.dtype : dtype),
       format_shape(port.has_shape ? port.shape : shape), name_of(dtype), format_shape(shape));
}

}  // namespace softneuro
