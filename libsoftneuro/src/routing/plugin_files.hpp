// Finding and opening plugin_NAME.so.
#pragma once

#include <vector>

#include "softneuro/catalog.hpp"
#include "softneuro/plugin.h"

namespace softneuro {

struct PluginFile {
  PluginInfo info;
  const sn_plugin* table = nullptr;  ///< null if `info` has a problem
};

/// Opens the plugins in the folders of SOFTNEURO_PLUGIN_PATH and beside the library, as far as SOFTNEURO_PLUGINS
/// allows. Of two with one name, the first that works is used. They stay open for the life of the process.
std::vector<PluginFile> open_plugin_files();

}  // namespace softneuro
