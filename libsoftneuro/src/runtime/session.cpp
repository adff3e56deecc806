#include "softneuro/session.hpp"

#include <algorithm>
#include <utility>

#include "runtime/program.hpp"
#include "runtime/session_graph.hpp"

namespace softneuro {
namespace {

std::vector<Port> ports_of(const std::vector<LinkedPort>& linked) {
  std::vector<Port> ports(linked.size());
  std::ranges::transform(linked, ports.begin(), &LinkedPort::port);
  return ports;
}

}  // namespace

struct Session::State {
  State(Dnn dnn, const SessionOptions& options)
      : labels(std::move(dnn.labels)),
        engine(options, std::move(dnn.tunings)),
        program(link_for_session(dnn, options), engine),
        inputs(ports_of(program.graph().inputs)),
        outputs(ports_of(program.graph().outputs)) {}

  std::vector<Tensor> run(std::span<const Tensor> tensors, Trace* trace) const {
    check_inputs(program.graph(), tensors);
    std::vector<Tensor> results = program.run(tensors, trace);
    // The caller may write to its outputs, so one that is also an input, a weight or another output is copied.
    for (Tensor& result : results) {
      if (result.owner().use_count() != 1) result = result.clone();
    }
    return results;
  }

  std::vector<std::string> labels;
  Engine engine;
  Program program;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

// NOLINTNEXTLINE(performance-unnecessary-value-param): by value for callers that pass a braced list
Session::Session(Dnn dnn, SessionOptions options) : state_(std::make_unique<State>(std::move(dnn), options)) {}
Session::Session(const std::filesystem::path& dnn_file, SessionOptions options)
    : Session(load_dnn(dnn_file), std::move(options)) {}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

const std::vector<Port>& Session::inputs() const { return state_->inputs; }
const std::vector<Port>& Session::outputs() const { return state_->outputs; }
const std::vector<std::string>& Session::labels() const { return state_->labels; }
int Session::threads() const { return state_->engine.threads(); }

std::vector<Tensor> Session::run(std::span<const Tensor> inputs) const { return state_->run(inputs, nullptr); }

std::vector<StepReport> Session::profile(std::span<const Tensor> inputs, int runs) const {
  if (runs < 1) fail<UsageError>("a profile needs at least one run");
  Trace first;
  state_->run(inputs, &first);
  std::vector<std::vector<double>> times(first.steps.size(), std::vector<double>(runs));
  for (int run = 0; run < runs; ++run) {
    Trace trace;
    state_->run(inputs, &trace);
    for (size_t step = 0; step < times.size(); ++step) times[step][run] = trace.steps.at(step).seconds;
  }
  for (size_t step = 0; step < times.size(); ++step) {
    std::ranges::nth_element(times[step], times[step].begin() + (runs / 2));
    first.steps[step].seconds = times[step][runs / 2];
  }
  return std::move(first.steps);
}

std::vector<StepReport> Session::explain(std::span<const Tensor> inputs) const {
  Trace trace{.lists_candidates = true};
  state_->run(inputs, &trace);
  return std::move(trace.steps);
}

}  // namespace softneuro
