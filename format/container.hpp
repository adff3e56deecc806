// The .dnn container: a header, a table of sections, and the sections, which are metadata, tuning and weight blobs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <vector>

#include "format/mapped_file.hpp"

namespace softneuro::format {

inline constexpr uint32_t kVersion = 1;
inline constexpr size_t kSectionAlignment = 64;
/// How many levels of Nets may lie within the parameters of a Net's layers.
inline constexpr int kMaxNetDepth = 32;

struct Section {
  Bytes bytes = {};
  std::shared_ptr<const void> owner = {};  ///< if it is a MappedFile's, pages are released as soon as they are read
};

struct Container {
  Section metadata = {};  ///< a FlatBuffer whose root is dnn.fbs's Metadata
  Section tuning = {};    ///< a FlatBuffer whose root is Tunings
  std::vector<Section> blobs = {};
};

/// Maps the file and verifies every byte of it, and the structure of both FlatBuffers. No blob stays resident.
/// Throws FileError.
Container read_container(const std::filesystem::path& path);

/// Replaces `path` in one step. Throws FileError.
void write_container(const Container& container, const std::filesystem::path& path);

}  // namespace softneuro::format
