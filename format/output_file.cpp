#include "format/output_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <string>
#include <system_error>
#include <utility>

#include "format/error.hpp"

namespace softneuro::format {
namespace {

constexpr int kFlags = O_WRONLY | O_CLOEXEC;
constexpr mode_t kMode = 0666;  // less the umask

std::string unique_name() {
  const auto now = std::chrono::system_clock::now().time_since_epoch().count();
  return ".softneuro-" + std::to_string(gettid()) + "-" + std::to_string(now) + ".tmp";
}

}  // namespace

OutputFile::OutputFile(std::filesystem::path path) : path_(std::move(path)) {
  struct stat old{};
  const bool exists = stat(path_.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    descriptor_ = open(path_.c_str(), kFlags);
    check(descriptor_ >= 0);
    return;
  }
  std::error_code error;
  target_ = exists ? std::filesystem::canonical(path_, error) : std::filesystem::absolute(path_, error);
  errno = error.value();
  check(!error);
  temporary_ = target_.parent_path() / unique_name();
  // A file with no name leaves nothing behind even if the process is killed. Naming it later takes /proc.
  if (access("/proc/self/fd", X_OK) == 0) descriptor_ = open(target_.parent_path().c_str(), kFlags | O_TMPFILE, kMode);
  nameless_ = descriptor_ >= 0;
  if (!nameless_) descriptor_ = open(temporary_.c_str(), kFlags | O_CREAT | O_EXCL, kMode);
  check(descriptor_ >= 0);
  if (exists) fchmod(descriptor_, old.st_mode & kMode);
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void OutputFile::write(Bytes bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR) continue;
    check(written > 0);
    bytes = bytes.subspan(written);
  }
}

void OutputFile::sync() { check(target_.empty() || fdatasync(descriptor_) == 0); }

void OutputFile::commit() {
  if (nameless_) {
    const std::string link = "/proc/self/fd/" + std::to_string(descriptor_);
    check(linkat(AT_FDCWD, link.c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW) == 0);
  }
  check(close(std::exchange(descriptor_, -1)) == 0);
  check(target_.empty() || std::rename(temporary_.c_str(), target_.c_str()) == 0);
  temporary_.clear();
}

void OutputFile::check(bool succeeded) const {
  if (succeeded) return;
  const std::string cause = std::generic_category().message(errno);
  throw FileError("can't write '" + path_.string() + "': " + cause);
}

}  // namespace softneuro::format
