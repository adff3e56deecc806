#include "output.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <system_error>

#include "graph/check.hpp"
#include "softneuro/tensor.hpp"

namespace softneuro::cli {

using Json = nlohmann::ordered_json;

struct Value::Content {
  Json json;
};

namespace {

std::shared_ptr<const Value::Content> hold(Json json) {
  return std::make_shared<const Value::Content>(Value::Content{std::move(json)});
}

/// Names come from files, and must neither break a line nor steer the terminal.
std::string printable(std::string_view text) {
  std::string result;
  for (const char character : text) {
    const auto code = static_cast<unsigned char>(character);
    result += code < ' ' || code == 0x7f ? format_text("\\x{:02x}", code) : std::string(1, character);
  }
  return result;
}

size_t code_points(std::string_view utf8) {
  return std::ranges::count_if(utf8, [](char byte) { return (byte & 0xc0) != 0x80; });
}

std::string real_text(double real, Column::Style style) {
  switch (style) {
    case Column::kTenths:
      return format_text("{:.1f}", real);
    case Column::kPrecise:
      return format_text("{:.3f}", real);
    case Column::kError:
      return format_text("{:.2e}", real);
    default:
      return format_text("{:.6g}", real);
  }
}

std::string cell_text(const Json& value, Column::Style style) {
  if (value.is_null()) return "";
  if (value.is_string()) return printable(value.get_ref<const std::string&>());
  if (value.is_boolean()) return value.get<bool>() ? "yes" : "no";
  if (value.is_number_float()) return real_text(value.get<double>(), style);
  if (value.is_number()) return value.dump();
  if (style == Column::kShape) return format_shape(value.get<Shape>());
  std::string text;
  for (const auto& item : value.items()) {
    if (!text.empty()) text += value.is_object() ? " " : ", ";
    const std::string part = cell_text(item.value(), style);
    if (value.is_object()) text += printable(item.key()) + "=";
    if (item.value().is_structured()) {
      text += "[" + part + "]";
    } else {
      text += part.empty() ? "-" : part;
    }
  }
  return text;
}

/// The heading and the cells, padded to one width. Empty if every cell is blank.
std::vector<std::string> column_cells(const Column& column, const List& rows) {
  std::vector<std::string> cells = {std::string(column.heading)};
  size_t width = 0;
  bool numeric = false;
  for (const Value& row : rows) {
    const Json value = row.content().json.value(std::string(column.key), Json());
    cells.push_back(cell_text(value, column.style));
    width = std::max(width, code_points(cells.back()));
    numeric |= value.is_number();
  }
  if (width == 0) return {};
  width = std::max(width, column.heading.size());
  for (std::string& cell : cells) cell.insert(numeric ? 0 : cell.size(), width - code_points(cell), ' ');
  return cells;
}

void print_to_stderr(const char* prefix, std::string_view text) {
  std::fflush(stdout);  // keeps the order where both go to one place
  std::fprintf(stderr, "%s%s\n", prefix, printable(text).c_str());
}

}  // namespace

Value::Value() : content_(hold(nullptr)) {}
Value::Value(bool flag) : content_(hold(flag)) {}
Value::Value(int64_t integer) : content_(hold(integer)) {}
Value::Value(uint64_t integer) : content_(hold(integer)) {}
Value::Value(double real) : content_(hold(real)) {}
Value::Value(std::string_view text) : content_(hold(std::string(text))) {}

Value::Value(const List& list) {
  Json json = Json::array();
  for (const Value& item : list) json.push_back(item.content().json);
  content_ = hold(std::move(json));
}

Value::Value(const Record& record) {
  Json json = Json::object();
  for (const auto& [key, value] : record) json[key] = value.content().json;
  content_ = hold(std::move(json));
}

std::string Value::to_json() const { return content_->json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"; }

void print_table(const std::vector<Column>& columns, const List& rows) {
  if (rows.empty()) return;
  std::vector<std::string> lines(rows.size() + 1);
  for (const Column& column : columns) {
    const std::vector<std::string> cells = column_cells(column, rows);
    for (size_t line = 0; line < cells.size(); ++line) lines[line] += cells[line] + "  ";
  }
  for (const std::string& line : lines) print_line(line.substr(0, line.find_last_not_of(' ') + 1));
}

void print_json(const Value& value) { std::fputs(value.to_json().c_str(), stdout); }
void print_line(std::string_view text) { std::puts(printable(text).c_str()); }

void flush_results() {
  const bool written = std::fflush(stdout) == 0 && std::ferror(stdout) == 0;
  SN_CHECK(written, "can't write the results: {}", std::generic_category().message(errno));
}

void print_note(const std::string& text) { print_to_stderr("note: ", text); }
void print_progress(const std::string& text) { print_to_stderr("", text); }
void print_error(const std::string& text) { print_to_stderr("error: ", text); }

std::string counted(size_t count, std::string_view noun) {
  return format_text("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string format_bytes(uint64_t bytes) {
  if (bytes < 1024) return counted(bytes, "byte");
  const auto size = static_cast<double>(bytes);
  if (size < 0x1p20) return format_text("{:.1f} KiB", size / 0x1p10);
  return size < 0x1p30 ? format_text("{:.1f} MiB", size / 0x1p20) : format_text("{:.2f} GiB", size / 0x1p30);
}

}  // namespace softneuro::cli
