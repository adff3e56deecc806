// Counts allocated bytes, which unlike time don't depend on the machine's load. graphs/scaling.py measures the time.
#include <gtest/gtest.h>

#include <atomic>
#include <cstdlib>
#include <softneuro/softneuro.hpp>

#include "layers/validate.hpp"
#include "passes/simplify.hpp"

namespace {
std::atomic<size_t> allocated_bytes;
}

void* operator new(size_t size) {
  allocated_bytes += size;
  if (void* memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }

namespace softneuro {
namespace {

size_t bytes_to_simplify_and_run(size_t layer_count) {
  Net net{.name = "main"};
  std::string x = net.add_source({.name = "x", .shape = {1, 1}});
  const std::string one = net.add_weight("one", Tensor::of<float>({1, 1}, {1}));
  while (net.layers.size() < layer_count) {
    x = net.add("relu", {net.add("identity", {net.add("add", {net.add("matmul", {x, one}), one})})});
  }
  net.add_sink(x);

  const size_t before = allocated_bytes;
  complete_net(net);
  simplify(net);
  EXPECT_EQ(net.layers.size(), (layer_count / 2) + 2);
  const Tensor y = Session(Dnn{.nets = {net}}).run(Tensor::zeros(DType::kFloat32, {1, 1}))[0];
  EXPECT_EQ(y.values<float>()[0], layer_count / 4);
  return allocated_bytes - before;
}

TEST(LinearWork, TenTimesTheLayersTakeAboutTenTimesTheWork) {
  bytes_to_simplify_and_run(4);  // loads the plugins
  EXPECT_LT(bytes_to_simplify_and_run(20'000), 15 * bytes_to_simplify_and_run(2'000));
}

}  // namespace
}  // namespace softneuro
