// What the kinds of convolution share. Their inputs start with x, weight and an optional bias.
#pragma once

#include "layers/sliding_window.hpp"

namespace softneuro {

/// The kernel's sizes are the weight's. A `kernel` parameter, if given, must agree.
Dims conv_kernel(const Operands& operands);

/// Checks the inputs' types, and that `group` divides the weight's first axis.
int64_t checked_group(const Operands& operands);

/// The rules of a forward convolution, whose weight is [O, I / group, kernel...].
void resolve_conv(const Operands& operands, Params& resolved);
TensorTypes infer_conv(const Operands& operands);
double conv_flops(const Operands& operands, const TensorTypes& outputs);

/// Collects what a forward convolution's kernel sees.
class PatchReader {
 public:
  /// Fills `patch`, which is [I, kernel...] and all zeros, for one image of the batch at one position.
  virtual void read(int64_t image, int64_t position, Reals& patch) const = 0;

 protected:
  ~PatchReader() = default;
};

/// Applies the filters and the bias to every patch.
void convolve(const Operands& operands, const PatchReader& reader, const TensorView& output);

}  // namespace softneuro
