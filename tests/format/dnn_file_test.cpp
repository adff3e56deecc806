#define XXH_INLINE_ALL
#include <gmock/gmock.h>
#include <sys/resource.h>
#include <unistd.h>
#include <xxhash.h>

#include <cmath>
#include <csignal>
#include <cstring>
#include <fstream>
#include <random>

#include "format/container.hpp"
#include "format/dnn_generated.h"
#include "graph/files.hpp"
#include "graph/mapped_pages.hpp"
#include "softneuro/measure.hpp"
#include "softneuro/softneuro.hpp"

namespace softneuro {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::string bytes_of(const Tensor& tensor) { return {reinterpret_cast<char*>(tensor.data()), tensor.byte_size()}; }

Net nested_net(int depth) {
  Net net{"level " + std::to_string(depth)};
  net.add_weight("w", Tensor::scalar<int32_t>(depth));
  if (depth > 0) net.add("if", {"w"}, {{"body", std::make_shared<const Net>(nested_net(depth - 1))}});
  return net;
}

/// Has something in every field.
Dnn sample_dnn() {
  Net net{"main"};
  net.add_source({.name = "x", .shape = {-1, 3}, .axis_names = {"batch", ""}});
  for (int index = 0; index < kDTypeCount; ++index) {
    const auto dtype = static_cast<DType>(index);
    net.add_weight(std::string(name_of(dtype)), Tensor::of<int32_t>({1, 3}, {0, 1, 100}).converted(dtype));
  }
  Tensor quantized = Tensor::of<int8_t>({1, 2}, {-128, 127});
  quantized.set_quantization({{0.5F, 0.25F}, {1, -2}, 1});
  net.add_weight("quantized", quantized);
  net.add_weight("empty", Tensor(DType::kFloat32, {2, 0}));
  net.add_sink(net.add("anything", {"x", "", "float32"},
                       {{"integer", INT64_MIN},
                        {"real", -0.0},
                        {"text", std::string("a\0b", 3)},
                        {"ints", Ints{1, -2}},
                        {"no ints", Ints{}},
                        {"reals", Reals{INFINITY, 0.1}},
                        {"texts", Texts{"", "ü"}},
                        {"body", std::make_shared<const Net>(nested_net(2))}}));
  const Tuning tuning{"machine", "avx2 1", 4, {{1, 3}, {}}, {{{1, 2}, "cpu/fast", "avx2", {{"tile", 8}}}}};
  return {{net, Net{"other"}}, {"cat", ""}, {tuning}};
}

void expect_equal(const Net& actual, const Net& expected);

void expect_equal(const Params& actual, const Params& expected) {
  ASSERT_EQ(std::ranges::distance(actual), std::ranges::distance(expected));
  for (const auto& [name, value] : expected) {
    ASSERT_NE(actual.find(name), nullptr) << name;
    if (std::holds_alternative<Subnet>(value)) {
      expect_equal(*actual.subnet(name), *expected.subnet(name));
    } else {
      EXPECT_TRUE(*actual.find(name) == value) << name;
    }
  }
}

void expect_equal(const Net& actual, const Net& expected) {
  EXPECT_EQ(actual.name, expected.name);
  ASSERT_EQ(actual.layers.size(), expected.layers.size());
  for (size_t index = 0; index < expected.layers.size(); ++index) {
    const auto& [type, name, inputs, outputs, params] = actual.layers[index];
    const Layer& layer = expected.layers[index];
    EXPECT_EQ(std::tie(type, name, inputs, outputs), std::tie(layer.type, layer.name, layer.inputs, layer.outputs));
    expect_equal(params, layer.params);
  }
  ASSERT_EQ(actual.weights.size(), expected.weights.size());
  for (const auto& [name, tensor] : expected.weights) {
    const Tensor& loaded = actual.weights.at(name);
    EXPECT_EQ(loaded.dtype(), tensor.dtype()) << name;
    EXPECT_EQ(loaded.shape(), tensor.shape()) << name;
    EXPECT_EQ(bytes_of(loaded), bytes_of(tensor)) << name;
    EXPECT_EQ(loaded.quantization() == nullptr, tensor.quantization() == nullptr) << name;
  }
}

Dnn dnn_of_weights(const std::map<std::string, Tensor, std::less<>>& weights) { return {{Net{"main", {}, weights}}}; }

class DnnFile : public testing::Test {
 protected:
  void SetUp() override { std::filesystem::create_directories(folder); }
  void TearDown() override { std::filesystem::remove_all(folder); }

  std::string saved(const Dnn& dnn) const {
    save_dnn(dnn, path);
    return std::string(map_file(path).text());
  }

  Dnn load_bytes(const std::string& bytes) const {
    std::filesystem::remove(path);
    std::ofstream(path, std::ios::binary) << bytes;
    return load_dnn(path);
  }

