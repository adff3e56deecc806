#include "graph/files.hpp"

#include "format/error.hpp"
#include "format/mapped_file.hpp"
#include "format/output_file.hpp"
#include "softneuro/error.hpp"

namespace softneuro {

FileBytes map_file(const std::filesystem::path& path) try {
  const format::MappedFile file(path);
  return {file.bytes(), file.owner()};
} catch (const format::FileError& error) {
  throw Error(error.what());
}

void write_file(const std::filesystem::path& path, std::initializer_list<std::span<const std::byte>> parts) try {
  format::OutputFile file(path);
  for (const format::Bytes part : parts) file.write(part);
  file.commit();
} catch (const format::FileError& error) {
  throw Error(error.what());
}

}  // namespace softneuro
