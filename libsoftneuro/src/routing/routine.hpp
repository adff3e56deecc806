// A routine as the engine sees it, whether it is naive or comes through the plugin ABI.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "routing/descriptor.hpp"
#include "routing/device.hpp"
#include "routing/problem.hpp"

namespace softneuro {

inline constexpr std::string_view kCorePlugin = "core";
inline constexpr std::string_view kSubgraphKind = "*";

/// A routine, prepared for one problem.
class Kernel {
 public:
  /// With the default placements.
  explicit Kernel(const sn_problem& problem);
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  virtual ~Kernel() = default;

  const sn_needs& needs() const { return needs_; }
  virtual void pack(int /*index*/, const sn_run& /*sources*/, void* /*packed*/) const {}
  virtual void run(const sn_run& run) const = 0;

 protected:
  std::vector<sn_placement> placements_;
  sn_needs needs_{};
};

/// A kernel, or the reason why there is none.
struct Prepared {
  std::unique_ptr<Kernel> kernel = nullptr;
  std::string refusal = {};
};

struct Tunable {
  std::string name;
  Ints values;
};

struct RoutineFacts {
  std::string layer_type;
  Descriptor descriptor;
  std::string plugin = std::string(kCorePlugin);
  int priority = 0;
  const Device* device = nullptr;  ///< null on the host
  std::vector<Tunable> tunables = {};
};

class Routine : public RoutineFacts {
 public:
  explicit Routine(RoutineFacts facts) : RoutineFacts(std::move(facts)) {}
  Routine(const Routine&) = delete;
  Routine& operator=(const Routine&) = delete;
  virtual ~Routine() = default;

  /// `settings` holds values for some of the tunables; the routine chooses the others.
  virtual Prepared prepare(const Problem& problem, const Params& settings) const = 0;
};

using Routines = std::vector<std::unique_ptr<const Routine>>;

/// Those of every layer type, and the plain adapt.
Routines naive_routines();
/// Throws if the table is malformed. The table and the device must outlive the routines.
Routines plugin_routines(const sn_plugin& table, const std::string& name, const Device* device);

}  // namespace softneuro