  void expect_refusal(const std::string& bytes, const std::string& cause) const {
    EXPECT_THAT([&] { load_bytes(bytes); }, ThrowsMessage<Error>(AllOf(HasSubstr(path.string()), HasSubstr(cause))));
  }

  std::filesystem::path folder = testing::TempDir() + "softneuro-" + std::to_string(getpid());
  std::filesystem::path path = folder / "model.dnn";
};

TEST_F(DnnFile, KeepsEveryField) {
  const Dnn original = sample_dnn();
  const Dnn loaded = load_bytes(saved(original));
  ASSERT_EQ(loaded.nets.size(), 2);
  expect_equal(loaded.nets[0], original.nets[0]);
  expect_equal(loaded.nets[1], original.nets[1]);
  EXPECT_TRUE(std::signbit(loaded.nets[0].layers[1].params.real("real")));
  EXPECT_EQ(loaded.labels, original.labels);

  const auto& [scales, zero_points, axis] = *loaded.nets[0].weights.at("quantized").quantization();
  EXPECT_THAT(scales, testing::ElementsAre(0.5F, 0.25F));
  EXPECT_THAT(zero_points, testing::ElementsAre(1, -2));
  EXPECT_EQ(axis, 1);

  ASSERT_EQ(loaded.tunings.size(), 1);
  const auto& [machine, plugins, threads, input_shapes, choices] = loaded.tunings[0];
  EXPECT_EQ(std::tie(machine, plugins, threads), std::make_tuple("machine", "avx2 1", 4));
  EXPECT_EQ(input_shapes, original.tunings[0].input_shapes);
  ASSERT_EQ(choices.size(), 1);
  EXPECT_THAT(choices[0].layers, testing::ElementsAre(1, 2));
  EXPECT_EQ(std::tie(choices[0].descriptor, choices[0].plugin), std::make_tuple("cpu/fast", "avx2"));
  expect_equal(choices[0].settings, original.tunings[0].choices[0].settings);
}

TEST_F(DnnFile, SavingOverTheMappedOriginalGivesTheSameBytes) {
  const std::string first = saved(sample_dnn());
  const Dnn loaded = load_dnn(path);
  EXPECT_EQ(saved(loaded), first);
  expect_equal(loaded.nets[0], sample_dnn().nets[0]);
}

TEST_F(DnnFile, AlignsWeightsAndStoresSharedOnesOnce) {
  const Tensor shared = Tensor::zeros(DType::kFloat32, {100, 100});
  const Dnn dnn = dnn_of_weights({{"a", Tensor::scalar(true)}, {"b", shared}, {"c", shared.reshaped({10000})}});
  EXPECT_LT(saved(dnn).size(), shared.byte_size() + 1024);
  const auto weights = load_dnn(path).nets[0].weights;
  EXPECT_EQ(weights.at("b").data(), weights.at("c").data());
  EXPECT_EQ(weights.at("c").shape(), Shape{10000});
  EXPECT_EQ(reinterpret_cast<uintptr_t>(weights.at("b").data()) % 64, 0);
}

TEST_F(DnnFile, LoadsAnyOtherByteThanZeroAsTrue) {
  uint8_t bytes[] = {0, 1, 200};
  const Dnn loaded = load_bytes(saved(dnn_of_weights({{"w", Tensor(DType::kBool, {3}, bytes)}})));
  EXPECT_EQ(bytes_of(loaded.nets[0].weights.at("w")), std::string("\0\1\1", 3));
}

TEST_F(DnnFile, LimitsTheNestingOfNets) {
  const Net deepest = nested_net(format::kMaxNetDepth);
  expect_equal(load_bytes(saved({{deepest}})).nets[0], deepest);
  EXPECT_THAT([&] { saved({{nested_net(format::kMaxNetDepth + 1)}}); }, ThrowsMessage<Error>(HasSubstr("nested")));
}

TEST_F(DnnFile, RefusesEveryTruncation) {
  const std::string bytes = saved(sample_dnn());
  expect_refusal("", "is empty");
  for (size_t size = 1; size < bytes.size(); ++size) expect_refusal(bytes.substr(0, size), "is cut off");
  expect_refusal(bytes + '\0', "extra bytes");
}

TEST_F(DnnFile, RefusesAFlippedBitInEveryByte) {
  constexpr size_t kMagicSize = 8;
  const std::string bytes = saved(sample_dnn());
  std::mt19937 generator(1);
  for (size_t offset = 0; offset < bytes.size(); ++offset) {
    std::string damaged = bytes;
    damaged[offset] ^= 1 << (generator() % 8);
    SCOPED_TRACE(offset);
    expect_refusal(damaged, offset < kMagicSize ? "is not a .dnn file" : "is damaged");
  }
}

TEST_F(DnnFile, NamesANewerVersion) {
  std::string bytes = saved(sample_dnn());
  bytes[8] = 7;
  const uint64_t checksum = XXH3_64bits(bytes.data(), 32);
  std::memcpy(&bytes[32], &checksum, sizeof checksum);
  expect_refusal(bytes, "has format version 7");
}

TEST_F(DnnFile, SurvivesDamagedMetadataUnderRightChecksums) {
  save_dnn(sample_dnn(), path);
  const format::Container sound = format::read_container(path);
  std::mt19937 generator(2);
  constexpr int kRounds = 1500;
  int refused = 0;
  for (int round = 0; round < kRounds; ++round) {
    format::Container container = sound;
    format::Section& section = round % 5 == 0 ? container.tuning : container.metadata;
    std::vector<std::byte> bytes(section.bytes.begin(), section.bytes.end());
    bytes[generator() % bytes.size()] = static_cast<std::byte>(generator());
    section = {bytes};
    format::write_container(container, path);
    try {
      save_dnn(load_dnn(path), "/dev/null");  // reads all that was loaded
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, kRounds / 4);
  EXPECT_LT(refused, kRounds);  // a changed name is still a name
}

TEST_F(DnnFile, RefusesMetadataThatRepeatsOnePartToFillMemory) {
  save_dnn({}, path);
  format::Container container = format::read_container(path);
  flatbuffers::FlatBufferBuilder builder;
  const std::vector labels(1000, builder.CreateString(std::string(1000, 'x')));
  const std::vector<flatbuffers::Offset<format::schema::Net>> nets;
  builder.Finish(format::schema::CreateMetadataDirect(builder, &nets, &labels));
  container.metadata = {std::as_bytes(std::span(builder.GetBufferPointer(), builder.GetSize()))};
  format::write_container(container, path);
  EXPECT_THAT([&] { load_dnn(path); }, ThrowsMessage<Error>(HasSubstr("overlap")));
}

TEST_F(DnnFile, AFailedWriteLeavesTheOldFileAndNothingElse) {
  const std::string old = saved(sample_dnn());
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  const rlimit small{10000, limit.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const Dnn large = dnn_of_weights({{"w", Tensor::zeros(DType::kFloat32, {100000})}});
  EXPECT_THAT([&] { save_dnn(large, path); }, ThrowsMessage<Error>(HasSubstr("can't write")));
  setrlimit(RLIMIT_FSIZE, &limit);
  EXPECT_EQ(map_file(path).text(), old);
  EXPECT_EQ(std::ranges::distance(std::filesystem::directory_iterator(folder)), 1);
}

TEST_F(DnnFile, WeightsAreResidentOnlyBetweenReadingAndRelease) {
  constexpr int64_t kSize = int64_t{32} << 20;
  save_dnn(dnn_of_weights({{"w", Tensor::zeros(DType::kUInt8, {kSize})}}), path);
  const int64_t before = resident_bytes();
  const Tensor weight = load_dnn(path).nets[0].weights.at("w");
  EXPECT_LT(resident_bytes() - before, kSize / 4);
  EXPECT_EQ(std::count(weight.data(), weight.data() + kSize, std::byte{0}), kSize);
  EXPECT_GT(resident_bytes() - before, kSize * 3 / 4);
  release_mapped_pages(weight.reshaped({2, kSize / 2}));
  EXPECT_LT(resident_bytes() - before, kSize / 4);
}

TEST(MappedPages, ReleaseLeavesOtherMemoryAlone) {
  const std::vector<int32_t> values(100000, 7);
  const Tensor tensor = Tensor::of({100000}, values);
  release_mapped_pages(tensor);
  EXPECT_TRUE(std::ranges::equal(tensor.values<int32_t>(), values));
}

TEST_F(DnnFile, HoldsMoreThanTwoGibibytes) {
  constexpr int64_t kSize = (int64_t{1} << 31) + 1;
  if (std::filesystem::space(folder).available < 2 * kSize) GTEST_SKIP() << "too little room in " << folder;
  const std::shared_ptr<void> zeros(std::calloc(kSize, 1), std::free);  // untouched pages take no memory
  const Tensor large(DType::kUInt8, {kSize}, zeros.get());
  large.values<uint8_t>().back() = 42;
  save_dnn(dnn_of_weights({{"large", large}, {"next", Tensor::scalar(1.5F)}}), path);
  const auto weights = load_dnn(path).nets[0].weights;
  EXPECT_EQ(weights.at("large").values<uint8_t>().back(), 42);
  EXPECT_EQ(weights.at("next").values<float>()[0], 1.5F);
}

}  // namespace
}  // namespace softneuro
