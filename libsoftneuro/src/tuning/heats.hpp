// Times contenders in place, within whole runs, where their weights stream from memory as they will in use.
#pragma once

#include <functional>
#include <span>

#include "runtime/engine.hpp"
#include "tuning/sites.hpp"

namespace softneuro {

enum class Heat : uint8_t {
  kQualifying,  ///< identical units share out the contenders
  kFinal,       ///< each unit runs every contender, and for longer
};

/// Times every contender that waits in a contest. Each of several plans gives each site one of them, and the plans run
/// in turns, so that a drift of the machine's speed touches all alike. Returns the number of runs.
int time_heat(std::span<const Course> courses, Heat heat, Engine& engine);

/// Calls `turn` at least `least` times, and on until `seconds` have passed or more calls would add little.
void take_turns(int least, double seconds, const std::function<void()>& turn);

}  // namespace softneuro
