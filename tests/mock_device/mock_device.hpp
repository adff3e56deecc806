// Including this makes a test program load the device "mock". The program links `mock_plugins`.
#pragma once

#include <dlfcn.h>

#include <cstdlib>
#include <stdexcept>

#include "mock_device/plugin/probe.hpp"

namespace softneuro::mock {

/// Set before main(), as the registry is filled only once.
inline const bool kIsOnPath =
    setenv("SOFTNEURO_PLUGIN_PATH", MOCK_PLUGINS ":" UNUSABLE_PLUGINS, 1) == 0 && unsetenv("SOFTNEURO_PLUGINS") == 0;

inline Probe& probe() {
  static void* const kLibrary = dlopen(MOCK_PLUGINS "/plugin_mock.so", RTLD_NOW);
  if (kLibrary == nullptr) throw std::runtime_error(dlerror());
  const auto entry = reinterpret_cast<decltype(&softneuro_plugin)>(dlsym(kLibrary, "softneuro_plugin"));
  return *reinterpret_cast<const DeviceTable*>(entry(nullptr)->device)->probe;
}

}  // namespace softneuro::mock
