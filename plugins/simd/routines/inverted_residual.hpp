// Expand, depthwise and project over bands of lines, so that the wide tensors between them never leave the cache.
// Either pointwise convolution may be absent.
#pragma once

#include <optional>

#include "simd/depthwise_lines.hpp"
#include "simd/pointwise.hpp"

namespace softneuro::simd {

template <class Isa>
class InvertedResidual {
 public:
  static Refusal refusal(const Problem& problem) {
    for (int layer = 0; layer < problem.layer_count(); layer = Epilogue<Isa>::end_of(problem, layer)) {
      if (const Refusal refusal = conv_refusal<Epilogue<Isa>>(problem, layer)) return refusal;
    }
    const WindowAxis y = Window(problem, depthwise_layer(problem)).y;
    return y.reach() <= y.input + y.kernel * 2 ? nullptr : "the window is taller than the picture";
  }

  InvertedResidual(const Problem& problem, const Needs& needs)
      : InvertedResidual(problem, needs, depthwise_layer(problem)) {}

  void pack(int index, const Run& run, void* packed) const {
    if (expand_) expand_->pack(index, run, packed);
    if (index == pack_) lines_.pack(run.data(weight_), run.data(bias_), static_cast<float*>(packed));
    if (project_) project_->pack(index, run, packed);
  }

  void run(const Run& run) const {
    Job job{pixels_of(run.tensor(0)), pixels_of(run.tensor(output_)), {}, epilogue_.bind(run), {}};
    if (expand_) job.expand = expand_->epilogue().bind(run);
    if (project_) job.project = project_->epilogue().bind(run);
    // One strip for each thread, as neighbouring strips both expand the lines that their windows share.
    const int64_t strips = std::min(divide_up(run.threads(), window_.batch), window_.y.output);
    run.parallel_for(window_.batch * strips, [&](int64_t task, int worker) {
      run_strip(run, job, task / strips, even_part(window_.y.output, strips, task % strips), run.worker_space(worker));
    });
  }

 private:
  struct Job {
    ConstMatrix in;
    Matrix out;
    BoundEpilogue<Isa> expand;
    BoundEpilogue<Isa> depthwise;
    BoundEpilogue<Isa> project;
  };

  static int depthwise_layer(const Problem& problem) {
    return problem.layer().type() == "conv2" ? Epilogue<Isa>::end_of(problem, 0) : 0;
  }

  InvertedResidual(const Problem& problem, const Needs& needs, int depthwise)
      : window_(problem, depthwise),
        lines_(window_),
        epilogue_(problem, needs, depthwise, 1),
        weight_(problem.layer(depthwise).input(1)),
        bias_(problem.layer(depthwise).input(2)),
        output_(problem.output()),
        pitch_(round_up(window_.in_channels, Isa::kLanes)) {
    band_ = std::min(divide_up(problem.setting(0) == 0 ? 48 : problem.setting(0), window_.x.output), window_.y.output);
    ring_lines_ = std::min(window_.y.reach(band_), window_.y.input);
    const int64_t ring_pixels = ring_lines_ * window_.x.input;
    const int64_t band_pixels = band_ * window_.x.output;
    if (depthwise > 0) expand_.emplace(problem, needs, 0, window_.in_pixels());
    pack_ = needs.add_pack("depthwise", 0, lines_.packed_bytes(), {weight_, bias_});
    if (const int project = Epilogue<Isa>::end_of(problem, depthwise); project < problem.layer_count()) {
      project_.emplace(problem, needs, project, window_.out_pixels());
    }
    use_float32(problem, needs);
    needs.channels_last(0, SN_PITCHED);
    needs.channels_last(output_, SN_PITCHED);

    ring_floats_ = expand_ ? ring_pixels * pitch_ : 0;
    band_floats_ = project_ ? band_pixels * pitch_ : 0;
    const int64_t scratch_floats = std::max(expand_ ? expand_->scratch_floats(ring_pixels) : 0,
                                            project_ ? project_->scratch_floats(band_pixels) : 0);
    needs->worker_bytes = lines_.table_bytes() + ((ring_floats_ + band_floats_ + scratch_floats) * sizeof(float));

    // Apart, the layers are as quick while their tensors fit the cache, and their weights are read only once.
    const int64_t wide_floats = (window_.in_pixels() + window_.out_pixels()) * pitch_;
    const int64_t weight_floats =
        (expand_ ? expand_->panels().floats() : 0) + (project_ ? project_->panels().floats() : 0);
    needs->on_request = wide_floats < cache_floats() * 3 / 4 || weight_floats > cache_floats() / 2;
  }

  void run_strip(const Run& run, const Job& job, int64_t picture, Range strip, float* space) const {
    const WindowAxis& y = window_.y;
    const int64_t in_width = window_.x.input;
    const int64_t out_width = window_.x.output;
    const Matrix ring{space + (lines_.table_bytes() / sizeof(float)), pitch_};  // input line n is at n % ring_lines_
    const Matrix band{ring.data + ring_floats_, pitch_};
    float* scratch = band.data + band_floats_;
    const auto input_line = [&](int64_t line) -> ConstMatrix {
      return expand_ ? ConstMatrix(ring.at(line % ring_lines_ * in_width))
                     : job.in.at(((picture * y.input) + line) * in_width);
    };

    int64_t expanded = 0;
    for (int64_t first = strip.begin; first < strip.end; first += band_) {
      const int64_t count = std::min(band_, strip.end - first);
      const int64_t needed = std::min(y.origin(first) + y.reach(count), y.input);
      for (expanded = std::max(expanded, y.origin(first)); expand_ && expanded < needed;) {
        const int64_t slot = expanded % ring_lines_;
        const int64_t lines = std::min(needed - expanded, ring_lines_ - slot);
        const int64_t pixel = ((picture * y.input) + expanded) * in_width;
        expand_->run(run, job.in.at(pixel), lines * in_width,
                     {ring.at(slot * in_width), &job.expand, pixel, 0, scratch});
        expanded += lines;
      }
      const int64_t pixel = ((picture * y.output) + first) * out_width;
      const Matrix filtered = project_ ? band : job.out.at(pixel);
      for (int64_t line = 0; line < count; ++line) {
        lines_.run(first + line, input_line, run.pack(pack_), filtered.at(line * out_width), job.depthwise,
                   pixel + (line * out_width), space);
      }
      if (project_) project_->run(run, band, count * out_width, {job.out.at(pixel), &job.project, pixel, 0, scratch});
    }
  }

  Window window_;
  DepthwiseLines<Isa> lines_;
  Epilogue<Isa> epilogue_;
  std::optional<Pointwise<Isa>> expand_;
  std::optional<Pointwise<Isa>> project_;
  int weight_;
  int bias_;
  int output_;
  int pack_;
  int64_t pitch_;  ///< of the wide tensors' pixels
  int64_t band_;   ///< output lines at a time
  int64_t ring_lines_;
  int64_t ring_floats_;
  int64_t band_floats_;
};

template <class Isa>
void add_inverted_residual_routines(Table& table) {
  static constexpr int64_t kBandPixels[] = {24, 96, 192};
  static constexpr sn_tunable kTunables[] = {tunable("band_pixels", kBandPixels)};
  table.add<InvertedResidual<Isa>>({"inverted_residual"}, {SN_CHANNELS_LAST, false, "bands", kTunables});
}

}  // namespace softneuro::simd
