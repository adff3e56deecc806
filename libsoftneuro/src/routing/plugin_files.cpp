#include "routing/plugin_files.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <set>

#include "graph/check.hpp"
#include "graph/text.hpp"

namespace softneuro {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "plugin_";

/// Resolved as the library loads: its path may be relative, and the program may change directory later.
const fs::path kLibraryFolder = [] {
  Dl_info library{};
  std::error_code error;
  if (dladdr(&kPrefix, &library) == 0) return fs::path();
  return fs::canonical(library.dli_fname, error).parent_path();
}();

std::string_view environment(const char* name) {
  const char* value = secure_getenv(name);
  return value == nullptr ? "" : value;
}

std::vector<fs::path> find_files() {
  std::vector<std::string_view> folders = split(environment("SOFTNEURO_PLUGIN_PATH"), ':');
  folders.emplace_back(kLibraryFolder.native());
  std::set<fs::path> seen;
  std::vector<fs::path> files;
  for (const std::string_view name : folders) {
    // An empty entry has no canonical form, so it doesn't stand for the working directory as it does in PATH.
    std::error_code error;
    const fs::path folder = fs::canonical(name, error);
    if (error || !seen.insert(folder).second) continue;
    std::set<fs::path> sorted;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
      const fs::path& file = entry.path();
      if (file.filename().native().starts_with(kPrefix) && file.extension() == ".so") sorted.insert(file);
    }
    files.insert(files.end(), sorted.begin(), sorted.end());
  }
  return files;
}

/// plugin_cuda-13.0_cudnn-9.19.so is "cuda".
std::string plugin_name(const fs::path& file) {
  const std::string name = file.stem().string().substr(kPrefix.size());
  return name.substr(0, name.find('-'));
}

bool is_complete(const sn_device& device) {
  return device.size >= sizeof(sn_device) && device.name && device.open && device.allocate && device.release &&
         device.upload && device.download && device.synchronize;
}

const sn_plugin& open_table(const fs::path& file) {
  void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  SN_CHECK(library != nullptr, "{}", dlerror());
  const auto entry = reinterpret_cast<decltype(&softneuro_plugin)>(dlsym(library, "softneuro_plugin"));
  SN_CHECK(entry != nullptr, "it is no plugin: it doesn't export softneuro_plugin");
  sn_message reason{};
  const sn_plugin* table = entry(&reason);
  SN_CHECK(table != nullptr, "{}", std::string_view(reason.text, strnlen(reason.text, sizeof(reason.text))));
  SN_CHECK(table->abi_version == SN_ABI_VERSION, "it is built for plugin ABI {}, and this library has ABI {}",
           table->abi_version, int{SN_ABI_VERSION});
  SN_CHECK(table->size >= sizeof(sn_plugin) && table->version != nullptr &&
               (table->device == nullptr || is_complete(*table->device)),
           "its table is incomplete");
  return *table;
}

}  // namespace

std::vector<PluginFile> open_plugin_files() {
  const std::string_view wanted = environment("SOFTNEURO_PLUGINS");
  std::set<std::string> loaded;
  std::vector<PluginFile> plugins;
  for (const fs::path& file : find_files()) {
    PluginFile& plugin = plugins.emplace_back(PluginFile{{plugin_name(file), file}});
    const std::string& name = plugin.info.name;
    try {
      SN_CHECK(wanted.empty() || std::ranges::count(split(wanted, ','), name) > 0, "SOFTNEURO_PLUGINS leaves it out");
      SN_CHECK(!loaded.contains(name), "another plugin named '{}' is loaded", name);
      plugin.table = &open_table(file);
      plugin.info.version = plugin.table->version;
      loaded.insert(name);
    } catch (const Error& error) {
      plugin.info.problem = error.what();
    }
  }
  return plugins;
}

}  // namespace softneuro
