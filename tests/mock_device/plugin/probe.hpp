// What a test sees of the device "mock". It follows the plugin's device table, as tables may grow at the end.
#pragma once

#include <string>

#include "softneuro/plugin.h"

namespace softneuro::mock {

/// Not to be touched while a run is in progress.
struct Probe {
  int uploads = 0;
  int downloads = 0;
  int packs = 0;
  int launches = 0;
  int live_blocks = 0;
  int live_kernels = 0;
  /// The call that is to fail: "open", "allocate", "upload", "download", "synchronize", "prepare", "pack" or "run".
  /// "work" fails the deferred work, which shows only at the next copy or synchronise.
  std::string failing_call;
  int calls_until_failure = 0;
};

struct DeviceTable {
  sn_device device;
  Probe* probe;
};

}  // namespace softneuro::mock
