// The routines and settings that compete for one kind of unit.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "routing/routine.hpp"

namespace softneuro {

struct Contender {
  const Routine* routine = nullptr;  ///< null if nothing runs: a view, or a concat whose inputs are made in place
  Params settings = {};
  bool is_default = false;
  std::vector<double> samples = {};  ///< sorted; from the latest heat that it was in

  /// The lower quartile, as disturbances only ever add time. Infinite if it should have run and never did.
  double seconds() const;
  /// By how much it must beat the default to be believed.
  double noise() const;
  /// "cpu:chl/fast/direct row_block=96".
  std::string describe() const;
};

/// The routines worth timing for a problem, of those that any of the requests admits in either channel order.
std::vector<const Routine*> admissible_routines(const Problem& problem, std::span<const Descriptor> requests);

/// Identical units share a contest. It goes in heats: the routines as they are, then one heat for each tunable, which
/// varies each routine's best settings so far, and last a final between each routine's best and the default.
class Contest {
 public:
  /// `problem` is that of any one of the units.
  Contest(std::unique_ptr<Problem> problem, std::vector<Contender> contenders);

  std::span<const Contender> contenders() const { return contenders_; }
  /// The default, or else any contender.
  Contender& stand_in();

  void start_first_heat();
  /// Returns how many new settings it enters.
  int start_tunable_heat(size_t tunable);
  void start_final();

  bool has_waiting() const { return !waiting_.empty(); }
  /// The next contender of this heat to be timed. The reference holds until the next heat starts.
  Contender& waiting() { return contenders_[waiting_.back()]; }
  void advance() { waiting_.pop_back(); }

 private:
  void enter(Contender contender);
  /// Leaves each routine's fastest settings, unless the routine is hopeless.
  void keep_winners();

  std::unique_ptr<Problem> problem_;
  std::vector<Contender> contenders_;
  std::vector<Contender> default_;  ///< none, if by default the unit runs as its parts or within a larger one
  std::vector<size_t> waiting_;
};

}  // namespace softneuro
