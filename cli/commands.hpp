// To add a command: give it a file in this folder, a line here, and its place in main.cpp.
#pragma once

#include "arguments.hpp"

namespace softneuro::cli {

Command import_onnx_command();
Command run_command();
Command profile_command();
Command routines_command();
Command tune_command();
Command compare_command();
Command info_command();
Command plugins_command();

}  // namespace softneuro::cli
