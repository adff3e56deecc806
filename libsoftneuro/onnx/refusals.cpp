#include "refusals.hpp"

#include "graph/check.hpp"

namespace softneuro::onnx {

void Refusals::add(std::string_view kind, std::string_view name, std::string_view reason) {
  Culprits& culprits = reasons_[{std::string(kind), std::string(reason)}];
  if (culprits.count++ == 0) culprits.first = name;
}

void Refusals::check() const {
  std::string message;
  for (const auto& [name, count] : operators_) {
    message += message.empty() ? format_text("unsupported operator{}: ", operators_.size() > 1 ? "s" : "") : ", ";
    message += count > 1 ? format_text("{} ({} nodes)", name, count) : name;
  }
  for (const auto& [key, culprits] : reasons_) {
    const std::string others = culprits.count > 1 ? format_text(" and {} more", culprits.count - 1) : "";
    message +=
        format_text("{}{} '{}'{}: {}", message.empty() ? "" : "; ", key.first, culprits.first, others, key.second);
  }
  if (!message.empty()) throw Error(message);
}

}  // namespace softneuro::onnx
