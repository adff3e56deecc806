// Routines that are reached through the plugin ABI.
#include <algorithm>
#include <cstring>

#include "routing/routine.hpp"
#include "runtime/float_mode.hpp"

namespace softneuro {
namespace {

class PluginKernel final : public Kernel {
 public:
  PluginKernel(const sn_routine& table, std::string_view plugin, const sn_problem& problem)
      : Kernel(problem), table_(table), plugin_(plugin) {}
  ~PluginKernel() override {
    if (is_prepared_) table_.destroy(state_);
  }

  /// False, with the reason, if the routine declines.
  bool prepare(const sn_problem& problem, std::string& refusal) {
    sn_message message{};
    const sn_result result = table_.prepare(&problem, &needs_, &state_, &message);
    refusal.assign(message.text, strnlen(message.text, sizeof(message.text)));
    SN_CHECK(result != SN_FAILED, "{}: {}", plugin_, refusal);
    is_prepared_ = result == SN_OK;
    return is_prepared_;
  }

  void pack(int index, const sn_run& sources, void* packed) const override {
    SN_CHECK(table_.pack != nullptr, "{}: a routine asks for a pack that it can't make", plugin_);
    const FlushDenormals flush;
    call_plugin(plugin_, table_.pack, state_, index, &sources, packed);
  }

  void run(const sn_run& run) const override {
    const FlushDenormals flush;
    call_plugin(plugin_, table_.run, state_, &run);
  }

 private:
  const sn_routine& table_;
  std::string_view plugin_;
  void* state_ = nullptr;
  bool is_prepared_ = false;
};

class PluginRoutine final : public Routine {
 public:
  PluginRoutine(RoutineFacts facts, const sn_routine& table) : Routine(std::move(facts)), table_(table) {}

  Prepared prepare(const Problem& problem, const Params& settings) const override {
    if (problem.has_empty_tensor()) return {.refusal = "a tensor is empty"};
    if (problem.has_epilogue() && table_.takes_epilogue == 0) return {.refusal = "it takes no epilogue"};

    // Settings come from files, so only the values that the routine lists reach it.
    Ints values(tunables.size());
    for (const auto& [name, setting] : settings) {
      const auto tunable = std::ranges::find(tunables, name, &Tunable::name);
      const auto* value = std::get_if<int64_t>(&setting);
      if (tunable == tunables.end() || value == nullptr || std::ranges::count(tunable->values, *value) == 0) {
        return {.refusal = format_text("it has no such setting of '{}'", name)};
      }
      values[tunable - tunables.begin()] = *value;
    }
    sn_problem abi = problem.abi();
    abi.settings = values.data();

    auto kernel = std::make_unique<PluginKernel>(table_, plugin, abi);
    Prepared prepared;
    if (kernel->prepare(abi, prepared.refusal)) prepared.kernel = std::move(kernel);
    return prepared;
  }

 private:
  const sn_routine& table_;
};

}  // namespace

Routines plugin_routines(const sn_plugin& table, const std::string& name, const Device* device) {
  const std::string_view device_name = device == nullptr ? kHostDevice : device->name();
  Routines routines;
  for (const sn_routine* routine : std::span(table.routines, table.routine_count)) {
    SN_CHECK(routine->size >= sizeof(sn_routine) && routine->layer_type && routine->device && routine->prepare &&
                 routine->run && routine->destroy,
             "routine {} is incomplete", routines.size());
    SN_CHECK(routine->device == device_name, "it has a routine for '{}', which is not its device", routine->device);
    RoutineFacts facts{
        routine->layer_type,
        {routine->device, routine->dtype, routine->channels, routine->level, routine->aux ? routine->aux : ""},
        name,
        table.priority,
        device};
    for (const sn_tunable& tunable : std::span(routine->tunables, routine->tunable_count)) {
      facts.tunables.push_back({tunable.name, {tunable.values, tunable.values + tunable.value_count}});
    }
    routines.push_back(std::make_unique<PluginRoutine>(std::move(facts), *routine));
  }
  return routines;
}

}  // namespace softneuro
