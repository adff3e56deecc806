// Resamples a uint8 picture onto a float32 canvas, in two separable passes over only the part that the canvas shows.
//
// The loops are plain, and the compiler vectorises them. `Isa` is any tag type: it keeps each compiler flag set's code
// apart.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

namespace softneuro::simd {

enum class PictureFormat : uint8_t { kRgb, kBgr, kGray };
inline constexpr std::array<std::string_view, 3> kPictureFormats{"rgb", "bgr", "gray"};
enum class PictureFilter : uint8_t { kNearest, kBilinear, kBicubic };
inline constexpr std::array<std::string_view, 3> kPictureFilters{"nearest", "bilinear", "bicubic"};

/// Along one axis, `source` pixels become `resized`, of which the first lies at `offset` on a canvas of `canvas`
/// pixels. A negative offset crops. All sizes are positive, and some of the picture is on the canvas.
struct PictureAxis {
  int64_t source;
  int64_t resized;
  int64_t offset;
  int64_t canvas;
};

struct PictureFit {
  PictureAxis rows;
  PictureAxis columns;
  int64_t source_channels;  ///< 1, 3 (RGB) or 4 (RGBA); the picture is dense
  PictureFormat format;
  PictureFilter filter;
  bool antialias;                     ///< Pillow's filters; without it, OpenCV's
  std::array<uint8_t, 3> padding;     ///< RGB
  std::array<uint8_t, 3> background;  ///< RGB, behind transparent pixels
};

/// Channel c of the canvas gets level * scale[c] + shift[c], for a whole level from 0 to 255. Strides are in elements.
struct PictureCanvas {
  float* data;
  int64_t row_stride;
  int64_t column_stride;
  int64_t channel_stride;
  std::array<float, 3> scale = {1, 1, 1};
  std::array<float, 3> shift = {0, 0, 0};
};

/// The source pixels and weights of each canvas pixel that the picture covers, along one axis.
template <class Isa>
class FilterTable {
 public:
  struct Taps {
    int64_t first;  ///< counted from source_begin()
    int64_t count;
    size_t weights_at;
  };

  FilterTable(const PictureAxis& axis, PictureFilter filter, bool antialias)
      : begin_(std::max<int64_t>(axis.offset, 0)), end_(std::min(axis.offset + axis.resized, axis.canvas)) {
    taps_.reserve(size());
    if (filter == PictureFilter::kNearest) {
      pick_nearest(axis, antialias);
    } else {
      for (int64_t at = begin_; at < end_; ++at) add_taps(axis, at - axis.offset, filter, antialias);
    }
    source_begin_ = axis.source;
    for (const Taps& taps : taps_) source_begin_ = std::min(source_begin_, taps.first);
    for (Taps& taps : taps_) {
      taps.first -= source_begin_;
      source_size_ = std::max(source_size_, taps.first + taps.count);
      most_taps_ = std::max(most_taps_, taps.count);
    }
  }

  /// The covered part of the canvas. Taps are indexed from its beginning.
  int64_t begin() const { return begin_; }
  int64_t end() const { return end_; }
  int64_t size() const { return end_ - begin_; }
  /// The part of the source that is read.
  int64_t source_begin() const { return source_begin_; }
  int64_t source_size() const { return source_size_; }

  int64_t most_taps() const { return most_taps_; }
  const Taps& operator[](int64_t index) const { return taps_[index]; }
  const float* weights(const Taps& taps) const { return weights_.data() + taps.weights_at; }

