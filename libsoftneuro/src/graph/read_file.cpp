#include "graph/read_file.hpp"

#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "graph/check.hpp"

namespace softneuro {

std::string read_file(const std::filesystem::path& path) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  std::string bytes;
  char block[1 << 14];
  while (file != nullptr && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
    bytes.append(block, std::fread(block, 1, sizeof block, file.get()));
  }
  SN_CHECK(file != nullptr && std::ferror(file.get()) == 0, "cannot read {}: {}", path.string(),
           std::generic_category().message(errno));
  return bytes;
}

}  // namespace softneuro
