#pragma once

#include "simd/paired_weights.hpp"
#include "simd/window.hpp"

namespace softneuro::simd {

/// A 1x1 convolution with its epilogue, as one stage of a fused block.
template <class Isa>
class Pointwise {
 public:
  /// `rows` is the count of pixels, to choose the method by. With 1, it needs no scratch.
  Pointwise(const Problem& problem, const Needs& needs, int layer, int64_t rows)
      : weight_(problem.layer(layer).input(1)),
        bias_(problem.layer(layer).input(2)),
        plain_(problem.tensor(weight_).dims[1], problem.tensor(weight_).dims[0]),
        paired_(panels().depth(), panels().columns()),
        is_paired_(kOffersPairs<Isa> && rows > 1 && paired_.cycles(rows) < plain_.cycles(rows) &&
                   pairing_refusal(problem.tensor(weight_), panels().depth()) == nullptr),
        epilogue_(problem, needs, layer, 1) {
    with_weights([&](const auto& weights) {
      pack_ = needs.add_pack(is_paired_ ? "paired conv" : "conv", 1, weights.bytes(), {weight_, bias_});
    });
  }

  const Panels<Isa>& panels() const { return plain_.panels(); }
  const Epilogue<Isa>& epilogue() const { return epilogue_; }
  int64_t scratch_floats(int64_t rows) const { return is_paired_ ? paired_.scratch_bytes(rows) / sizeof(float) : 0; }
  GemmTasks<Isa> tasks(int64_t rows, int64_t repeats, int threads, int64_t row_block) const {
    return is_paired_ ? paired_.tasks(rows, repeats, threads, row_block)
                      : plain_.tasks(rows, repeats, threads, row_block);
  }

  /// Does nothing for another stage's pack.
  void pack(int index, const Run& run, void* packed) const {
    if (index != pack_) return;
    with_weights([&](const auto& weights) {
      weights.pack_transposed(run, run.data(weight_), 1, run.data(bias_), static_cast<float*>(packed));
    });
  }

  /// On this thread, for `count` pixels.
  void run(const Run& run, ConstMatrix in, int64_t count, Range some_panels, const GemmTarget<Isa>& target) const {
    with_weights([&](const auto& weights) {
      weights.multiply(MatrixRows(in, panels().depth()), {0, count}, run.pack(pack_), some_panels, target);
    });
  }
  void run(const Run& run, ConstMatrix in, int64_t count, const GemmTarget<Isa>& target) const {
    this->run(run, in, count, {0, panels().count()}, target);
  }

 private:
  template <class Body>
  void with_weights(Body body) const {
    if constexpr (kOffersPairs<Isa>) {
      if (is_paired_) return body(paired_);
    }
    body(plain_);
  }

  int weight_;
  int bias_;
  PackedWeights<Isa> plain_;
  PairedWeights<Isa> paired_;
  bool is_paired_;
  Epilogue<Isa> epilogue_;
  int pack_ = 0;
};

}  // namespace softneuro::simd