 private:
  static double weight_at(double distance, PictureFilter filter, bool antialias) {
    const double x = std::fabs(distance);
    if (filter == PictureFilter::kBilinear) return x < 1 ? 1 - x : 0;
    const double a = antialias ? -0.5 : -0.75;  // Keys' cubic, with each library's constant
    if (x < 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
    return x < 2 ? (((x - 5) * x + 8) * x - 4) * a : 0;
  }

  /// A rounding error can pick the neighbouring pixel, so the arithmetic is each library's own: Pillow steps from
  /// centre to centre by adding, and OpenCV multiplies a pixel's corner by a reciprocal.
  void pick_nearest(const PictureAxis& axis, bool antialias) {
    weights_ = {1};
    const double step = static_cast<double>(axis.source) / static_cast<double>(axis.resized);
    const double corner_step = 1 / (static_cast<double>(axis.resized) / static_cast<double>(axis.source));
    double centre = step / 2;
    for (int64_t pixel = 0; pixel < end_ - axis.offset; ++pixel, centre += step) {
      if (pixel + axis.offset < 0) continue;
      const auto nearest = static_cast<int64_t>(antialias ? centre : static_cast<double>(pixel) * corner_step);
      taps_.push_back({std::min(nearest, axis.source - 1), 1, 0});
    }
  }

  /// Antialiasing widens the filter as the picture shrinks and drops taps outside it; without, they repeat its edge.
  void add_taps(const PictureAxis& axis, int64_t pixel, PictureFilter filter, bool antialias) {
    const double step = static_cast<double>(axis.source) / static_cast<double>(axis.resized);
    const double stretch = antialias ? std::max(step, 1.0) : 1.0;
    const double reach = stretch * (filter == PictureFilter::kBicubic ? 2 : 1);
    const double centre = (static_cast<double>(pixel) + 0.5) * step - 0.5;
    const auto low = static_cast<int64_t>(std::floor(centre - reach)) + 1;
    const auto high = static_cast<int64_t>(std::ceil(centre + reach)) - 1;
    const auto inside = [&](int64_t at) { return std::clamp<int64_t>(at, 0, axis.source - 1); };

    const Taps taps{inside(low), inside(high) - inside(low) + 1, weights_.size()};
    weights_.resize(weights_.size() + taps.count);
    float* weights = weights_.data() + taps.weights_at;
    double total = 0;
    for (int64_t at = low; at <= high; ++at) {
      if (antialias && at != inside(at)) continue;
      const double weight = weight_at((static_cast<double>(at) - centre) / stretch, filter, antialias);
      weights[inside(at) - taps.first] += static_cast<float>(weight);
      total += weight;
    }
    for (int64_t tap = 0; tap < taps.count; ++tap) weights[tap] = static_cast<float>(weights[tap] / total);
    taps_.push_back(taps);
  }

  int64_t begin_;
  int64_t end_;
  int64_t source_begin_ = 0;
  int64_t source_size_ = 0;
  int64_t most_taps_ = 0;
  std::vector<Taps> taps_;
  std::vector<float> weights_;
};

/// The constructor builds the tables. `run` allocates nothing, and threads may share one resampler.
template <class Isa>
class PictureResampler {
 public:
  explicit PictureResampler(const PictureFit& fit)
      : fit_(fit),
        rows_(fit.rows, fit.filter, fit.antialias),
        columns_(fit.columns, fit.filter, fit.antialias),
        channels_(fit.source_channels == 1 || fit.format == PictureFormat::kGray ? 1 : 3),
        rounds_between_passes_(fit.filter == PictureFilter::kBicubic && fit.antialias),
        across_first_(rounds_between_passes_ && pillow_goes_across_first(fit)) {}

  /// For each concurrent call of `run`.
  size_t workspace_floats() const {
    return wide_floats() + (1 + ring_rows()) * narrow_floats() + (wide_floats() + sizeof(float) - 1) / sizeof(float);
  }

  /// Writes the canvas's rows [first_row, last_row).
  void run(const uint8_t* picture, const PictureCanvas& canvas, int64_t first_row, int64_t last_row,
           float* workspace) const {
    Scratch scratch{.wide = workspace, .narrow = workspace + wide_floats()};
    scratch.ring = scratch.narrow + narrow_floats();
    scratch.converted = reinterpret_cast<uint8_t*>(scratch.ring + ring_rows() * narrow_floats());
    scratch.wide[wide_floats() - 1] = 0;
    for (int64_t row = first_row; row < last_row; ++row) {
      if (row < rows_.begin() || row >= rows_.end()) {
        pad(canvas, row, 0, fit_.columns.canvas);
        continue;
      }
      if (across_first_) {
        filter_across_then_down(picture, rows_[row - rows_.begin()], scratch);
      } else {
        filter_down_then_across(picture, rows_[row - rows_.begin()], scratch);
      }
      round_to_levels(scratch.narrow, narrow_floats() - 1);
      pad(canvas, row, 0, columns_.begin());
      store(scratch.narrow, canvas, row);
      pad(canvas, row, columns_.end(), fit_.columns.canvas);
    }
  }

