// What this installation can run: plugins, routines and layer types.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace softneuro {

struct PluginInfo {
  std::string name;  ///< NAME of plugin_NAME.so
  std::filesystem::path file;
  std::string version = {};
  std::string problem = {};  ///< why it is not loaded; empty if it is
  int routine_count = 0;
};

struct RoutineInfo {
  std::string layer_type;  ///< or the name of a composite, or "*" for a routine that takes subgraphs
  std::string descriptor;
  std::string plugin;
  std::vector<std::string> tunables = {};
};

struct LayerTypeInfo {
  std::string name;
  std::string summary;
  std::vector<std::string> inputs = {};  ///< "bias?" is optional, and "x..." repeats
  std::vector<std::string> outputs = {};
  std::vector<std::string> params = {};  ///< "name=default", or "name" if it must be given
};

/// Each plugin file that was found, loaded or not.
std::vector<PluginInfo> list_plugins();
/// By layer type, and within one type in order of preference.
std::vector<RoutineInfo> list_routines();
std::vector<LayerTypeInfo> list_layer_types();

std::string version();

}  // namespace softneuro
