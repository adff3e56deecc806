#include "routing/descriptor.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <optional>
#include <utility>

#include "graph/check.hpp"
#include "graph/text.hpp"

namespace softneuro {
namespace {

template <class Value, size_t kCount>
using Names = std::array<std::pair<std::string_view, Value>, kCount>;

constexpr Names<sn_dtype, 4> kDTypes{
    {{"float32", SN_FLOAT32}, {"float16", SN_FLOAT16}, {"bfloat16", SN_BFLOAT16}, {"qint8", SN_INT8}}};
constexpr Names<sn_channels, 2> kChannels{{{"chl", SN_CHANNELS_LAST}, {"chf", SN_CHANNELS_FIRST}}};
constexpr Names<sn_level, 3> kLevels{{{"naive", SN_NAIVE}, {"fast", SN_FAST}, {"faster", SN_FASTER}}};

template <class Value, size_t kCount>
std::string_view name_in(const Names<Value, kCount>& names, Value value) {
  const auto found = std::ranges::find_if(names, [&](const auto& entry) { return entry.second == value; });
  return found == names.end() ? "?" : found->first;
}

/// If `field` is one of the names, stores its value.
template <class Value, size_t kCount>
bool recognise(const Names<Value, kCount>& names, std::string_view field, std::optional<Value>& value) {
  const auto found = std::ranges::find_if(names, [&](const auto& entry) { return entry.first == field; });
  if (found == names.end()) return false;
  SN_CHECK(!value, "it has both '{}' and '{}'", name_in(names, *value), field);
  value = found->second;
  return true;
}

bool is_word(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
}

int64_t parse_index(std::string_view text) {
  int64_t index = -1;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), index);
  SN_CHECK(error == std::errc() && end == text.end() && index >= 0, "'{}' is not a layer index", text);
  return index;
}

Selection::Range parse_range(std::string_view text) {
  const size_t dots = text.find("..");
  const int64_t first = parse_index(text.substr(0, dots));
  const int64_t last = dots == std::string_view::npos ? first : parse_index(text.substr(dots + 2));
  SN_CHECK(first <= last, "the range {} runs backwards", text);
  return {first, last};
}

Descriptor parse_descriptor(std::string_view text) {
  const std::vector<std::string_view> sections = split(text, '/');
  const std::vector<std::string_view> head = split(sections[0], ':');
  SN_CHECK(is_word(head[0]), "it must start with a device, such as 'cpu'");
  std::optional<sn_dtype> dtype;
  std::optional<sn_channels> channels;
  for (const std::string_view field : std::span(head).subspan(1)) {
    SN_CHECK(recognise(kDTypes, field, dtype) || recognise(kChannels, field, channels),
             "'{}' is neither a data type (float32, float16, bfloat16, qint8) nor a channel order (chl, chf)", field);
  }
  std::optional<sn_level> level;
  std::string_view aux;
  for (const std::string_view field : std::span(sections).subspan(1)) {
    if (recognise(kLevels, field, level)) continue;
    SN_CHECK(is_word(field), "'{}' is neither a level (naive, fast, faster) nor an algorithm's name", field);
    SN_CHECK(aux.empty(), "'{}' is not a level (naive, fast, faster), and '{}' is not one either", aux, field);
    aux = field;
  }
  return {std::string(head[0]), dtype.value_or(SN_FLOAT32), channels.value_or(SN_CHANNELS_LAST),
          level.value_or(SN_FAST), std::string(aux)};
}

}  // namespace

std::string_view descriptor_dtype_name(sn_dtype dtype) { return name_in(kDTypes, dtype); }

std::string to_string(const Descriptor& descriptor) {
  std::string text = descriptor.device;
  if (descriptor.dtype != SN_FLOAT32) text += format_text(":{}", name_in(kDTypes, descriptor.dtype));
  if (descriptor.channels != SN_CHANNELS_ANY) text += format_text(":{}", name_in(kChannels, descriptor.channels));
  text += format_text("/{}", name_in(kLevels, descriptor.level));
  return descriptor.aux.empty() ? text : text + "/" + descriptor.aux;
}

bool Selection::names(int64_t layer) const {
  return ranges.empty() ||
         std::ranges::any_of(ranges, [&](const Range& range) { return layer >= range.first && layer <= range.last; });
}

Selection parse_selection(std::string_view text) try {
  const size_t at = text.find('@');
  Selection selection{parse_descriptor(text.substr(0, at))};
  if (at != std::string_view::npos) {
    for (const std::string_view range : split(text.substr(at + 1), ',')) selection.ranges.push_back(parse_range(range));
  }
  return selection;
} catch (const Error& error) {
  fail<UsageError>("descriptor '{}': {}", text, error.what());
}

}  // namespace softneuro
