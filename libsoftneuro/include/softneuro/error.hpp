#pragma once

#include <stdexcept>

namespace softneuro {

/// Every failure of the library. The message is one line that names the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The call itself is wrong, whatever the files hold: a misspelt descriptor, an unknown name, a missing input.
class UsageError : public Error {
 public:
  using Error::Error;
};

}  // namespace softneuro
