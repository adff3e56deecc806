#include "commands.hpp"
#include "inputs.hpp"

namespace softneuro::cli {
namespace {

void ignore_note(const std::string& /*note*/) {}

void compare(const ModelOptions& options) {
  const Dnn dnn = options.load();
  const std::vector<Tensor> inputs =
      read_single_inputs(Session(dnn, {.net = options.session.net, .note = ignore_note}), options);
  List rows;
  for (const auto& [step, difference] : compare_with_naive(dnn, options.session, inputs)) {
    Record row = describe_step(step);
    row.insert(row.end(), {{"relative_l2", difference.relative_l2}, {"max_error", difference.max_absolute}});
    rows.emplace_back(row);
  }
  if (options.json) return print_json(rows);
  print_steps({{"relative_l2", "relative L2", Column::kError},
               {"max_error", "max error", Column::kError},
               {"name", "name"},
               {"fallback", "fallback"}},
              rows);
}

}  // namespace

Command compare_command() {
  return make_command("compare", "Measure each step's error under --routine against cpu/naive",
                      {"model.dnn photo.jpg --routine cpu/faster", "model.onnx x.npy --json"}, compare);
}

}  // namespace softneuro::cli
