#include "device.hpp"

#include <cstring>
#include <map>
#include <stdexcept>
#include <utility>
#include <vector>

#include "softneuro/plugin.hpp"

namespace softneuro::mock {
namespace {

using Block = std::vector<std::byte>;

struct State {
  std::mutex mutex;
  Probe probe;
  std::map<void*, std::shared_ptr<Block>> blocks;
  std::vector<std::function<void()>> queue;
  uintptr_t next_handle = 0x00dead0000000000;  // no process has such addresses, so a dereference faults
};

State& state() {
  static State* const kState = new State();
  return *kState;
}

void finish_work() {
  for (const std::function<void()>& work : std::exchange(state().queue, {})) {
    maybe_fail("work");
    work();
  }
}

template <class Body>
sn_result device_call(std::string_view name, sn_message* message, Body body) {
  return plugin::guarded(message, [&] {
    const auto lock = lock_device();
    maybe_fail(name);
    body();
  });
}

std::shared_ptr<std::byte> bytes_at(void* memory, size_t offset, size_t bytes) {
  return resolve({SN_UINT8, 0, nullptr, nullptr, memory, offset}, 0, static_cast<int64_t>(bytes));
}

sn_result open(sn_message* message) {
  return device_call("open", message, [] {});
}

sn_result allocate(size_t bytes, void** memory, sn_message* message) {
  return device_call("allocate", message, [&] {
    *memory = reinterpret_cast<void*>(++state().next_handle);
    state().blocks[*memory] = std::make_shared<Block>(bytes, std::byte{0xff});  // NaN in every float type
    ++state().probe.live_blocks;
  });
}

void release(void* memory) {
  const auto lock = lock_device();
  state().blocks.erase(memory);
  --state().probe.live_blocks;
}

sn_result upload(void* memory, size_t offset, const void* from, size_t bytes, sn_message* message) {
  return device_call("upload", message, [&] {
    finish_work();
    std::memcpy(bytes_at(memory, offset, bytes).get(), from, bytes);
    ++state().probe.uploads;
  });
}

sn_result download(void* to, void* memory, size_t offset, size_t bytes, sn_message* message) {
  return device_call("download", message, [&] {
    finish_work();
    std::memcpy(to, bytes_at(memory, offset, bytes).get(), bytes);
    ++state().probe.downloads;
  });
}

sn_result synchronize(sn_message* message) { return device_call("synchronize", message, finish_work); }

}  // namespace

const DeviceTable& device_table() {
  static const DeviceTable kTable{{sizeof(DeviceTable), "mock", open, allocate, release, upload, download, synchronize},
                                  &state().probe};
  return kTable;
}

std::unique_lock<std::mutex> lock_device() { return std::unique_lock(state().mutex); }

void maybe_fail(std::string_view call) {
  Probe& probe = state().probe;
  if (probe.failing_call == call && probe.calls_until_failure-- == 0) {
    throw std::runtime_error("injected failure of " + probe.failing_call);
  }
}

std::shared_ptr<std::byte> resolve(const sn_tensor& tensor, int64_t first, int64_t end) {
  const auto found = state().blocks.find(tensor.data);
  if (found == state().blocks.end()) throw std::runtime_error("a handle is not that of a live block");
  Block& block = *found->second;
  const auto offset = static_cast<int64_t>(tensor.offset);
  if (offset + first < 0 || offset + end > std::ssize(block)) throw std::runtime_error("an access leaves its block");
  return {found->second, block.data() + offset};
}

void enqueue(std::function<void()> work) {
  state().queue.push_back(std::move(work));
  ++state().probe.launches;
}

}  // namespace softneuro::mock
