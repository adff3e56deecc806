#pragma once

#include <filesystem>
#include <string>

namespace softneuro {

/// All the bytes of a file or a pipe.
std::string read_file(const std::filesystem::path& path);

}  // namespace softneuro
