#include <algorithm>
#include <bit>
#include <limits>

#include "graph/check.hpp"
#include "graph/files.hpp"
#include "layers/class_scores.hpp"
#include "layers/yolo_detect.hpp"
#include "softneuro/processing.hpp"

namespace softneuro {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

/// Well-formed UTF-8 without a null character, which would give away UTF-16.
bool is_text(std::string_view text) {
  constexpr uint32_t kSmallest[] = {1, 0, 0x80, 0x800, 0x10000};  // by the first byte's leading ones
  for (size_t at = 0; at < text.size();) {
    const auto first = static_cast<uint8_t>(text[at++]);
    const int length = std::countl_one(first);
    if (length == 1 || length > 4) return false;
    uint32_t code = first & (0x7FU >> length);
    for (int byte = 1; byte < length; ++byte, ++at) {
      if (at == text.size() || (text[at] & 0xC0) != 0x80) return false;
      code = code << 6 | (text[at] & 0x3F);
    }
    if (code < kSmallest[length] || code > 0x10FFFF || (code >= 0xD800 && code < 0xE000)) return false;
  }
  return true;
}

/// The postprocess layer that reads the first output of `main`, or null.
const Layer* first_reader(const Dnn& dnn) {
  const Net* net = dnn.find_net(kPostprocessNet);
  if (net == nullptr || net->inputs().empty()) return nullptr;
  const std::string source = net->inputs()[0].name;
  const auto reads_source = [&](const Layer& layer) { return !layer.inputs.empty() && layer.inputs[0] == source; };
  const auto found = std::ranges::find_if(net->layers, reads_source);
  return found == net->layers.end() ? nullptr : &*found;
}

int64_t detector_classes(const Layer& yolo, Shape shape) {
  constexpr int64_t kMany = std::numeric_limits<int32_t>::max();  // an open axis counts the candidates
  if (shape.size() != 3 || (shape[1] < 0 && shape[2] < 0)) return -1;
  std::ranges::replace(shape, -1, kMany);
  shape[0] = 1;
  const int64_t classes =
      yolo_head(shape, yolo.params.find("layout") == nullptr ? "auto" : yolo.params.text("layout")).classes;
  return classes > kMany / 2 ? -1 : classes;
}

/// -1 if the model doesn't tell.
int64_t class_count(const Dnn& dnn) {
  const Net* main = dnn.find_net(kMainNet);
  const std::vector<Port> outputs = main == nullptr ? std::vector<Port>{} : main->outputs();
  if (outputs.empty() || !outputs[0].has_shape) return -1;
  const Port& scores = outputs[0];
  const Layer* reader = first_reader(dnn);
  if (reader != nullptr && reader->type == "yolo_detect") return detector_classes(*reader, scores.shape);
  const bool classifies = (reader != nullptr && reader->type == "class_scores") ||
                          (outputs.size() == 1 && (!scores.has_dtype || is_floating(scores.dtype)));
  const std::optional<size_t> axis = class_axis(scores.shape);
  return classifies && axis.has_value() ? scores.shape[*axis] : -1;
}

}  // namespace

std::vector<std::string> read_labels(const std::filesystem::path& path) {
  const FileBytes file = map_file(path);
  std::string_view text = file.text();
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  text = text.substr(0, text.find_last_not_of("\r\n") + 1);
  SN_CHECK(!text.empty(), "'{}' holds no labels", path.string());
  std::vector<std::string> labels;
  for (size_t start = 0; start < text.size();) {
    std::string_view line = text.substr(start, text.find('\n', start) - start);
    start += line.size() + 1;
    if (line.ends_with('\r')) line.remove_suffix(1);
    SN_CHECK(is_text(line), "line {} of '{}' is not UTF-8 text", labels.size() + 1, path.string());
    labels.emplace_back(line);
  }
  return labels;
}

void set_labels(Dnn& dnn, std::vector<std::string> labels) {
  const int64_t classes = class_count(dnn);
  SN_CHECK(labels.empty() || classes < 0 || classes == std::ssize(labels),
           "there are {} labels, but the model has {} classes", labels.size(), classes);
  dnn.labels = std::move(labels);
}

}  // namespace softneuro
