#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>

namespace softneuro::format {

using Bytes = std::span<const std::byte>;

/// A whole regular file, mapped read-only at the start of a page. Copies share the mapping.
class MappedFile {
 public:
  /// Throws FileError.
  explicit MappedFile(const std::filesystem::path& path);

  Bytes bytes() const { return bytes_; }
  /// Keeps the mapping alive. Hand it on as it is, not wrapped: release_pages knows a mapping by its owner.
  const std::shared_ptr<const void>& owner() const { return owner_; }

 private:
  Bytes bytes_;
  std::shared_ptr<const void> owner_;
};

/// If `owner` is a MappedFile's, drops the pages around `range` from this process's memory. They stay in the system's
/// page cache, and reading them maps them again.
void release_pages(const std::shared_ptr<const void>& owner, Bytes range);

}  // namespace softneuro::format
