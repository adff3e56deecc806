// Whole files, for the core and the libraries on top of it. Failures throw Error, naming the file.
#pragma once

#include <cstddef>
#include <filesystem>
#include <initializer_list>
#include <memory>
#include <span>
#include <string_view>

namespace softneuro {

/// A file that is mapped read-only at the start of a page.
struct FileBytes {
  std::span<const std::byte> bytes;
  /// Keeps the mapping alive. release_mapped_pages works on every Tensor that has this very pointer as its owner.
  std::shared_ptr<const void> owner;

  std::string_view text() const { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }
};

FileBytes map_file(const std::filesystem::path& path);

/// Replaces `path` in one step: a failure leaves the old file, or none.
void write_file(const std::filesystem::path& path, std::initializer_list<std::span<const std::byte>> parts);

}  // namespace softneuro
