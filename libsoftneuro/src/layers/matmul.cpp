#include <algorithm>
#include <type_traits>

#include "graph/dispatch.hpp"
#include "layers/broadcast.hpp"
#include "layers/in_double.hpp"
#include "layers/named_input.hpp"
#include "simd/row_walk.hpp"

namespace softneuro {
namespace {

/// Integer sums wrap, which gives the same bits whether they are signed or not.
template <class T>
using Sum = std::conditional_t<std::is_floating_point_v<T>, double, uint64_t>;

template <class Body>
void dispatch_arithmetic(DType dtype, const Body& body) {
  is_floating(dtype) ? dispatch(Floats{}, dtype, body) : dispatch_size(dtype, body);
}

void check_dtypes(const Operands& operands) {
  SN_CHECK(operands[0].dtype != DType::kBool, "bool is not supported");
  check_one_dtype(operands);
}

/// [batch..., rows, depth] times [batch..., depth, columns]. A vector on the left is one row; on the right, one column.
struct Product {
  Product(Dims a, Dims b)
      : rows(a.size() > 1 ? a[a.size() - 2] : 1),
        depth(a.back()),
        columns(b.size() > 1 ? b.back() : 1),
        batch(broadcast_shapes(batch_of(a), batch_of(b))) {}

  static Dims batch_of(Dims shape) { return shape.first(std::max<size_t>(shape.size(), 2) - 2); }
  Strides batch_strides(const TensorView& operand) const {
    return broadcast_strides(operand.restrided(batch_of(operand.shape), batch_of(operand.strides)), batch);
  }

  int64_t rows;
  int64_t depth;
  int64_t columns;
  Shape batch;
};

TensorTypes infer_matmul(const Operands& operands) {
  check_dtypes(operands);
  const Dims a = operands[0].shape;
  const Dims b = operands[1].shape;
  SN_CHECK(!a.empty() && !b.empty() && a.back() == b[Product::batch_of(b).size()], "it can't multiply {} by {}",
           format_shape(a), format_shape(b));
  const Product product(a, b);
  Shape shape = product.batch;
  if (a.size() > 1) shape.push_back(product.rows);
  if (b.size() > 1) shape.push_back(product.columns);
  return {{operands[0].dtype, shape}};
}

template <class T>
void multiply(const Product& product, const T* a, const T* b, T* y) {
  std::vector<Sum<T>> sums(product.columns);
  for (int64_t row = 0; row < product.rows; ++row) {
    std::ranges::fill(sums, 0);
    for (int64_t k = 0; k < product.depth; ++k) {
      const Sum<T> factor = *a++;
      for (int64_t column = 0; column < product.columns; ++column) {
        sums[column] += factor * b[(k * product.columns) + column];
      }
    }
    for (const Sum<T> sum : sums) *y++ = static_cast<T>(sum);
  }
}

void run_matmul(const Operands& operands, Outputs outputs) {
  const Product product(operands[0].shape, operands[1].shape);
  const Strides a_strides = product.batch_strides(operands[0]);
  const Strides b_strides = product.batch_strides(operands[1]);
  const simd::RowWalk<3> walk(product.batch, {outputs[0].strides.data(), a_strides.data(), b_strides.data()});
  dispatch_arithmetic(operands[0].dtype, [&]<class T>() {
    walk.for_rows([&](const auto& offsets) {
      for (int64_t i = 0; i < walk.row_length(); ++i) {
        const auto matrix = [&](const TensorView& tensor, int operand) {
          return tensor.as<T>() + offsets[operand] + (i * walk.row_strides()[operand]);
        };
        multiply<T>(product, matrix(operands[0], 1), matrix(operands[1], 2), matrix(outputs[0], 0));
      }
    });
  });
}

TensorTypes infer_dense(const Operands& operands) {
  check_dtypes(operands);
  Shape shape = operands[0].to_shape();
  const Dims weight = operands[1].shape;
  SN_CHECK(!shape.empty() && weight.size() == 2 && shape.back() == weight[1],
           "the input must be [..., K] and the weight [N, K], not {} and {}", format_shape(shape),
           format_shape(weight));
  NamedInput(operands, 2, "bias").expect_shape({weight[0]});
  shape.back() = weight[0];
  return {{operands[0].dtype, shape}};
}

void run_dense(const Operands& operands, Outputs outputs) {
  const int64_t units = operands[1].shape[0];
  const int64_t depth = operands[1].shape[1];
  const int64_t count = outputs[0].count();
  dispatch_arithmetic(operands[0].dtype, [&]<class T>() {
    for (int64_t i = 0; i < count; ++i) {
      const T* row = operands[0].as<T>() + (i / units * depth);
      const T* weights = operands[1].as<T>() + (i % units * depth);
      const Sum<T> bias = operands.has(2) ? operands[2].as<T>()[i % units] : 0;
      outputs[0].as<T>()[i] = static_cast<T>(bias + dot<Sum<T>>(row, weights, depth));
    }
  });
}

double flops(const Operands& operands, const TensorTypes& outputs) {
  return flops_per_element<2>(operands, outputs) * static_cast<double>(operands[0].shape.back());
}

const LayerRegistration kRegistration{
    {.name = "matmul",
     .summary = "The matrix product by NumPy's rules: leading axes broadcast, and a vector is a row or a column",
     .inputs = {{"a"}, {"b"}},
     .infer = infer_matmul,
     .run = run_matmul,
     .flops = flops},
    {.name = "dense",
     .summary = "A fully connected layer from [..., K] to [..., N]; the weight is [N, K]",
     .inputs = {{"x"}, {"weight"}, {"bias", kOptional}},
     .infer = infer_dense,
     .run = run_dense,
     .flops = flops},
};

}  // namespace
}  // namespace softneuro
