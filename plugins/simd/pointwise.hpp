#pragma once

#include "simd/gemm.hpp"
#include "simd/window.hpp"

namespace softneuro::simd {

/// A 1x1 convolution with its epilogue, as one stage of a fused block.
template <class Isa>
class Pointwise {
 public:
  Pointwise(const Problem& problem, const Needs& needs, int layer)
      : weight_(problem.layer(layer).input(1)),
        bias_(problem.layer(layer).input(2)),
        weights_(problem.tensor(weight_).dims[1], problem.tensor(weight_).dims[0]),
        epilogue_(problem, needs, layer, 1),
        pack_(needs.add_pack("conv", 1, weights_.bytes(), {weight_, bias_})) {}

  const Panels<Isa>& panels() const { return weights_.panels(); }
  const Epilogue<Isa>& epilogue() const { return epilogue_; }

  /// Does nothing for another stage's pack.
  void pack(int index, const Run& run, void* packed) const {
    if (index == pack_)
      weights_.pack_transposed(run, run.data(weight_), 1, run.data(bias_), static_cast<float*>(packed));
  }

  /// On this thread. `in` and `out` start at the first of `pixels`, which count through the whole result.
  void run(const Run& run, const BoundEpilogue<Isa>& epilogue, ConstMatrix in, Matrix out, Range pixels,
           Range panels) const {
    weights_.multiply(MatrixRows(in, weights_.panels().depth()), {0, pixels.size()}, run.pack(pack_), panels,
                      {out, &epilogue, pixels.begin});
  }
  void run(const Run& run, const BoundEpilogue<Isa>& epilogue, ConstMatrix in, Matrix out, Range pixels) const {
    this->run(run, epilogue, in, out, pixels, {0, panels().count()});
  }

 private:
  int weight_;
  int bias_;
  PackedWeights<Isa> weights_;
  Epilogue<Isa> epilogue_;
  int pack_;
};

}  // namespace softneuro::simd
