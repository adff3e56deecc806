#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <fstream>

#include "graph/check.hpp"
#include "softneuro/measure.hpp"

namespace softneuro {
namespace {

/// Interpolates between neighbours, as NumPy does.
double quantile(std::span<const double> sorted, double fraction) {
  const double position = fraction * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<size_t>(position);
  const size_t above = std::min(below + 1, sorted.size() - 1);
  return sorted[below] + ((position - static_cast<double>(below)) * (sorted[above] - sorted[below]));
}

int64_t status_bytes(std::string_view field) {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(field)) return std::strtoll(line.c_str() + field.size(), nullptr, 10) * 1024;
  }
  return 0;
}

}  // namespace

Latency time_runs(const Session& session, std::span<const Tensor> inputs, int runs) {
  if (runs < 1) fail<UsageError>("the number of runs must be at least 1, not {}", runs);
  std::vector<double> times;
  for (int run = 0; run < runs; ++run) {
    const auto start = std::chrono::steady_clock::now();
    session.run(inputs);
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    times.push_back(time.count());
  }
  std::ranges::sort(times);
  return {times.front(), quantile(times, 0.5), quantile(times, 0.9)};
}

int64_t resident_bytes() { return status_bytes("VmRSS:"); }

// Not getrusage, whose figure starts from the size of the parent process.
int64_t peak_resident_bytes() { return status_bytes("VmHWM:"); }

}  // namespace softneuro
