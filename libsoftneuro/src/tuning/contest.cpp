#include "tuning/contest.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "routing/registry.hpp"
#include "routing/router.hpp"

namespace softneuro {
namespace {

constexpr double kLeastNoise = 0.02;
/// A routine that is this many times behind its rival, by estimate or by the clock, is given up.
constexpr double kHopelessCost = 4;
constexpr double kHopelessTime = 2;

bool admits(Descriptor request, const Routine& routine, bool has_floats) {
  request.channels = routine.descriptor.channels;
  return mismatch(routine, request, Dropped::kNothing, has_floats) == nullptr;
}

bool share_device_and_type(const Routine& first, const Routine& second) {
  return first.device == second.device && first.descriptor.dtype == second.descriptor.dtype;
}

struct Offer {
  const Routine* routine;
  double cost;

  bool outclasses(const Offer& other) const {
    if (!share_device_and_type(*routine, *other.routine)) return false;
    if (other.routine->descriptor.level == SN_NAIVE) return routine->descriptor.level > SN_NAIVE;
    // Costs compare only within a plugin, and those below 1 are mere ranks.
    return routine->plugin == other.routine->plugin && routine->descriptor.level == other.routine->descriptor.level &&
           other.cost > kHopelessCost * std::max(cost, 1.0);
  }
};

bool beats(const Contender& winner, const Contender& loser) {
  if (winner.routine == loser.routine) return std::pair(winner.seconds(), &winner) < std::pair(loser.seconds(), &loser);
  // A slower routine in other states may yet save adapts.
  return winner.routine != nullptr && loser.routine != nullptr &&
         share_device_and_type(*winner.routine, *loser.routine) &&
         winner.routine->descriptor.channels == loser.routine->descriptor.channels &&
         kHopelessTime * winner.seconds() < loser.seconds();
}

}  // namespace

double Contender::seconds() const {
  if (!samples.empty()) return samples[samples.size() / 4];
  return routine == nullptr || is_default ? 0 : INFINITY;
}

double Contender::noise() const {
  return samples.empty() ? 0 : std::max(kLeastNoise * seconds(), samples[samples.size() / 2] - seconds());
}

std::string Contender::describe() const {
  std::string text = routine == nullptr ? "view" : to_string(routine->descriptor);
  for (const auto& [name, value] : settings) text += format_text(" {}={}", name, std::get<int64_t>(value));
  return text;
}

std::vector<const Routine*> admissible_routines(const Problem& problem, std::span<const Descriptor> requests) {
  std::vector<Offer> offers;
  for (const Routine* routine : Registry::instance().routines_for(problem.kind())) {
    const auto is_admitted = [&](const Descriptor& request) { return admits(request, *routine, problem.has_floats()); };
    const auto has_its_name = [&](const Offer& offer) { return offer.routine->descriptor == routine->descriptor; };
    if (std::ranges::none_of(requests, is_admitted) || std::ranges::any_of(offers, has_its_name)) continue;
    if (const auto kernel = routine->prepare(problem, {}).kernel) offers.push_back({routine, kernel->needs().cost});
  }
  std::vector<const Routine*> routines;
  for (const Offer& offer : offers) {
    if (std::ranges::none_of(offers, [&](const Offer& rival) { return rival.outclasses(offer); })) {
      routines.push_back(offer.routine);
    }
  }
  return routines;
}

Contest::Contest(std::unique_ptr<Problem> problem, std::vector<Contender> contenders)
    : problem_(std::move(problem)), contenders_(std::move(contenders)) {
  if (!contenders_.empty() && stand_in().is_default) default_ = {stand_in()};
}

Contender& Contest::stand_in() {
  const auto found = std::ranges::find_if(contenders_, &Contender::is_default);
  return found == contenders_.end() ? contenders_.front() : *found;
}

void Contest::start_first_heat() {
  for (Contender& contender : std::exchange(contenders_, {})) enter(std::move(contender));
}

int Contest::start_tunable_heat(size_t tunable) {
  keep_winners();
  int entered = 0;
  for (const Contender& winner : std::exchange(contenders_, {})) {
    if (winner.routine == nullptr || tunable >= winner.routine->tunables.size()) {
      contenders_.push_back(winner);
      continue;
    }
    enter(winner);
    const auto& [name, values] = winner.routine->tunables[tunable];
    for (const int64_t value : values) {
      Contender variant{winner.routine, winner.settings};
      variant.settings.set(name, value);
      if (variant.routine->prepare(*problem_, variant.settings).kernel == nullptr) continue;
      enter(std::move(variant));
      ++entered;
    }
  }
  return entered;
}

void Contest::start_final() {
  keep_winners();
  std::erase_if(contenders_, [](const Contender& contender) { return contender.is_default; });
  contenders_.insert(contenders_.end(), default_.begin(), default_.end());
  start_first_heat();
}

void Contest::enter(Contender contender) {
  contender.samples.clear();
  waiting_.push_back(contenders_.size());
  contenders_.push_back(std::move(contender));
}

void Contest::keep_winners() {
  std::vector<Contender> winners;
  for (const Contender& contender : contenders_) {
    if (std::ranges::none_of(contenders_, [&](const Contender& rival) { return beats(rival, contender); })) {
      winners.push_back(contender);
    }
  }
  contenders_ = std::move(winners);
}

}  // namespace softneuro
