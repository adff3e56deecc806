// What the command can't reach. Pixel values are compared with Pillow's and OpenCV's in test_pictures.py.
#include "simd/picture.hpp"

#include <gmock/gmock.h>

#include <limits>
#include <random>

#include "graph/files.hpp"
#include "layers/evaluate.hpp"
#include "softneuro/image.hpp"
#include "softneuro/processing.hpp"
#include "softneuro/softneuro.hpp"

namespace softneuro {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

struct TestIsa {};
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

TEST(PictureResampler, RowRangesStridesScaleAndShiftChangeNoLevel) {
  std::mt19937 random(1);
  const auto up_to = [&](int64_t most) { return static_cast<int64_t>(random() % (most + 1)); };
  const auto random_axis = [&] {
    const int64_t resized = 1 + up_to(20);
    const int64_t canvas = 1 + up_to(20);
    return simd::PictureAxis{1 + up_to(40), resized, (canvas - resized) / 2, canvas};
  };
  for (int trial = 0; trial < 300; ++trial) {
    const simd::PictureFit fit{.rows = random_axis(),
                               .columns = random_axis(),
                               .source_channels = std::array{1, 3, 4}[up_to(2)],
                               .format = static_cast<simd::PictureFormat>(up_to(2)),
                               .filter = static_cast<simd::PictureFilter>(up_to(2)),
                               .antialias = up_to(1) == 1,
                               .padding = {1, 2, 3},
                               .background = {200, 100, 0}};
    std::vector<uint8_t> picture(fit.rows.source * fit.columns.source * fit.source_channels);
    for (uint8_t& level : picture) level = static_cast<uint8_t>(random());
    const int64_t channels = fit.format == simd::PictureFormat::kGray ? 1 : 3;
    const int64_t width = fit.columns.canvas;
    const int64_t pixels = fit.rows.canvas * width;
    const simd::PictureResampler<TestIsa> resampler(fit);
    const auto run = [&](const simd::PictureCanvas& canvas, int64_t first_row, int64_t last_row) {
      std::vector<float> workspace(resampler.workspace_floats(), kNan);
      workspace.push_back(-1);
      resampler.run(picture.data(), canvas, first_row, last_row, workspace.data());
      EXPECT_EQ(workspace.back(), -1);
    };

    std::vector<float> interleaved(pixels * channels, kNan);
    run({interleaved.data(), width * channels, channels, 1}, 0, fit.rows.canvas);
    std::vector<float> planar(pixels * channels, kNan);
    const simd::PictureCanvas canvas{planar.data(), width, 1, pixels, {2, 0.5, -1}, {1, 2, 3}};
    const int64_t split = up_to(fit.rows.canvas);
    run(canvas, split, fit.rows.canvas);
    run(canvas, 0, split);
    for (int64_t i = 0; i < pixels * channels; ++i) {
      const int64_t channel = i % channels;
      ASSERT_EQ(planar[channel * pixels + i / channels], interleaved[i] * canvas.scale[channel] + canvas.shift[channel])
          << "trial " << trial;
    }
  }
}

Tensor fit_picture(const Tensor& picture, const Params& params) {
  return evaluate_layer({"fit_picture", "fit", {"x"}, {"y"}, params}, {&picture, 1})[0];
}

TEST(FitPicture, RefusesWhatIsNoPicture) {
  for (const Tensor& input : {Tensor::zeros(DType::kFloat32, {2, 2, 3}), Tensor::zeros(DType::kUInt8, {2, 2, 2}),
                              Tensor::zeros(DType::kUInt8, {0, 2, 3}), Tensor::zeros(DType::kUInt8, {2, 2})}) {
    const auto fit = [&] { fit_picture(input, {{"size", Ints{4, 4}}}); };
    EXPECT_THAT(fit, ThrowsMessage<Error>(HasSubstr("a picture must be")));
  }
}

TEST(FitPicture, ComputesOnlyTheCropOfALongPicture) {
  const Tensor picture = Tensor::zeros(DType::kUInt8, {1, 200'000, 1});
  picture.values<uint8_t>()[99'999] = picture.values<uint8_t>()[100'000] = 9;
  const Tensor crop = fit_picture(picture, {{"size", Ints{2, 2}}, {"short_side", 256}, {"format", "gray"}});
  EXPECT_THAT(crop.values<float>(), ElementsAre(9, 9, 9, 9));
}

TEST(DecodePicture, ReadsMemoryAndRefusesEveryPrefix) {
  const FileBytes file = map_file("models/digits/sample.png");
  EXPECT_THAT(decode_picture(file.bytes).shape(), ElementsAre(96, 96, 1));
  for (size_t size = 0; size < file.bytes.size(); ++size) {
    ASSERT_THROW(decode_picture(file.bytes.first(size)), Error) << size;
  }
}

TEST(Attach, BoxesFollowThePreprocessNetWhicheverComesFirst) {
  Net main{.name = "main"};
  main.add_source({"x", DType::kFloat32, {1, 3, 64, 64}});
  const Tensor box = Tensor::of<float>({1, 5, 1}, {32, 32, 16, 8, 1});
  main.add_sink(main.add("relu", {main.add_weight("box", box)}));
  Dnn dnn{{main}};
  attach_postprocess(dnn, "yolo");
  attach_preprocess(dnn, "yolo");
  attach_preprocess(dnn, "yolo");
  EXPECT_THROW(attach_preprocess(dnn, "imagenet"), Error);
  EXPECT_EQ(dnn.nets.size(), 3U);

  const Session session(dnn);
  const auto box_in = [&](int64_t height, int64_t width) {
    return session.run(Tensor::zeros(DType::kUInt8, {height, width, 3}))[0];
  };
  EXPECT_THAT(box_in(64, 128).values<float>(), ElementsAre(48, 24, 80, 40));
  EXPECT_THAT(box_in(32, 16).values<float>(), ElementsAre(4, 14, 12, 18));
}

}  // namespace
}  // namespace softneuro
