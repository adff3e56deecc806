// One session, many runs: nothing of an earlier run may show in a later one.
#include <gmock/gmock.h>

#include <cmath>
#include <softneuro/softneuro.hpp>

namespace softneuro {
namespace {

using testing::ElementsAre;

Tensor waves(const Shape& shape) {
  Tensor tensor(DType::kFloat32, shape);
  float phase = 0;
  for (float& value : tensor.values<float>()) value = std::sin(phase += 0.7F);
  return tensor;
}

std::vector<float> floats(const Tensor& tensor) {
  return {tensor.values<float>().begin(), tensor.values<float>().end()};
}

TEST(SessionReuse, EachPictureSizeGivesWhatAFreshSessionGives) {
  Net net{.name = "main"};
  std::string x = net.add_source({.name = "x", .shape = {1, 3, -1, -1}});
  x = net.add("conv2", {x, net.add_weight("a", waves({8, 3, 3, 3}))},
              {{"strides", Ints{4, 4}}, {"pads", Ints{1, 1, 1, 1}}});
  x = net.add("relu", {x});
  const std::string y =
      net.add("depthwise_conv2", {x, net.add_weight("b", waves({8, 1, 3, 3}))}, {{"pads", Ints{1, 1, 1, 1}}});
  net.add_sink(net.add("reshape", {net.add("add", {x, y}), net.add("shape", {x})}));
  const Dnn dnn{.nets = {net}};

  const Session session(dnn);
  for (const int64_t size : {320, 448, 320}) {
    const Tensor picture = waves({1, 3, size, size});
    const Tensor result = session.run(picture)[0];
    EXPECT_THAT(result.shape(), ElementsAre(1, 8, size / 4, size / 4));
    EXPECT_TRUE(floats(result) == floats(Session(dnn).run(picture)[0])) << size;
  }
}

TEST(SessionReuse, ADetectorMayFindNothing) {
  Net net{.name = "main"};
  const std::string boxes = net.add_weight("boxes", Tensor::of<float>({1, 2, 4}, {0, 0, 1, 1, 2, 2, 3, 3}));
  const std::string selected =
      net.add("non_max_suppression",
              {boxes, net.add_source({.name = "scores", .shape = {1, 1, 2}}),
               net.add_weight("most", Tensor::scalar<int64_t>(9)), net.add_weight("overlap", Tensor::scalar(0.5F)),
               net.add_weight("least", Tensor::scalar(0.5F))});
  const std::string indices =
      net.add("gather", {selected, net.add_weight("column", Tensor::scalar<int64_t>(2))}, {{"axis", 1}});
  const std::string found = net.add("gather", {boxes, indices}, {{"axis", 1}});
  net.add_sink(net.add("dense", {found, net.add_weight("sum", Tensor::of<float>({1, 4}, {1, 1, 1, 1}))}));

  const Session session(Dnn{.nets = {net}});
  for (int round = 0; round < 2; ++round) {
    EXPECT_THAT(session.run(Tensor::of<float>({1, 1, 2}, {0.1F, 0.2F}))[0].shape(), ElementsAre(1, 0, 1));
    EXPECT_THAT(floats(session.run(Tensor::of<float>({1, 1, 2}, {0.6F, 0.9F}))[0]), ElementsAre(10, 2));
  }
}

}  // namespace
}  // namespace softneuro
