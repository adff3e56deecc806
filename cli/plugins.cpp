#include "commands.hpp"
#include "model_options.hpp"
#include "softneuro/catalog.hpp"

namespace softneuro::cli {
namespace {

struct Options {
  bool json = false;

  void declare(Arguments& arguments) { arguments.flag("--json", json, kJsonHelp); }
};

void plugins(const Options& options) {
  List rows;
  for (const PluginInfo& plugin : list_plugins()) {
    rows.emplace_back(Record{{"name", plugin.name},
                             {"loaded", plugin.problem.empty()},
                             {"version", plugin.version},
                             {"routines", plugin.routine_count},
                             {"file", plugin.file.string()},
                             {"problem", plugin.problem}});
  }
  if (rows.empty()) print_note("there is no plugin beside libsoftneuro or in SOFTNEURO_PLUGIN_PATH");
  if (options.json) return print_json(rows);
  print_table({{"name", "plugin"},
               {"loaded", "loaded"},
               {"version", "version"},
               {"routines", "routines"},
               {"file", "file"},
               {"problem", "why not"}},
              rows);
}

}  // namespace

Command plugins_command() {
  return make_command("plugins", "List each plugin file: loaded, or why not", {"--json"}, plugins);
}

}  // namespace softneuro::cli
