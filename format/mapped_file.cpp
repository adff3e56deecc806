#include "format/mapped_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <string>
#include <system_error>

#include "format/error.hpp"

namespace softneuro::format {

/// Outside the unnamed namespace, so that std::get_deleter knows it in every library that links this file.
struct Unmap {
  void* start;
  size_t size;

  void operator()(const void* /*start*/) const { munmap(start, size); }
};

namespace {

/// On a fault Linux maps the whole aligned block of this size. It is also a multiple of every page size in use.
constexpr uintptr_t kFaultAround = uintptr_t{64} * 1024;

struct Descriptor {
  int number;

  ~Descriptor() {
    if (number >= 0) close(number);
  }
};

}  // namespace

MappedFile::MappedFile(const std::filesystem::path& path) {
  const auto refuse = [&](const std::string& cause) {
    throw FileError("can't read '" + path.string() + "': " + cause);
  };
  // Without O_NONBLOCK, opening a pipe waits for a writer.
  const Descriptor file{open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  struct stat status{};
  if (file.number < 0 || fstat(file.number, &status) != 0) refuse(std::generic_category().message(errno));
  if (!S_ISREG(status.st_mode)) refuse(S_ISDIR(status.st_mode) ? "it is a folder" : "it is not a regular file");
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return;
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number, 0);
  if (start == MAP_FAILED) refuse(std::generic_category().message(errno));
  owner_ = std::shared_ptr<const void>(start, Unmap{start, size});
  bytes_ = {static_cast<const std::byte*>(start), size};
}

void release_pages(const std::shared_ptr<const void>& owner, Bytes range) {
  const auto* mapping = std::get_deleter<Unmap>(owner);
  if (mapping == nullptr || range.empty()) return;
  const auto start = reinterpret_cast<uintptr_t>(mapping->start);
  const auto first = reinterpret_cast<uintptr_t>(range.data());
  const uintptr_t begin = std::max(start, first & ~(kFaultAround - 1));
  const uintptr_t end =
      std::min(start + mapping->size, (first + range.size() + kFaultAround - 1) & ~(kFaultAround - 1));
  if (begin < end) madvise(static_cast<std::byte*>(mapping->start) + (begin - start), end - begin, MADV_DONTNEED);
}

}  // namespace softneuro::format
