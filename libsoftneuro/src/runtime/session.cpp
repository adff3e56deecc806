#include "softneuro/session.hpp"

#include <algorithm>
#include <utility>

#include "graph/text.hpp"
#include "routing/registry.hpp"
#include "runtime/program.hpp"

namespace softneuro {
namespace {

Chain chain_of(const Dnn& dnn, const SessionOptions& options) {
  const std::string_view name = options.net.empty() ? kMainNet : options.net;
  const Net* main = dnn.find_net(name);
  if (main == nullptr) {
    std::vector<std::string_view> names(dnn.nets.size());
    std::ranges::transform(dnn.nets, names.begin(), &Net::name);
    fail<UsageError>("the model has no Net named '{}'; it has: {}", name, join(names, ", "));
  }
  if (!options.net.empty()) return {.main = main, .fetch = options.fetch};
  return {dnn.find_net(kPreprocessNet), main, dnn.find_net(kPostprocessNet), options.fetch};
}

LinkedGraph link_with_requests(const Dnn& dnn, const SessionOptions& options) {
  const Chain chain = chain_of(dnn, options);
  std::vector<Selection> selections;
  for (const std::string& text : options.routines) {
    const Selection& selection = selections.emplace_back(parse_selection(text));
    Registry::instance().require(selection.descriptor);
    for (const Selection::Range& range : selection.ranges) {
      if (std::cmp_less(range.last, chain.main->layers.size())) continue;
      fail<UsageError>("descriptor '{}': Net '{}' has only {} layers", text, chain.main->name,
                       chain.main->layers.size());
    }
  }
  return link(chain, [&](Operation& operation) {
    const bool is_main = operation.net == chain.main->name;
    operation.is_exempt = operation.net == kPreprocessNet || operation.net == kPostprocessNet;
    for (const Selection& selection : selections) {
      if (is_main ? !selection.names(operation.index) : !selection.ranges.empty()) continue;
      operation.request = selection.descriptor;
      operation.is_explicit = true;
    }
  });
}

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
        program(link_with_requests(dnn, options), engine),
        inputs(ports_of(program.graph().inputs)),
        outputs(ports_of(program.graph().outputs)) {}

  std::vector<Tensor> run(std::span<const Tensor> tensors, Trace* trace) const {
    if (tensors.size() != inputs.size())
      fail<UsageError>("the model takes {} inputs, not {}", inputs.size(), tensors.size());
    for (size_t i = 0; i < tensors.size(); ++i) {
      if (!tensors[i].defined()) fail<UsageError>("input '{}' is missing", inputs[i].name);
      check_port(inputs[i], tensors[i].dtype(), tensors[i].shape());
    }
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
