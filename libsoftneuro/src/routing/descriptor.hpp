// DEVICE[:DTYPE][:CH][/LEVEL][/AUX][@INDICES]
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "softneuro/plugin.h"

namespace softneuro {

inline constexpr std::string_view kHostDevice = "cpu";

/// Names a routine, or asks for one.
struct Descriptor {
  std::string device = std::string(kHostDevice);
  sn_dtype dtype = SN_FLOAT32;  ///< SN_INT8 stands for qint8
  sn_channels channels = SN_CHANNELS_LAST;
  sn_level level = SN_FAST;
  std::string aux = {};

  bool operator==(const Descriptor&) const = default;
};

/// Leaves out float32, and the channel order of a routine that has none.
std::string to_string(const Descriptor& descriptor);
std::string_view descriptor_dtype_name(sn_dtype dtype);

/// A descriptor as a user gives it, with the layers of `main` that it is for.
struct Selection {
  struct Range {
    int64_t first;
    int64_t last;
  };

  Descriptor descriptor;
  std::vector<Range> ranges = {};  ///< none for all layers

  bool names(int64_t layer) const;
};

/// Throws UsageError. Whether anything offers the device and the AUX is the registry's business.
Selection parse_selection(std::string_view text);

}  // namespace softneuro
