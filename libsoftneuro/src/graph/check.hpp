#pragma once

#include <fmt/core.h>

#include "softneuro/error.hpp"

namespace softneuro {

/// Out of line, so that callers need only fmt's small header.
std::string vformat_text(fmt::string_view format, fmt::format_args arguments);

template <class... Args>
std::string format_text(fmt::format_string<const Args&...> format, const Args&... arguments) {
#if FMT_VERSION >= 100000
  return vformat_text(format.get(), fmt::make_format_args(arguments...));
#else
  return vformat_text(format, fmt::make_format_args(arguments...));
#endif
}

template <class Exception = Error, class... Args>
[[noreturn]] void fail(fmt::format_string<const Args&...> format, const Args&... arguments) {
  throw Exception(format_text<Args...>(format, arguments...));
}

}  // namespace softneuro

/// Throws Error unless `condition` holds. A macro, so that the message's arguments cost nothing when it does.
#define SN_CHECK(condition, ...) ((condition) ? void() : ::softneuro::fail(__VA_ARGS__))
