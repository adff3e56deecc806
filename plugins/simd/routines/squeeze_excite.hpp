// Squeeze-excite: a mean over the picture, two small products that make a gate, and the picture times that gate. If a
// pointwise convolution follows, the gated pixels go to it a block at a time and are never stored whole.
#pragma once

#include <optional>

#include "simd/pointwise.hpp"
#include "simd/row_math.hpp"

namespace softneuro::simd {

template <class Isa>
class SqueezeExcite {
 public:
  static Refusal refusal(const Problem& problem) {
    const sn_tensor& picture = problem.tensor(0);
    const sn_tensor& means = problem.tensor(problem.layer().output());
    const auto is_per_channel = [&](const sn_tensor& tensor) {
      return std::ranges::equal(dims_of(tensor), std::array<int64_t, 4>{picture.dims[0], picture.dims[1], 1, 1});
    };
    if (picture.rank != 4 || !is_per_channel(means)) return "the mean is not over the picture";
    for (int tensor = 0; tensor < problem.tensor_count(); ++tensor) {
      if (tensor != problem.layer().input(1) && !is_float(problem.tensor(tensor))) return kNotFloat;
    }
    const Layers layers(problem);
    if (layers.reduce != 1 || !is_per_channel(problem.tensor(problem.layer(layers.expand).output()))) {
      return "the gate is not one value for each channel";
    }
    if (layers.project != layers.excite + 1) return "the gated picture takes no epilogue";
    for (const int layer : {layers.reduce, layers.expand, layers.project}) {
      if (layer == problem.layer_count()) break;
      if (!has_constant_inputs(problem, problem.layer(layer), 1)) return kWeightsVary;
      if (const Refusal refusal = Epilogue<Isa>::refusal(problem, layer, 1)) return refusal;
    }
    return nullptr;
  }

  SqueezeExcite(const Problem& problem, const Needs& needs) : SqueezeExcite(problem, needs, Layers(problem)) {}

  void pack(int index, const Run& run, void* packed) const {
    reduce_.pack(index, run, packed);
    expand_.pack(index, run, packed);
    if (project_) project_->pack(index, run, packed);
  }

  void run(const Run& run) const {
    const ConstMatrix in = pixels_of(run.tensor(0));
    const Matrix out = pixels_of(run.tensor(output_));
    const Matrix gates = make_gates(run, in);
    const auto excite = [&](int64_t picture, Range pixels, Matrix to) {
      ElementBlock<Isa>{in.at((picture * pixels_) + pixels.begin), to, pixels.size(), channels_}.apply(
          {ElementOp::kMul}, {gates.row(picture), 0, 1});
    };
    if (!project_) {
      for (int64_t picture = 0; picture < batch_; ++picture) {
        parallel_ranges(run, pixels_, channels_ / 4, [&](Range pixels, int /*worker*/) {
          excite(picture, pixels, out.at((picture * pixels_) + pixels.begin));
        });
      }
      return;
    }
    const BoundEpilogue<Isa> epilogue = project_->epilogue().bind(run);
    tasks_->run(run, [&](int64_t picture, Range pixels, Range panels, int worker) {
      const Matrix gated{run.worker_space(worker), round_up(channels_, kLineFloats)};
      const int64_t first = (picture * pixels_) + pixels.begin;
      excite(picture, pixels, gated);
      project_->run(run, gated, pixels.size(), panels, {out.at(first), &epilogue, first, 0, gated.row(pixels.size())});
    });
  }

 private:
  static constexpr int64_t kBlockPixels = 60;

  /// Where each stage starts. `project` may be the layer count.
  struct Layers {
    explicit Layers(const Problem& problem)
        : reduce(Epilogue<Isa>::end_of(problem, 0)),
          expand(Epilogue<Isa>::end_of(problem, reduce)),
          excite(Epilogue<Isa>::end_of(problem, expand)),
          project(excite < problem.layer_count() ? Epilogue<Isa>::end_of(problem, excite) : excite) {}
    int reduce;
    int expand;
    int excite;
    int project;
  };

  SqueezeExcite(const Problem& problem, const Needs& needs, const Layers& layers)
      : reduce_(problem, needs, layers.reduce, 1),
        expand_(problem, needs, layers.expand, 1),
        batch_(problem.tensor(0).dims[0]),
        channels_(problem.tensor(0).dims[1]),
        pixels_(count_of(problem.tensor(0)) / batch_ / channels_),
        sums_(pixels_, channels_),
        output_(problem.output()) {
    use_float32(problem, needs);
    needs.channels_last(0, SN_PITCHED);
    needs.channels_last(output_, SN_PITCHED);
    // The mean's axes, and the picture for a second time.
    const LayerView excite = problem.layer(layers.excite);
    for (const int unread : {problem.layer().input(1), std::min(excite.input(0), excite.input(1))}) {
      if (unread >= 0) needs[unread].spacing = SN_UNREAD;
    }
    needs->workspace_bytes =
        (sums_.scratch_floats() + (batch_ * (channels_ + reduce_.panels().columns()))) * sizeof(float);
    if (layers.project == problem.layer_count()) {
      needs[output_].overwrites = 0;
      return;
    }
    project_.emplace(problem, needs, layers.project, pixels_);
    tasks_ = project_->tasks(pixels_, batch_, problem.threads(), kBlockPixels);
    const int64_t rows = tasks_->most_rows();
    needs->worker_bytes = ((rows * round_up(channels_, kLineFloats)) + project_->scratch_floats(rows)) * sizeof(float);
  }

  Matrix make_gates(const Run& run, ConstMatrix in) const {
    const Matrix gates{run.workspace() + sums_.scratch_floats(), channels_};
    const Matrix reduced{gates.row(batch_), reduce_.panels().columns()};
    for (int64_t picture = 0; picture < batch_; ++picture) {
      sums_.run(run, in.at(picture * pixels_), 1 / static_cast<float>(pixels_), gates.row(picture), run.workspace());
    }
    const auto multiply = [&](const Pointwise<Isa>& stage, ConstMatrix from, Matrix to) {
      const BoundEpilogue<Isa> epilogue = stage.epilogue().bind(run);
      parallel_ranges(run, stage.panels().count(), stage.panels().depth() * Isa::kTileVectors * 4,
                      [&](Range panels, int /*worker*/) { stage.run(run, from, batch_, panels, {to, &epilogue}); });
    };
    multiply(reduce_, gates, reduced);
    multiply(expand_, reduced, gates);
    return gates;
  }

  Pointwise<Isa> reduce_;
  Pointwise<Isa> expand_;
  std::optional<Pointwise<Isa>> project_;
  std::optional<GemmTasks<Isa>> tasks_;
  int64_t batch_;
  int64_t channels_;
  int64_t pixels_;
  ColumnSums<Isa> sums_;
  int output_;
};

template <class Isa>
void add_squeeze_excite_routines(Table& table) {
  table.add<SqueezeExcite<Isa>>({"squeeze_excite"}, {SN_CHANNELS_LAST});
}

}  // namespace softneuro::simd
