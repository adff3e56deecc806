#include "results.hpp"

#include <algorithm>
#include <cmath>

namespace softneuro::cli {
namespace {

constexpr int64_t kValuesShown = 8;

template <class T>
std::vector<T> values_as(const Tensor& tensor) {
  const Tensor converted = tensor.converted(dtype_of<T>());
  return {converted.values<T>().begin(), converted.values<T>().end()};
}

Value first_values(const Tensor& tensor) {
  const Tensor first(tensor.dtype(), {std::min(tensor.count(), kValuesShown)}, tensor.data());
  if (is_floating(tensor.dtype())) return Value::list(values_as<double>(first));
  return tensor.dtype() == DType::kUInt64 ? Value::list(values_as<uint64_t>(first))
                                          : Value::list(values_as<int64_t>(first));
}

/// A NaN is left out of the extremes, and shows in the mean.
Record statistics(const Tensor& tensor) {
  constexpr int64_t kChunk = 4096;  // bounds the converted copy
  double smallest = NAN;
  double largest = NAN;
  double sum = 0;
  for (int64_t start = 0; start < tensor.count(); start += kChunk) {
    std::byte* data = tensor.data() + (start * size_of(tensor.dtype()));
    for (const double value : values_as<double>({tensor.dtype(), {std::min(kChunk, tensor.count() - start)}, data})) {
      smallest = std::fmin(smallest, value);
      largest = std::fmax(largest, value);
      sum += value;
    }
  }
  return {{"min", smallest}, {"max", largest}, {"mean", sum / static_cast<double>(tensor.count())}};
}

Record summarize(const Port& port, const Tensor& tensor) {
  Record summary = {{"name", port.name}, {"dtype", name_of(tensor.dtype())}, {"shape", Value::list(tensor.shape())}};
  if (tensor.count() > 0) std::ranges::copy(statistics(tensor), std::back_inserter(summary));
  summary.emplace_back("first_values", first_values(tensor));
  return summary;
}

/// The outputs of `classify` are scores and classes, both [N, k]. Those of `yolo` are [n], with boxes [n, 4].
struct Predictions {
  Tensor scores;
  Tensor classes;
  Tensor boxes;

  /// Whether the output is one of the three.
  bool take(const std::string& name, const Tensor& output) {
    if (name == "scores") scores = output;
    if (name == "classes") classes = output;
    if (name == "boxes") boxes = output;
    return name == "scores" || name == "classes" || name == "boxes";
  }

  bool complete() const {
    if (!scores.defined() || !classes.defined() || is_floating(classes.dtype())) return false;
    if (scores.shape() != classes.shape()) return false;
    return boxes.defined() ? boxes.shape() == Shape{scores.count(), 4} : scores.shape().size() == 2;
  }

  List rows(const std::vector<std::string>& labels) const {
    const auto score_values = values_as<double>(scores);
    const auto class_values = values_as<int64_t>(classes);
    const auto corners = boxes.defined() ? values_as<double>(boxes) : std::vector<double>();
    List rows;
    for (int64_t index = 0; index < scores.count(); ++index) {
      const int64_t number = class_values[index];
      Record row = {{"score", score_values[index]}, {"class", number}};
      if (number >= 0 && number < std::ssize(labels)) row.emplace_back("label", labels[number]);
      if (boxes.defined()) {
        row.emplace_back("box", List(corners.begin() + (4 * index), corners.begin() + (4 * (index + 1))));
      } else if (scores.shape()[0] > 1) {
        row.emplace_back("item", index / scores.shape()[1]);
      }
      rows.emplace_back(row);
    }
    return rows;
  }
};

}  // namespace

Results::Results(const Session& session, std::span<const Tensor> outputs) {
  Predictions predictions;
  for (size_t index = 0; index < outputs.size(); ++index) {
    const Port& port = session.outputs()[index];
    summaries_.emplace_back(summarize(port, outputs[index]));
    if (!predictions.take(port.name, outputs[index])) unexplained_.push_back(summaries_.back());
  }
  if (predictions.complete()) {
    predictions_ = predictions.rows(session.labels());
  } else {
    unexplained_ = summaries_;
  }
}

Record Results::to_record() const {
  Record record = {{"outputs", summaries_}};
  if (predictions_) record.emplace_back("predictions", *predictions_);
  return record;
}

void Results::print() const {
  if (predictions_) {
    print_table({{"item", "item"},
                 {"score", "score", Column::kPrecise},
                 {"class", "class"},
                 {"label", "label"},
                 {"box", "left, top, right, bottom", Column::kTenths}},
                *predictions_);
    if (predictions_->empty()) print_line("nothing found");
    if (!unexplained_.empty()) print_line();
  }
  print_table({{"name", "output"},
               {"dtype", "type"},
               {"shape", "shape", Column::kShape},
               {"min", "min"},
               {"max", "max"},
               {"mean", "mean"},
               {"first_values", "first values"}},
              unexplained_);
}

}  // namespace softneuro::cli
