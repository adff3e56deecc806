// Reading and writing at given indices. Each way of indexing turns its indices into Places, checking them, and
// gathering and scattering share the rest.
#include <algorithm>
#include <cstring>

#include "graph/dispatch.hpp"
#include "layers/indices.hpp"
#include "layers/scalar_math.hpp"
#include "simd/row_walk.hpp"

namespace softneuro {
namespace {

/// Runs of `length` elements in input 0, which is dense. They are listed in the order of the picked or new values.
struct Places {
  Ints offsets;
  int64_t length = 1;
};

Shape joined(std::initializer_list<Dims> parts) {
  Shape shape;
  for (const Dims part : parts) shape.insert(shape.end(), part.begin(), part.end());
  return shape;
}

/// Each index names a whole slice across the axis.
struct Slices {
  static Shape shape(const Operands& operands) {
    const int64_t axis = operands.params.integer("axis");
    return joined({operands[0].shape.first(axis), operands[1].shape, operands[0].shape.subspan(axis + 1)});
  }

  static Places places(const Operands& operands) {
    const TensorView& x = operands[0];
    const int64_t axis = operands.params.integer("axis");
    Places places{operands[1].to_ints(), element_count(x.shape.subspan(axis + 1))};
    for (int64_t& offset : places.offsets) offset = normalize_index(offset, x.shape[axis]) * places.length;
    const size_t count = places.offsets.size();
    places.offsets.resize(count * element_count(x.shape.first(axis)));
    for (size_t i = count; i < places.offsets.size(); ++i) {
      places.offsets[i] = places.offsets[i - count] + (x.shape[axis] * places.length);
    }
    return places;
  }
};

/// Each index names one element: the one at the index's own position, but for the axis.
struct Elements {
  static Shape shape(const Operands& operands) {
    const TensorView& x = operands[0];
    const TensorView& indices = operands[1];
    const int64_t axis = operands.params.integer("axis");
    bool fits = indices.rank() == x.rank();
    for (int i = 0; fits && i < x.rank(); ++i) fits = i == axis || indices.shape[i] <= x.shape[i];
    SN_CHECK(fits, "indices of shape {} don't fit {}", format_shape(indices.shape), format_shape(x.shape));
    return indices.to_shape();
  }

  static Places places(const Operands& operands) {
    const TensorView& x = operands[0];
    const int64_t axis = operands.params.integer("axis");
    const Strides strides = row_major_strides(x.shape);
    const Strides other_strides = replaced(strides, axis, 0);
    Ints offsets = operands[1].to_ints();
    const simd::RowWalk<2> walk(operands[1].shape, {operands[1].strides.data(), other_strides.data()});
    walk.for_rows([&](const auto& starts) {
      for (int64_t i = 0; i < walk.row_length(); ++i) {
        int64_t& offset = offsets[starts[0] + i];
        offset = starts[1] + (i * walk.row_strides()[1]) + (normalize_index(offset, x.shape[axis]) * strides[axis]);
      }
    });
    return {offsets};
  }
};

/// The last axis of the indices holds tuples, which index the axes that follow the shared batch axes.
struct Tuples {
  static int64_t batch_rank(const Params& params) {
    return params.find("batch_dims") != nullptr ? params.integer("batch_dims") : 0;
  }

  static Shape shape(const Operands& operands) {
    const Dims x = operands[0].shape;
    const Dims indices = operands[1].shape;
    const int64_t batch = batch_rank(operands.params);
    const bool fits = batch >= 0 && batch < std::ssize(indices) && batch + indices.back() <= std::ssize(x) &&
                      std::ranges::equal(indices.first(batch), x.first(batch));
    SN_CHECK(fits, "index tuples of shape {} don't fit {} with {} batch axes", format_shape(indices), format_shape(x),
             batch);
    return joined({indices.first(indices.size() - 1), x.subspan(batch + indices.back())});
  }

