#pragma once

#include <memory>
#include <string_view>

#include "graph/check.hpp"
#include "softneuro/plugin.h"

namespace softneuro {

/// Makes a call through the plugin ABI, and throws its message if it fails.
template <class Function, class... Args>
void call_plugin(std::string_view who, Function function, Args... arguments) {
  sn_message message;
  message.text[0] = '\0';
  if (function(arguments..., &message) == SN_OK) return;
  message.text[sizeof(message.text) - 1] = '\0';
  fail("{}: {}", who, std::string_view(message.text));
}

/// A plugin's device, whose failures throw.
class Device {
 public:
  explicit Device(const sn_device& table) : table_(&table) {}

  std::string_view name() const { return table_->name; }
  void open() const { call_plugin(name(), table_->open); }
  void synchronize() const { call_plugin(name(), table_->synchronize); }

  std::shared_ptr<void> allocate(size_t bytes) const {
    void* memory = nullptr;
    call_plugin(name(), table_->allocate, bytes, &memory);
    return {memory, table_->release};
  }
  void upload(void* memory, size_t offset, const void* from, size_t bytes) const {
    call_plugin(name(), table_->upload, memory, offset, from, bytes);
  }
  void download(void* to, void* memory, size_t offset, size_t bytes) const {
    call_plugin(name(), table_->download, to, memory, offset, bytes);
  }

 private:
  const sn_device* table_;
};

}  // namespace softneuro
