// The few kinds of argument that the commands take. CLI11 is slow to compile, so only arguments.cpp includes it.
#pragma once

#include <functional>
#include <initializer_list>
#include <string>
#include <vector>

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace softneuro::cli {

/// Declares one command's arguments. Parsing stores into the targets, which must live as long as its action does.
class Arguments {
 public:
  explicit Arguments(CLI::App& app) : app_(app) {}

  void required(const std::string& name, std::string& target, const std::string& help);
  void optional(const std::string& name, std::string& target, const std::string& help);
  /// All the positional arguments that are left.
  void rest(const std::string& name, std::vector<std::string>& target, const std::string& help);

  void flag(const std::string& name, bool& target, const std::string& help);
  void option(const std::string& name, const std::string& value_name, std::string& target, const std::string& help);
  /// May be repeated, with one value each time.
  void option(const std::string& name, const std::string& value_name, std::vector<std::string>& target,
              const std::string& help);
  /// A whole number from 1 up.
  void count(const std::string& name, int& target, const std::string& help);

 private:
  CLI::App& app_;
};

struct Command {
  std::string name;
  std::string summary;
  std::vector<std::string> examples;  ///< the arguments after the command's name
  /// Declares the arguments, and returns what to do once they are parsed.
  std::function<std::function<void()>(Arguments&)> declare;
};

/// A command whose arguments are the members of `Options`, which declares them in `declare(Arguments&)`.
template <class Options>
Command make_command(std::string name, std::string summary, std::vector<std::string> examples,
                     void (*action)(const Options&)) {
  const auto declare = [action, options = Options{}](Arguments& arguments) mutable -> std::function<void()> {
    options.declare(arguments);
    return [action, &options] { action(options); };
  };
  return {std::move(name), std::move(summary), std::move(examples), declare};
}

/// Parses the command line, and runs the command that it names or prints the help that it asks for. Throws UsageError
/// if it can't be parsed.
void dispatch(std::initializer_list<Command> commands, int argc, const char* const* argv);

}  // namespace softneuro::cli