  static Places places(const Operands& operands) {
    const Dims x = operands[0].shape;
    const Dims tuples = operands[1].shape.first(operands[1].shape.size() - 1);
    const int64_t batch = batch_rank(operands.params);
    const Dims indexed = x.subspan(batch, operands[1].shape.back());
    const int64_t per_batch = element_count(tuples.subspan(batch));
    const Ints indices = operands[1].to_ints();
    Places places{Ints(element_count(tuples)), element_count(x.subspan(batch + indexed.size()))};
    auto index = indices.begin();
    for (int64_t tuple = 0; tuple < std::ssize(places.offsets); ++tuple) {
      int64_t slice = tuple / per_batch;
      for (const int64_t size : indexed) slice = (slice * size) + normalize_index(*index++, size);
      places.offsets[tuple] = slice * places.length;
    }
    return places;
  }
};

template <class Indexing>
TensorTypes infer_gather(const Operands& operands) {
  expect_integers(operands[1], "indices");
  return {{operands[0].dtype, Indexing::shape(operands)}};
}

void gather(const TensorView& x, const Places& places, std::byte* output) {
  dispatch_size(x.dtype, [&]<class T>() {
    auto* to = reinterpret_cast<T*>(output);
    for (const int64_t offset : places.offsets) {
      if (places.length == 1) {
        std::memcpy(to, x.as<T>() + offset, sizeof(T));  // of a fixed size, so not a call
      } else {
        std::memcpy(to, x.as<T>() + offset, places.length * sizeof(T));
      }
      to += places.length;
    }
  });
}

template <class Indexing>
void run_gather(const Operands& operands, Outputs outputs) {
  gather(operands[0], Indexing::places(operands), outputs[0].data);
}

template <class Indexing>
TensorTypes infer_scatter(const Operands& operands) {
  const std::string& reduction = operands.params.text("reduction");
  SN_CHECK(reduction == "none" || reduction == "add" || reduction == "mul" || reduction == "max" || reduction == "min",
           "'reduction' must be none, add, mul, max or min, not '{}'", reduction);
  const auto [dtype, shape] = infer_gather<Indexing>(operands)[0];
  const TensorView& updates = operands[2];
  SN_CHECK(updates.dtype == dtype && updates.to_shape() == shape, "the updates must be {} {}, not {} {}",
           name_of(dtype), format_shape(shape), name_of(updates.dtype), format_shape(updates.shape));
  return infer_like_input(operands);
}

template <class T>
auto combiner(std::string_view reduction) -> T (*)(T, T) {
  if (reduction == "add") return [](T a, T b) { return static_cast<T>(wrapping(a) + wrapping(b)); };
  if (reduction == "mul") return [](T a, T b) { return static_cast<T>(wrapping(a) * wrapping(b)); };
  if (reduction == "max") return maximum<T>;
  if (reduction == "min") return minimum<T>;
  return [](T /*old*/, T update) { return update; };
}

/// Where indices repeat, the updates apply in order.
void scatter(const Operands& operands, const Places& places, const TensorView& output) {
  std::string_view reduction = operands.params.text("reduction");
  const bool is_bool = output.dtype == DType::kBool;
  if (is_bool && reduction == "add") reduction = "max";
  copy_elements(operands[0], output);
  dispatch(Numbers{}, is_bool ? DType::kUInt8 : output.dtype, [&]<class T>() {
    const auto combine = combiner<T>(reduction);
    const T* updates = operands[2].as<T>();
    for (const int64_t offset : places.offsets) {
      for (T& element : std::span(output.as<T>() + offset, places.length)) element = combine(element, *updates++);
    }
  });
}

template <class Indexing>
void run_scatter(const Operands& operands, Outputs outputs) {
  scatter(operands, Indexing::places(operands), outputs[0]);
}

const LayerRegistration kRegistration{
    {.name = "gather",
     .summary = "The slices across an axis at the given indices; negative indices count from the end",
     .inputs = {{"x"}, {"indices"}},
     .params = {{"axis", 0}},
     .resolve = resolve_axis,
     .infer = infer_gather<Slices>,
     .run = run_gather<Slices>,
     .sees_half_types = true},
    {.name = "gather_elements",
     .summary = "For axis 0, y[i, j] = x[indices[i, j], j]",
     .inputs = {{"x"}, {"indices"}},
     .params = {{"axis", 0}},
     .resolve = resolve_axis,
     .infer = infer_gather<Elements>,
     .run = run_gather<Elements>,
     .sees_half_types = true},
    {.name = "gather_nd",
     .summary = "The slices at the index tuples in the last axis of `indices`, after `batch_dims` shared axes",
     .inputs = {{"x"}, {"indices"}},
     .params = {{"batch_dims", 0}},
     .infer = infer_gather<Tuples>,
     .run = run_gather<Tuples>,
     .sees_half_types = true},
    {.name = "scatter_elements",
     .summary = "x with updates where gather_elements would read; `reduction` is none, add, mul, max or min",
     .inputs = {{"x"}, {"indices"}, {"updates"}},
     .params = {{"axis", 0}, {"reduction", "none"}},
     .resolve = resolve_axis,
     .infer = infer_scatter<Elements>,
     .run = run_scatter<Elements>},
    {.name = "scatter_nd",
     .summary = "x with updates where gather_nd would read; `reduction` is none, add, mul, max or min",
     .inputs = {{"x"}, {"indices"}, {"updates"}},
     .params = {{"reduction", "none"}},
     .infer = infer_scatter<Tuples>,
     .run = run_scatter<Tuples>},
};

}  // namespace
}  // namespace softneuro