 private:
  using Taps = typename FilterTable<Isa>::Taps;
  /// RGB and a spare lane, for which every row has one float to spare at its end.
  using Pixel = float __attribute__((vector_size(16)));

  /// Rows hold `channels_` interleaved values for each pixel: wide ones the source's pixels, narrow ones the canvas's.
  struct Scratch {
    float* wide = nullptr;
    float* narrow = nullptr;
    float* ring = nullptr;         ///< narrow; source row r lies at r % ring_rows() for r in [ring_begin, ring_end)
    uint8_t* converted = nullptr;  ///< wide
    int64_t ring_begin = 0;
    int64_t ring_end = 0;
  };

  int64_t wide_floats() const { return columns_.source_size() * channels_ + 1; }
  int64_t narrow_floats() const { return columns_.size() * channels_ + 1; }
  int64_t ring_rows() const { return across_first_ ? rows_.most_taps() : 0; }
  int canvas_channels() const { return fit_.format == PictureFormat::kGray ? 1 : 3; }
  int rgb_index(int canvas_channel) const {
    return fit_.format == PictureFormat::kBgr ? 2 - canvas_channel : canvas_channel;
  }

  /// As observed in Pillow 13.
  static bool pillow_goes_across_first(const PictureFit& fit) {
    return fit.rows.source - fit.rows.resized <= std::max<int64_t>(2 * (fit.columns.source - fit.columns.resized), 0);
  }

  /// The quick order: the pass that sees every source pixel is the one that runs along whole rows.
  void filter_down_then_across(const uint8_t* picture, const Taps& taps, Scratch& scratch) const {
    for (int64_t tap = 0; tap < taps.count; ++tap) {
      const uint8_t* row = source_row(picture, taps.first + tap, scratch.converted);
      accumulate(row, rows_.weights(taps)[tap], tap == 0, scratch.wide, wide_floats() - 1);
    }
    if (rounds_between_passes_) round_to_levels(scratch.wide, wide_floats() - 1);
    filter_across(scratch.wide, scratch.narrow);
  }

  void filter_across_then_down(const uint8_t* picture, const Taps& taps, Scratch& scratch) const {
    for (int64_t tap = 0; tap < taps.count; ++tap) {
      const int64_t row = taps.first + tap;
      float* filtered = scratch.ring + row % ring_rows() * narrow_floats();
      if (row < scratch.ring_begin || row >= scratch.ring_end) {
        accumulate(source_row(picture, row, scratch.converted), 1, true, scratch.wide, wide_floats() - 1);
        filter_across(scratch.wide, filtered);
        round_to_levels(filtered, narrow_floats() - 1);
      }
      accumulate(filtered, rows_.weights(taps)[tap], tap == 0, scratch.narrow, narrow_floats() - 1);
    }
    scratch.ring_begin = taps.first;
    scratch.ring_end = taps.first + taps.count;
  }

  /// ITU-R BT.601, in 16-bit fixed point.
  static uint8_t luma(const uint8_t* rgb) { return (rgb[0] * 19595 + rgb[1] * 38470 + rgb[2] * 7471 + 32768) >> 16; }

  /// The used part of a source row, opaque and with `channels_` channels: in place if it is so already.
  const uint8_t* source_row(const uint8_t* picture, int64_t row, uint8_t* __restrict converted) const {
    const int64_t first_pixel = (rows_.source_begin() + row) * fit_.columns.source + columns_.source_begin();
    const uint8_t* from = picture + first_pixel * fit_.source_channels;
    const int64_t count = columns_.source_size();
    if (fit_.source_channels == channels_) return from;
    if (fit_.source_channels == 3) {
      for (int64_t pixel = 0; pixel < count; ++pixel) converted[pixel] = luma(from + pixel * 3);
    } else if (channels_ == 3) {
      for (int64_t pixel = 0; pixel < count; ++pixel) blend(from + pixel * 4, converted + pixel * 3);
    } else {
      for (int64_t pixel = 0; pixel < count; ++pixel) {
        uint8_t rgb[3];
        blend(from + pixel * 4, rgb);
        converted[pixel] = luma(rgb);
      }
    }
    return converted;
  }

