#include "routing/descriptor.hpp"

#include "sketch.hpp"

namespace softneuro::sketch {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

Descriptor parse(std::string_view text) { return parse_selection(text).descriptor; }

TEST(Descriptor, EachOptionalFieldMayBeLeftOut) {
  using Fields = std::initializer_list<std::pair<std::string, int>>;
  for (const auto& [dtype_text, dtype] : Fields{{"", SN_FLOAT32},
                                                {":float32", SN_FLOAT32},
                                                {":float16", SN_FLOAT16},
                                                {":bfloat16", SN_BFLOAT16},
                                                {":qint8", SN_INT8}}) {
    for (const auto& [order_text, order] :
         Fields{{"", SN_CHANNELS_LAST}, {":chl", SN_CHANNELS_LAST}, {":chf", SN_CHANNELS_FIRST}}) {
      for (const auto& [level_text, level] :
           Fields{{"", SN_FAST}, {"/naive", SN_NAIVE}, {"/fast", SN_FAST}, {"/faster", SN_FASTER}}) {
        for (const std::string aux : {"", "wg3x3_nxn"}) {
          std::string text = "ax620e";
          text.append(dtype_text).append(order_text).append(level_text).append(aux.empty() ? "" : "/").append(aux);
          const Descriptor expected{"ax620e", static_cast<sn_dtype>(dtype), static_cast<sn_channels>(order),
                                    static_cast<sn_level>(level), aux};
          EXPECT_EQ(parse(text), expected) << text;
          EXPECT_EQ(parse(text + "@1,2..3"), expected) << text;
          EXPECT_EQ(parse(to_string(expected)), expected) << text;
        }
      }
    }
  }
}

TEST(Descriptor, FieldsAreRecognisedByValue) {
  EXPECT_EQ(to_string(parse("cpu:chf:float16/wg3x3_nxn/faster")), "cpu:float16:chf/faster/wg3x3_nxn");
  EXPECT_EQ(to_string(parse("opencl:float16")), "opencl:float16:chl/fast");
}

TEST(Descriptor, IndicesAreListsOfInclusiveRanges) {
  const auto named = [](std::string_view text) {
    Ints layers;
    for (int64_t layer = 0; layer < 26; ++layer) {
      if (parse_selection(text).names(layer)) layers.push_back(layer);
    }
    return layers;
  };
  EXPECT_EQ(named("cpu").size(), 26);
  EXPECT_EQ(named("opencl/fast@2..23").size(), 22);
  EXPECT_THAT(named("cpu@1,24"), ElementsAre(1, 24));
  EXPECT_THAT(named("cpu@7..9,0,8..8"), ElementsAre(0, 7, 8, 9));
}

TEST(Descriptor, AMistakeIsNamed) {
  const std::pair<std::string, std::string> mistakes[] = {
      {"", "must start with a device"},
      {":float16", "must start with a device"},
      {"@1", "must start with a device"},
      {"cpu ", "must start with a device"},
      {"cpu:", "'' is neither a data type"},
      {"cpu:flaot16", "'flaot16' is neither a data type"},
      {"cpu:fast", "'fast' is neither a data type"},
      {"cpu:float16:qint8", "both 'float16' and 'qint8'"},
      {"cpu:chl:chf", "both 'chl' and 'chf'"},
      {"cpu/", "'' is neither a level"},
      {"cpu/fast:chf", "'fast:chf' is neither a level"},
      {"cpu/fast/naive", "both 'fast' and 'naive'"},
      {"cpu/fastr/direct", "'fastr' is not a level"},
      {"cpu@", "'' is not a layer index"},
      {"cpu@1,", "'' is not a layer index"},
      {"cpu@1..", "'' is not a layer index"},
      {"cpu@-1", "'-1' is not a layer index"},
      {"cpu@1-3", "'1-3' is not a layer index"},
      {"cpu@1@2", "'1@2' is not a layer index"},
      {"cpu@99999999999999999999", "is not a layer index"},
      {"cpu@5..2", "runs backwards"},
  };
  for (const auto& mistake : mistakes) {
    EXPECT_THAT([&] { parse(mistake.first); }, fails_with<UsageError>(mistake.second)) << mistake.first;
  }
}

/// Layers 1 to 3 are a 3x3 convolution, a relu and a 1x1 convolution.
class Requests : public testing::Test, public Sketch {
 protected:
  Requests() {
    const Name y = add("relu", {add("conv2", {input({1, 16, 8, 8}), weight(uniform({16, 16, 3, 3}, -0.1, 0.1))})});
    output(add("conv2", {y, weight({4, 16, 1, 1})}));
  }

  /// Without the adapts. Also checks the result.
  Texts steps_with(const Texts& routines) {
    const Session tested =
        session({.routines = routines, .note = [&](const std::string& note) { notes.push_back(note); }});
    EXPECT_TRUE(is_close(tested.run(inputs), reference(), 1e-4));
    Texts steps = working_steps(tested, inputs);
    std::erase_if(steps, [](const std::string& step) { return step.starts_with("adapt"); });
    return steps;
  }

  Texts notes;
};

TEST_F(Requests, ALevelIsACeiling) {
  EXPECT_THAT(steps_with({"cpu:chf/naive"}),
              ElementsAre("conv2: cpu:chf/naive", "relu: cpu/naive", "conv2: cpu:chf/naive"));
  EXPECT_THAT(steps_with({"cpu/faster"}), ElementsAre(StartsWith("conv2+relu: cpu:chl/fast"), HasSubstr("/fast")));
}

TEST_F(Requests, AnAuxAppliesWhereItCan) {
  EXPECT_THAT(steps_with({"cpu/faster/wg3x3_nxn"}), ElementsAre(HasSubstr("/wg3x3_nxn"), HasSubstr("/direct")));
  EXPECT_THAT(notes, testing::IsEmpty());
}

TEST_F(Requests, TheLastWinsAndFusionStopsBetweenDescriptors) {
  EXPECT_THAT(steps_with({"cpu/naive", "cpu/direct@1..2", "cpu@2"}),
              ElementsAre("conv2: cpu:chl/fast/direct", "relu: cpu/fast", "conv2: cpu:chl/naive"));
}

TEST_F(Requests, AChangeOfDataTypeIsNotedOrRefused) {
  steps_with({"cpu:qint8/fast"});
  EXPECT_THAT(notes, Contains("3 layers fall back: qint8 -> float32"));
  const Session strict = session({.routines = {"cpu:qint8/fast"}, .strict = true});
  EXPECT_THAT([&] { strict.run(inputs); }, fails_with("qint8 -> float32"));
}

TEST_F(Requests, WhatNothingOffersIsAnError) {
  EXPECT_THAT([&] { steps_with({"cup"}); }, fails_with<UsageError>("no plugin offers the device 'cup'"));
  EXPECT_THAT([&] { steps_with({"cpu/fastest"}); }, fails_with<UsageError>("'fastest' is neither a level"));
  EXPECT_THAT([&] { steps_with({"cpu@2..5"}); }, fails_with<UsageError>("has only 5 layers"));
}

TEST(Descriptor, TheDataTypeLeavesIntegersAlone) {
  Sketch sketch;
  sketch.output(sketch.add("neg", {sketch.input(Tensor::of<int32_t>({2}, {1, -2}))}));
  const Tensors outputs = sketch.session({.routines = {"cpu:bfloat16"}, .strict = true}).run(sketch.inputs);
  EXPECT_THAT(outputs[0].values<int32_t>(), ElementsAre(-1, 2));
}

}  // namespace
}  // namespace softneuro::sketch
