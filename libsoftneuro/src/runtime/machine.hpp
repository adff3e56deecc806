// Facts about the machine that the process runs on.
#pragma once

#include <string>

namespace softneuro {

/// The processors in the affinity mask, or fewer under a cgroup's CPU quota.
int available_threads();

/// The processor's model: a key of saved tuning.
const std::string& machine_name();

}  // namespace softneuro
