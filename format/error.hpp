#pragma once

#include <stdexcept>

namespace softneuro::format {

/// A file can't be read or written, or is not what it should be. The message names the file and the cause.
class FileError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace softneuro::format
