#include "format/container.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <string>

#include "format/dnn_generated.h"
#include "format/error.hpp"
#include "format/output_file.hpp"

namespace softneuro::format {
namespace {

static_assert(std::endian::native == std::endian::little, "the file is little-endian and is used in place");

/// As in PNG's, the first and the last four bytes show up a transfer in text mode.
constexpr std::array<char, 8> kMagic = {'\x89', 'D', 'N', 'N', '\r', '\n', '\x1a', '\n'};

/// Every format version keeps this layout, so that a newer file can be told from a damaged one.
struct Header {
  std::array<char, 8> magic;
  uint32_t version;
  uint32_t section_count;
  uint64_t file_size;
  uint64_t table_checksum;
  uint64_t checksum;  ///< of the fields above
};

/// The table follows the header. A section starts at the first aligned offset after the one before it.
struct TableEntry {
  uint64_t size;
  uint64_t checksum;
};
static_assert(sizeof(Header) == 40 && sizeof(TableEntry) == 16);

constexpr size_t kMetadata = 0;
constexpr size_t kTuning = 1;
constexpr size_t kFirstBlob = 2;
constexpr std::array<std::byte, kSectionAlignment> kZeros{};
/// The most of a mapped section that reading it keeps resident.
constexpr size_t kChunkSize = size_t{1} << 20;

Bytes padding_after(uint64_t offset) { return Bytes(kZeros).first(-offset % kSectionAlignment); }

template <class Visitor>
void for_each_chunk(const Section& section, Visitor visit) {
  for (size_t offset = 0; offset < section.bytes.size(); offset += kChunkSize) {
    const Bytes chunk = section.bytes.subspan(offset, std::min(kChunkSize, section.bytes.size() - offset));
    visit(chunk);
    // Small sections lie many to a page, and releasing each would fault the same pages in again and again.
    if (section.bytes.size() >= kChunkSize / 16) release_pages(section.owner, chunk);
  }
}

uint64_t checksum_of(const Section& section) {
  XXH3_state_t state{};
  XXH3_64bits_reset(&state);
  for_each_chunk(section, [&](Bytes chunk) { XXH3_64bits_update(&state, chunk.data(), chunk.size()); });
  return XXH3_64bits_digest(&state);
}

uint64_t checksum_of(const Header& header) {
  return checksum_of(Section{std::as_bytes(std::span(&header, 1)).first(offsetof(Header, checksum))});
}

template <class Root>
bool is_valid_buffer(Bytes bytes) {
  if (bytes.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) return false;
  constexpr int kTablesPerNet = 3;  // Net, Layer, Param
  constexpr int kMaxDepth = kTablesPerNet * (kMaxNetDepth + 3);
  const auto max_tables = static_cast<flatbuffers::uoffset_t>(bytes.size() / sizeof(flatbuffers::soffset_t));
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size(), kMaxDepth, max_tables);
  return verifier.VerifyBuffer<Root>(nullptr);
}

std::string section_name(size_t index) {
  if (index >= kFirstBlob) return "weight blob " + std::to_string(index - kFirstBlob);
  return index == kMetadata ? "the metadata" : "the tuning";
}

class Reader {
 public:
  explicit Reader(const std::filesystem::path& path) : path_(path), file_(path) {}

  Container read() {
    std::vector<Section> sections;
    for (const TableEntry& entry : read_table(read_header())) sections.push_back(read_section(entry, sections.size()));
    expect(offset_ == file_.bytes().size(), "its sections don't fill it");
    release_pages(file_.owner(), file_.bytes());
    expect(is_valid_buffer<schema::Metadata>(sections[kMetadata].bytes), "the metadata is malformed");
    expect(is_valid_buffer<schema::Tunings>(sections[kTuning].bytes), "the tuning is malformed");
    return {sections[kMetadata], sections[kTuning], {sections.begin() + kFirstBlob, sections.end()}};
  }

 private:
  [[noreturn]] void refuse(const std::string& problem) const { throw FileError("'" + path_.string() + "' " + problem); }

  void expect(bool condition, const char* problem) const {
    if (!condition) refuse(std::string("is damaged: ") + problem);
  }

  Bytes take(uint64_t size) {
    expect(size <= file_.bytes().size() - offset_, "a section runs past its end");
    offset_ += size;
    return file_.bytes().subspan(offset_ - size, size);
  }

  Header read_header() {
    const size_t size = file_.bytes().size();
    if (size == 0) refuse("is empty");
    if (std::memcmp(file_.bytes().data(), kMagic.data(), std::min(size, kMagic.size())) != 0) {
      refuse("is not a .dnn file of this engine");
    }
    if (size < sizeof(Header)) refuse("is cut off within its header");
    Header header{};
    std::memcpy(&header, take(sizeof header).data(), sizeof header);
    expect(header.checksum == checksum_of(header), "the checksum of the header is wrong");
    if (header.version != kVersion) {
      refuse("has format version " + std::to_string(header.version) + ", but this SoftNeuro reads version " +
             std::to_string(kVersion) + (header.version > kVersion ? "; use a newer one" : ""));
    }
    if (size < header.file_size) {
      refuse("is cut off: it has " + std::to_string(size) + " of " + std::to_string(header.file_size) + " bytes");
    }
    expect(size == header.file_size, "it has extra bytes at the end");
    return header;
  }

  std::span<const TableEntry> read_table(const Header& header) {
    expect(header.section_count >= kFirstBlob, "it has too few sections");
    const Bytes table = take(uint64_t{header.section_count} * sizeof(TableEntry));
    expect(header.table_checksum == checksum_of(Section{table}), "the checksum of the section table is wrong");
    return {reinterpret_cast<const TableEntry*>(table.data()), header.section_count};
  }

  Section read_section(const TableEntry& entry, size_t index) {
    const Bytes zeros = padding_after(offset_);
    if (!std::ranges::equal(take(zeros.size()), zeros)) {
      refuse("is damaged: the padding before " + section_name(index) + " is not zero");
    }
    Section section{take(entry.size), file_.owner()};
    if (entry.checksum != checksum_of(section)) {
      refuse("is damaged: the checksum of " + section_name(index) + " is wrong");
    }
    return section;
  }

  std::filesystem::path path_;
  MappedFile file_;
  size_t offset_ = 0;
};

}  // namespace

Container read_container(const std::filesystem::path& path) { return Reader(path).read(); }

void write_container(const Container& container, const std::filesystem::path& path) {
  OutputFile file(path);
  std::vector<Section> sections = {container.metadata, container.tuning};
  sections.insert(sections.end(), container.blobs.begin(), container.blobs.end());

  std::vector<TableEntry> table;
  std::vector<Bytes> paddings;
  uint64_t size = sizeof(Header) + (sections.size() * sizeof(TableEntry));
  for (const Section& section : sections) {
    table.push_back({section.bytes.size(), checksum_of(section)});
    paddings.push_back(padding_after(size));
    size += paddings.back().size() + section.bytes.size();
  }
  const Bytes table_bytes = std::as_bytes(std::span(table));
  Header header{kMagic, kVersion, static_cast<uint32_t>(table.size()), size, checksum_of(Section{table_bytes}), 0};
  header.checksum = checksum_of(header);

  file.write(std::as_bytes(std::span(&header, 1)));
  file.write(table_bytes);
  for (size_t index = 0; index < sections.size(); ++index) {
    file.write(paddings[index]);
    for_each_chunk(sections[index], [&](Bytes chunk) { file.write(chunk); });
  }
  file.sync();
  file.commit();
}

}  // namespace softneuro::format
