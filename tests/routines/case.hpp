// A drawn case: the layers under test, in surroundings that make their tensors lie in many ways.
#pragma once

#include "passes/shaped_graph.hpp"
#include "sketch.hpp"

namespace softneuro::sketch {

/// Layers that one routine may run, by their indices.
using Group = std::vector<int32_t>;

class Case : public Sketch {
 public:
  explicit Case(uint32_t seed);

  /// Mostly small, with a bias towards the edges of vectors.
  int64_t width();
  /// A few short axes, then `width()`.
  Shape any_shape(int64_t least_rank = 1);
  /// [N, channels, spatial...].
  Shape picture_shape(int64_t channels, int64_t spatial_rank = 2);

  /// A computed tensor. It is an input, or a view of one: permuted, a slice, strided or repeated.
  Name operand(const Shape& shape, double low = -1, double high = 1);
  /// Scaled so that a sum of `depth` products stays near 1.
  Name filter(const Shape& shape, int64_t depth);
  /// A weight that is sometimes left out.
  Name bias(int64_t count);
  /// Up to five element-wise layers, or none. Some are near misses, that no routine is expected to fuse.
  Name epilogue(Name result, int64_t channel_axis);
  /// Makes `result` an output: as it is, permuted, or from within a concat. Moves every tensor against a guard page.
  void finish(const Name& result);

  TensorType type_of(const Name& tensor) const;
  Shape shape_of(const Name& tensor) const { return type_of(tensor).shape; }
  /// Those of this kind that fusion proposes, each before its parts.
  std::vector<Group> groups_of(std::string_view kind) const;
  std::string describe() const;

  const bool is_large;              ///< enough work to be shared among threads
  const bool is_huge;               ///< as well as large: pictures that take many blocks and bands
  bool has_special_values = false;  ///< operands get NaN, infinities, zeros and huge values
  float lowest_special_value = -INFINITY;
  double rounding_step = 0;  ///< of a result that is rounded, where a tie may go either way
  double floor = 1;          ///< see is_close

 private:
  Name residual(const Shape& shape);
  Name epilogue_layer(const Name& running, const Shape& shape, int64_t channel_axis);
  Name second_operand(const Shape& shape, int64_t channel_axis, double low);
  Name between_neighbours(const Name& result, const Shape& shape);
};

/// A copy whose last byte, or first, is next to a page that can't be touched. It is read-only.
Tensor guarded_copy(const Tensor& tensor, bool at_end);

/// Adds the layers of a type or a composite, and returns their result.
using Generator = Name (*)(Case& drawn, const std::string& kind);
/// Null if there is none.
Generator find_generator(const std::string& kind);

}  // namespace softneuro::sketch
