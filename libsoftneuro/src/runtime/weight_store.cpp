#include "runtime/weight_store.hpp"

#include <algorithm>

#include "graph/mapped_pages.hpp"

namespace softneuro {

std::shared_ptr<void> WeightStore::get(std::string format, std::span<const Value* const> sources, const Device* device,
                                       size_t bytes, const std::function<void(void*)>& fill) {
  const auto make = [&](std::shared_ptr<void> host) {
    fill(host.get());
    for (const Value* source : sources) release_mapped_pages(source->constant);
    if (device == nullptr) return host;
    std::shared_ptr<void> memory = allocate_memory(device, bytes);
    device->upload(memory.get(), 0, host.get(), bytes);
    return memory;
  };
  if (!std::ranges::all_of(sources, &Value::is_weight)) return make(allocate_memory(nullptr, bytes));

  // Weights live as long as the store, so their addresses identify them.
  std::string key = std::move(format);
  key += format_text(" {} {}", device == nullptr ? kHostDevice : device->name(), bytes);
  for (const Value* source : sources) {
    key += format_text(" {}:{}:{}", static_cast<const void*>(source->constant.data()), name_of(source->dtype),
                       format_shape(source->shape));
  }
  const std::scoped_lock lock(mutex_);
  if (const auto found = forms_.find(key); found != forms_.end()) return found->second;
  std::shared_ptr<void> form = make(device == nullptr ? slabs_.allocate(bytes) : allocate_memory(nullptr, bytes));
  forms_.emplace(std::move(key), form);
  return form;
}

size_t WeightStore::size() const {
  const std::scoped_lock lock(mutex_);
  return forms_.size();
}

}  // namespace softneuro