  void blend(const uint8_t* rgba, uint8_t* rgb) const {
    for (int channel = 0; channel < 3; ++channel) {
      rgb[channel] =
          static_cast<uint16_t>(rgba[channel] * rgba[3] + fit_.background[channel] * (255 - rgba[3]) + 127) / 255;
    }
  }

  template <class T>
  static void accumulate(const T* __restrict row, float weight, bool is_first, float* __restrict sums, int64_t count) {
    if (is_first) {
      for (int64_t i = 0; i < count; ++i) sums[i] = weight * static_cast<float>(row[i]);
    } else {
      for (int64_t i = 0; i < count; ++i) sums[i] += weight * static_cast<float>(row[i]);
    }
  }

  void filter_across(const float* wide, float* narrow) const {
    if (channels_ == 1) return filter_across_as<float, 1>(wide, narrow);
    filter_across_as<Pixel, 3>(wide, narrow);
  }

  template <class Value, int kChannels>
  void filter_across_as(const float* __restrict wide, float* __restrict narrow) const {
    const int64_t count = columns_.size();
    for (int64_t pixel = 0; pixel < count; ++pixel) {
      const Taps& taps = columns_[pixel];
      const float* weights = columns_.weights(taps);
      Value sum{};
      for (int64_t tap = 0; tap < taps.count; ++tap) {
        Value value;
        std::memcpy(&value, wide + (taps.first + tap) * kChannels, sizeof value);
        sum += value * weights[tap];
      }
      std::memcpy(narrow + pixel * kChannels, &sum, sizeof sum);
    }
  }

  /// Models are trained on resized uint8 pictures. Adding a half and truncating errs only below 0, which is clipped.
  static void round_to_levels(float* row, int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      const float half_up = row[i] + 0.5F;
      row[i] = static_cast<float>(std::clamp(static_cast<int32_t>(half_up), 0, 255));
    }
  }

  void store(const float* narrow, const PictureCanvas& canvas, int64_t row) const {
    const int64_t count = columns_.size();
    const int64_t stride = canvas.column_stride;
    for (int channel = 0; channel < canvas_channels(); ++channel) {
      const float* __restrict from = narrow + (channels_ == 1 ? 0 : rgb_index(channel));
      float* __restrict to = place(canvas, row, channel) + columns_.begin() * stride;
      const float scale = canvas.scale[channel];
      const float shift = canvas.shift[channel];
      for (int64_t pixel = 0; pixel < count; ++pixel) to[pixel * stride] = from[pixel * channels_] * scale + shift;
    }
  }

  void pad(const PictureCanvas& canvas, int64_t row, int64_t first_column, int64_t last_column) const {
    for (int channel = 0; channel < canvas_channels(); ++channel) {
      const uint8_t level = canvas_channels() == 1 ? luma(fit_.padding.data()) : fit_.padding[rgb_index(channel)];
      const float value = static_cast<float>(level) * canvas.scale[channel] + canvas.shift[channel];
      float* to = place(canvas, row, channel);
      for (int64_t column = first_column; column < last_column; ++column) to[column * canvas.column_stride] = value;
    }
  }

  static float* place(const PictureCanvas& canvas, int64_t row, int channel) {
    return canvas.data + row * canvas.row_stride + channel * canvas.channel_stride;
  }

  PictureFit fit_;
  FilterTable<Isa> rows_;
  FilterTable<Isa> columns_;
  int channels_;  ///< while filtering: 1 if the picture or the canvas is grey, or else 3
  /// Pillow rounds and clips between its passes. That costs over a level only where a bicubic filter overshoots, so
  /// only then do the passes copy it, and its order.
  bool rounds_between_passes_;
  bool across_first_;
};

}  // namespace softneuro::simd
