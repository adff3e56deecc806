// dft and stft. A tensor's last axis has size 1 for real numbers, or 2 for real and imaginary parts.
#include <algorithm>
#include <bit>
#include <complex>
#include <numbers>

#include "layers/named_input.hpp"

namespace softneuro {
namespace {

using Complex = std::complex<double>;
using Signal = std::vector<Complex>;

/// exp(-2 pi i numerator / denominator)
Complex unit_root(size_t numerator, size_t denominator) {
  return std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(numerator) / static_cast<double>(denominator));
}

/// The transform of one length, in O(n log n): radix 2 for a power of two, and otherwise Bluestein's algorithm, which
/// writes jk as (j^2 + k^2 - (k - j)^2) / 2 and so turns the sum into a convolution with a chirp.
class Fft {
 public:
  explicit Fft(size_t length) {
    const size_t padded = std::has_single_bit(length) ? length : std::bit_ceil((2 * length) - 1);
    roots_.resize(padded / 2);
    for (size_t k = 0; k < roots_.size(); ++k) roots_[k] = unit_root(k, padded);
    if (padded == length) return;
    chirp_.resize(length);
    kernel_.resize(padded);
    for (size_t k = 0, square = 0; k < length; square = (square + (2 * k) + 1) % (2 * length), ++k) {
      chirp_[k] = unit_root(square, 2 * length);
      kernel_[k] = kernel_[(padded - k) % padded] = std::conj(chirp_[k]) / static_cast<double>(padded);
    }
    radix2(kernel_);
  }

  void forward(Signal& signal) const {
    if (chirp_.empty()) return radix2(signal);
    multiply(signal, chirp_);
    signal.resize(kernel_.size());
    radix2(signal);
    multiply(signal, kernel_);
    radix2(signal);
    reverse_time(signal);
    signal.resize(chirp_.size());
    multiply(signal, chirp_);
  }

  void inverse(Signal& signal) const {
    forward(signal);
    reverse_time(signal);
    for (Complex& value : signal) value /= static_cast<double>(signal.size());
  }

 private:
  /// Turns a forward transform into an unscaled inverse one.
  static void reverse_time(Signal& signal) { std::reverse(signal.begin() + 1, signal.end()); }

  static void multiply(Signal& signal, const Signal& factors) {
    for (size_t i = 0; i < signal.size(); ++i) signal[i] *= factors[i];
  }

  void radix2(Signal& signal) const {
    const size_t size = signal.size();
    for (size_t i = 1, reversed = 0; i < size; ++i) {
      reversed ^= size - (size >> (std::countr_zero(i) + 1));  // the bits that an increment flips, mirrored
      if (i < reversed) std::swap(signal[i], signal[reversed]);
    }
    for (size_t half = 1, root_step = size / 2; half < size; half *= 2, root_step /= 2) {
      for (size_t start = 0; start < size; start += 2 * half) {
        for (size_t k = 0; k < half; ++k) {
          const Complex odd = signal[start + half + k] * roots_[k * root_step];
          signal[start + half + k] = signal[start + k] - odd;
          signal[start + k] += odd;
        }
      }
    }
  }

  Signal roots_;
  Signal chirp_;
  Signal kernel_;  ///< the conjugate chirp's spectrum, with the inverse transform's scale
};

/// `count` numbers of a tensor, `step` apart, each of `parts` adjacent elements.
struct Line {
  TensorView tensor;
  int64_t offset, step, count;

  void read(Signal& signal) const {
    for (int64_t part = 0; part < tensor.shape.back(); ++part) {
      convert_row(tensor.dtype, elements(part), step, DType::kFloat64, parts(signal, part), 2, count);
    }
  }
  void write(Signal& signal) const {
    for (int64_t part = 0; part < tensor.shape.back(); ++part) {
      convert_row(DType::kFloat64, parts(signal, part), 2, tensor.dtype, elements(part), step, count);
    }
  }

