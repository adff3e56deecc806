#include "tuning/path_search.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "graph/check.hpp"

namespace softneuro {
namespace {

/// A state in which a tensor exists: the one that it was made in, or one that an adapt has been paid for.
struct Form {
  int tensor;
  bool is_adapted;
  int state;

  auto operator<=>(const Form&) const = default;
};

/// The forms of the live tensors, sorted. They are all that the rest of a path depends on.
using Frontier = std::vector<Form>;

/// False if it was there already.
bool insert(Frontier& frontier, const Form& form) {
  const auto place = std::ranges::lower_bound(frontier, form);
  if (place != frontier.end() && *place == form) return false;
  frontier.insert(place, form);
  return true;
}

class Search {
 public:
  explicit Search(const PathProblem& problem) : problem_(problem), placings_(problem.options.size()) {
    int last = 0;
    for (const PathOption& option : problem.options) last = std::max(last, option.end);
    starting_at_.resize(last + 1);
    reached_.resize(last + 1);
    for (int index = 0; std::cmp_less(index, problem.options.size()); ++index) {
      const PathOption& option = problem.options[index];
      starting_at_[option.first].push_back(index);
      for (const int tensor : option.inputs) last_read_[tensor] = std::max(last_read_[tensor], option.first);
    }
  }

  Path run(size_t max_states) && {
    Path path;
    reached_[0][{}] = {};
    for (size_t position = 0; position + 1 < reached_.size(); ++position) {
      std::vector<std::pair<Frontier, Arrival>> states(reached_[position].begin(), reached_[position].end());
      reached_[position].clear();
      if (states.size() > max_states) {
        std::ranges::sort(states, {}, [](const auto& state) { return state.second.seconds; });
        states.resize(max_states);
        path.is_exact = false;
      }
      for (const auto& [frontier, arrival] : states) {
        trail_.push_back(arrival);
        for (const int option : starting_at_[position]) extend(frontier, option);
      }
    }
    // Nothing is live at the end, so there is one state at most.
    SN_CHECK(!reached_.back().empty(), "no choice of routines can run the graph");
    Arrival arrival = reached_.back().begin()->second;
    path.seconds = arrival.seconds;
    for (; arrival.previous >= 0; arrival = trail_[arrival.previous]) path.options.push_back(arrival.option);
    std::ranges::reverse(path.options);
    return path;
  }

 private:
  /// The cheapest known way to a state.
  struct Arrival {
    double seconds = 0;
    int option = -1;
    int previous = -1;  ///< in trail_
  };

  /// Goes on from the last arrival of the trail.
  void extend(Frontier frontier, int index) {
    const PathOption& option = problem_.options[index];
    std::vector<int> made;
    made.reserve(option.inputs.size());
    for (const int tensor : option.inputs) {
      made.push_back(std::ranges::lower_bound(frontier, tensor, {}, &Form::tensor)->state);
    }
    const std::optional<Placing>& placing = place(index, made);
    if (!placing) return;

    Arrival arrival{trail_.back().seconds + option.seconds, index, static_cast<int>(trail_.size()) - 1};
    for (size_t i = 0; i < made.size(); ++i) {
      const int wanted = placing->inputs[i];
      if (wanted == made[i] || !insert(frontier, {option.inputs[i], true, wanted})) continue;
      arrival.seconds += problem_.adapt_seconds(option.inputs[i], made[i], wanted);
    }
    for (size_t i = 0; i < option.outputs.size(); ++i) {
      insert(frontier, {option.outputs[i], false, placing->outputs[i]});
    }
    std::erase_if(frontier, [&](const Form& form) { return last_read_[form.tensor] < option.end; });

    Arrival& known = reached_[option.end].try_emplace(std::move(frontier), arrival).first->second;
    if (arrival.seconds < known.seconds) known = arrival;
  }

  const std::optional<Placing>& place(int option, const std::vector<int>& made) {
    const auto [entry, is_new] = placings_[option].try_emplace(made);
    if (is_new) entry->second = problem_.place(option, made);
    return entry->second;
  }

  const PathProblem& problem_;
  std::vector<std::map<std::vector<int>, std::optional<Placing>>> placings_;  ///< for each option
  std::vector<std::vector<int>> starting_at_;                                 ///< options, for each position
  std::vector<std::map<Frontier, Arrival>> reached_;                          ///< for each position
  std::map<int, int> last_read_;  ///< by tensor: the last position where an option that reads it starts
  std::vector<Arrival> trail_;    ///< of every state that was extended
};

}  // namespace

Path find_fastest_path(const PathProblem& problem, size_t max_states) { return Search(problem).run(max_states); }

}  // namespace softneuro
