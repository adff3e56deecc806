#include "arguments.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <charconv>
#include <cstdio>

#include "graph/check.hpp"
#include "softneuro/catalog.hpp"

namespace softneuro::cli {
namespace {

constexpr const char* kFooter = R"(`softneuro COMMAND --help` describes a command.
Results go to stdout and notes to stderr. The exit status is 2 for a wrong call and 1 for any other failure.

Environment:
  SOFTNEURO_PLUGINS       Load only these plugins (avx2,opencl), or none
  SOFTNEURO_PLUGIN_PATH   More folders to look for plugins in)";

std::string examples_of(const Command& command) {
  std::string text = "Examples:";
  for (const std::string& example : command.examples) text += format_text("\n  softneuro {} {}", command.name, example);
  return text;
}

}  // namespace

void Arguments::required(const std::string& name, std::string& target, const std::string& help) {
  app_.add_option(name, target, help)->type_name("")->required();
}

void Arguments::optional(const std::string& name, std::string& target, const std::string& help) {
  app_.add_option(name, target, help)->type_name("");
}

void Arguments::rest(const std::string& name, std::vector<std::string>& target, const std::string& help) {
  app_.add_option(name, target, help)->type_name("");
}

void Arguments::flag(const std::string& name, bool& target, const std::string& help) {
  app_.add_flag(name, target, help);
}

void Arguments::option(const std::string& name, const std::string& value_name, std::string& target,
                       const std::string& help) {
  app_.add_option(name, target, help)->type_name(value_name);
}

void Arguments::option(const std::string& name, const std::string& value_name, std::vector<std::string>& target,
                       const std::string& help) {
  app_.add_option(name, target, help)->type_name(value_name)->allow_extra_args(false);
}

void Arguments::count(const std::string& name, int& target, const std::string& help) {
  // Not CLI11's conversion, which reads 010 as octal.
  const auto store = [name, &target](const std::string& text) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), target);
    if (error != std::errc() || end != text.data() + text.size() || target < 1) {
      fail<UsageError>("{} takes a whole number from 1 up, not '{}'", name, text);
    }
  };
  app_.add_option_function<std::string>(name, store, help)->type_name("N");
}

void dispatch(std::initializer_list<Command> commands, int argc, const char* const* argv) {
  CLI::App app("SoftNeuro runs trained neural networks.", "softneuro");
  app.set_version_flag("--version", "softneuro " + version());
  app.require_subcommand(0, 1);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  app.get_formatter()->label("Positionals", "Arguments");
  app.get_formatter()->label("REQUIRED", "");
  std::string names;
  for (const Command& command : commands) {
    CLI::App& parser = *app.add_subcommand(command.name, command.summary);
    Arguments arguments(parser);
    parser.group("Commands")->footer(examples_of(command))->callback(command.declare(arguments));
    names += (names.empty() ? "" : ", ") + command.name;
  }
  app.footer(kFooter);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return;
  } catch (const CLI::ParseError& error) {
    if (app.get_subcommands().empty()) fail<UsageError>("'{}' is not a command; there are {}", argv[1], names);
    fail<UsageError>("{}; see `softneuro {} --help`", error.what(), app.get_subcommands()[0]->get_name());
  }
  if (app.get_subcommands().empty()) {
    std::fputs(app.help().c_str(), stderr);
    fail<UsageError>("a command is missing");
  }
}

}  // namespace softneuro::cli