  std::byte* elements(int64_t part) const { return tensor.restrided({}, {}, offset + part).data; }
  static std::byte* parts(Signal& signal, int64_t part) {
    return reinterpret_cast<std::byte*>(signal.data()) + (part * sizeof(double));
  }
};

void check_signal(const Operands& operands, bool must_be_real) {
  const TensorView& x = operands[0];
  NamedInput(operands, 0, "x").expect_floating();
  SN_CHECK(x.rank() >= 2 && (x.shape.back() == 1 || x.shape.back() == 2),
           "shape {} must end in 1 for real numbers or 2 for complex ones, after the signal's axes",
           format_shape(x.shape));
  SN_CHECK(!must_be_real || x.shape.back() == 1, "a one-sided transform needs a real signal");
}

namespace dft {

enum Input : uint8_t { kX, kLength, kAxis };

bool is_real_inverse(const Params& params) { return params.flag("onesided") && params.flag("inverse"); }

void resolve(const Operands& operands, Params& resolved) {
  const Params& params = operands.params;
  check_signal(operands, params.flag("onesided") && !params.flag("inverse"));
  const TensorView& x = operands[kX];
  const int axis = normalize_axis(NamedInput(operands, kAxis, "axis").integer(params.integer("axis")), x.rank());
  SN_CHECK(axis != x.rank() - 1, "the last axis holds real and imaginary parts, so it can't be transformed");
  const int64_t usual = is_real_inverse(params) ? 2 * (x.shape[axis] - 1) : x.shape[axis];
  const int64_t length = NamedInput(operands, kLength, "length")
                             .integer(params.find("length") != nullptr ? params.integer("length") : usual);
  SN_CHECK(length > 0, "the transform's length must be positive, not {}", length);
  resolved.set("axis", axis);
  resolved.set("length", length);
}

TensorTypes infer(const Operands& operands) {
  const Params& params = operands.params;
  const int64_t length = params.integer("length");
  Shape shape = operands[kX].to_shape();
  shape[params.integer("axis")] = params.flag("onesided") && !params.flag("inverse") ? (length / 2) + 1 : length;
  shape.back() = is_real_inverse(params) ? 1 : 2;
  return {{operands[kX].dtype, shape}};
}

/// Line `index` among those along `axis`, cut to `limit` numbers.
Line line_of(const TensorView& tensor, int64_t axis, int64_t index, int64_t limit) {
  const int64_t step = element_count(tensor.shape.subspan(axis + 1));
  const int64_t place = index * tensor.shape.back();
  const int64_t size = tensor.shape[axis];
  return {tensor, ((place / step) * size * step) + (place % step), step, std::min(size, limit)};
}

void run(const Operands& operands, Outputs outputs) {
  const TensorView& y = outputs[0];
  const int64_t axis = operands.params.integer("axis");
  const int64_t length = operands.params.integer("length");
  const bool inverse = operands.params.flag("inverse");
  const int64_t stored = is_real_inverse(operands.params) ? (length / 2) + 1 : length;
  const int64_t lines = y.count() / (y.shape[axis] * y.shape.back());
  const Fft fft(length);
  Signal signal;
  for (int64_t line = 0; line < lines; ++line) {
    signal.assign(length, {});
    line_of(operands[kX], axis, line, stored).read(signal);
    for (int64_t k = stored; k < length; ++k) signal[k] = std::conj(signal[length - k]);
    inverse ? fft.inverse(signal) : fft.forward(signal);
    line_of(y, axis, line, length).write(signal);
  }
}

}  // namespace dft

namespace stft {

enum Input : uint8_t { kX, kFrameStep, kWindow, kFrameLength };

int64_t frame_step(const Operands& operands) { return NamedInput(operands, kFrameStep, "frame_step").integer(); }

int64_t frame_length(const Operands& operands) {
  const int64_t usual = operands.has(kWindow) ? operands[kWindow].count() : operands[kX].shape[1];
  return NamedInput(operands, kFrameLength, "frame_length").integer(usual);
}

TensorTypes infer(const Operands& operands) {
  const TensorView& x = operands[kX];
  const bool onesided = operands.params.flag("onesided");
  check_signal(operands, onesided);
  NamedInput(operands, kX, "x").expect_rank(3);
  const int64_t step = frame_step(operands);
  const int64_t length = frame_length(operands);
  SN_CHECK(step > 0, "'frame_step' must be positive, not {}", step);
  SN_CHECK(length > 0 && length <= x.shape[1], "frames of {} samples don't fit a signal of {}", length, x.shape[1]);
  NamedInput(operands, kWindow, "window").expect_floating().expect_shape({length});
  return {{x.dtype, {x.shape[0], ((x.shape[1] - length) / step) + 1, onesided ? (length / 2) + 1 : length, 2}}};
}

void run(const Operands& operands, Outputs outputs) {
  const TensorView& x = operands[kX];
  const TensorView& y = outputs[0];
  const int64_t step = frame_step(operands);
  const int64_t length = frame_length(operands);
  const Reals window = operands.has(kWindow) ? operands[kWindow].to_reals() : Reals(length, 1.0);
  const Fft fft(length);
  Signal signal;
  for (int64_t batch = 0; batch < y.shape[0]; ++batch) {
    for (int64_t frame = 0; frame < y.shape[1]; ++frame) {
      signal.assign(length, {});
      Line{x, ((batch * x.shape[1]) + (frame * step)) * x.shape[2], x.shape[2], length}.read(signal);
      for (int64_t i = 0; i < length; ++i) signal[i] *= window[i];
      fft.forward(signal);
      Line{y, ((batch * y.shape[1]) + frame) * y.shape[2] * 2, 2, y.shape[2]}.write(signal);
    }
  }
}

}  // namespace stft

const LayerRegistration kRegistration{
    {
        .name = "dft",
        .summary = "The discrete Fourier transform along an axis; with `onesided`, from a real signal or back to one",
        .inputs = {{"x"}, {"length", kOptional | kReadWhilePlanning}, {"axis", kOptional | kReadWhilePlanning}},
        .params = {{"axis", -2}, {"length", 0, ParamSpec::kMayBeAbsent}, {"inverse", 0}, {"onesided", 0}},
        .resolve = dft::resolve,
        .infer = dft::infer,
        .run = dft::run,
    },
    {
        .name = "stft",
        .summary = "The Fourier transform of each windowed frame of [batch, sample, 1 or 2] signals",
        .inputs = {{"x"},
                   {"frame_step", kReadWhilePlanning},
                   {"window", kOptional},
                   {"frame_length", kOptional | kReadWhilePlanning}},
        .params = {{"onesided", 1}},
        .infer = stft::infer,
        .run = stft::run,
    },
};

}  // namespace
}  // namespace softneuro
