#include "runtime/machine.hpp"

#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <limits>
#include <set>

#include "graph/text.hpp"

namespace softneuro {
namespace {

namespace fs = std::filesystem;

constexpr int kUnlimited = std::numeric_limits<int>::max();

/// Version 2 has "QUOTA PERIOD" in one file and version 1 a file for each. No quota reads as "max" or -1.
int quota_in(const fs::path& group) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  // Rounded down: a thread that is throttled halfway through a task holds up the others.
  return quota > 0 && period > 0 ? static_cast<int>(std::clamp<int64_t>(quota / period, 1, kUnlimited)) : kUnlimited;
}

/// The tightest quota of this process's group and those above it.
int cgroup_quota() {
  int quota = kUnlimited;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::vector<std::string_view> fields = split(line, ':');  // ID:CONTROLLERS:PATH
    if (fields.size() < 3 || (!fields[1].empty() && std::ranges::count(split(fields[1], ','), "cpu") == 0)) continue;
    fs::path group = fs::path("/sys/fs/cgroup") / fields[1];
    quota = std::min(quota, quota_in(group));
    for (const fs::path& name : fs::path(fields[2]).relative_path()) quota = std::min(quota, quota_in(group /= name));
  }
  return quota;
}

std::string read_machine_name() {
  std::set<std::string> names;  // big.LITTLE has several
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    const size_t colon = line.find(": ");
    if (colon == std::string::npos) continue;
    const std::string key = line.substr(0, line.find_last_not_of(" \t", colon - 1) + 1);
    if (key == "model name") names.insert(line.substr(colon + 2));
    if (key == "cpu family" || key == "model" || key == "CPU part") names.insert(key + line.substr(colon + 1));
  }
  return join(names, ", ");
}

}  // namespace

int available_threads() {
  static const int kQuota = cgroup_quota();
  cpu_set_t allowed;
  const int processors = sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : CPU_SETSIZE;
  return std::min(processors, kQuota);
}

const std::string& machine_name() {
  static const std::string kName = read_machine_name();
  return kName;
}

}  // namespace softneuro
