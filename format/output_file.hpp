#pragma once

#include <filesystem>

#include "format/mapped_file.hpp"

namespace softneuro::format {

/// A file that appears under its name complete or not at all: until `commit`, an older file there stays as it is.
/// A device or a pipe is written to directly. Every failure throws FileError.
class OutputFile {
 public:
  explicit OutputFile(std::filesystem::path path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(Bytes bytes);
  /// Waits until the bytes are on the disk, so that after `commit` not even a power cut leaves half a file.
  void sync();
  void commit();

 private:
  void check(bool succeeded) const;

  std::filesystem::path path_;
  std::filesystem::path target_;     ///< `path_` with links followed; empty when writing directly
  std::filesystem::path temporary_;  ///< beside the target
  bool nameless_ = false;            ///< the file gets its temporary name only in `commit`
  int descriptor_ = -1;
};

}  // namespace softneuro::format
