// Printing. A command builds its result once, as Values, and prints that either as JSON or as tables.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace softneuro::cli {

class Value;
using List = std::vector<Value>;
using Record = std::vector<std::pair<std::string, Value>>;

/// An immutable JSON value.
class Value {
 public:
  Value();  ///< null
  Value(bool flag);
  Value(int64_t integer);
  Value(uint64_t integer);
  Value(int integer) : Value(int64_t{integer}) {}
  Value(double real);
  Value(std::string_view text);
  Value(const std::string& text) : Value(std::string_view(text)) {}
  Value(const char* text) : Value(std::string_view(text)) {}
  Value(const List& list);
  Value(const Record& record);

  template <class T>
  static Value list(const std::vector<T>& items) {
    return List(items.begin(), items.end());
  }

  std::string to_json() const;

  struct Content;
  const Content& content() const { return *content_; }

 private:
  std::shared_ptr<const Content> content_;
};

struct Column {
  enum Style : uint8_t {
    kPlain,    ///< reals get six significant digits, and lists get commas
    kShape,    ///< 1x3x224x224
    kTenths,   ///< 12.3
    kPrecise,  ///< 12.345
    kError,    ///< 1.23e-07
  };

  std::string_view key;
  std::string_view heading;
  Style style = kPlain;
};

/// Each row is a Record. A column that is blank in every row is left out.
void print_table(const std::vector<Column>& columns, const List& rows);
void print_json(const Value& value);
void print_line(std::string_view text = {});
/// Throws if anything could not be written to stdout.
void flush_results();

/// These go to stderr.
void print_note(const std::string& text);
void print_progress(const std::string& text);
void print_error(const std::string& text);

/// "1 layer", "2 layers".
std::string counted(size_t count, std::string_view noun);
/// "44.6 MiB".
std::string format_bytes(uint64_t bytes);

}  // namespace softneuro::cli
