#pragma once

#include <cstdint>

#include "softneuro/plugin.h"

namespace softneuro {

inline constexpr int kMaxThreads = 256;

/// Runs tasks [0, count) on the caller, which is worker 0, and on up to `threads` - 1 workers of the process's pool.
/// While the pool serves another caller, this one works alone.
void parallel_for(int threads, int64_t count, sn_task task, void* context);

/// An sn_run that lends the pool, and holds nothing else yet.
sn_run lend_threads(int threads);

}  // namespace softneuro
