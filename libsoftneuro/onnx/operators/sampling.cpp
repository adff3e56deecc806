// The operators that resample images, and those of detectors.
#include "operator.hpp"

namespace softneuro::onnx {
namespace {

/// Older opsets and exporters say "bilinear" and "bicubic".
std::string interpolation_mode(Node& node, const std::string& fallback) {
  const std::string mode = node.text("mode", fallback);
  return mode == "bilinear" || mode == "bicubic" ? mode.substr(2) : mode;
}

std::string upsample_scales(Node& node) {
  if (node.opset() >= 9) return node.input(1);
  const Reals scales =
      node.opset() >= 7 ? node.reals("scales") : Reals{1, 1, node.real("height_scale"), node.real("width_scale")};
  return node.add_constant(Tensor::of<double>({std::ssize(scales)}, scales));
}

/// Also Resize in opset 10.
void import_upsample(Node& node) {
  node.finish("resize", {node.input(0), "", upsample_scales(node)},
              {{"mode", interpolation_mode(node, "nearest")},
               {"coordinate_transformation_mode", "asymmetric"},
               {"nearest_mode", "legacy"}});
}

void import_resize(Node& node) {
  if (node.opset() < 11) {
    import_upsample(node);
    return;
  }
  node.finish("resize", node.inputs(),
              node.params({"mode", "coordinate_transformation_mode", "nearest_mode", "cubic_coeff_a", "exclude_outside",
                           "extrapolation_value", "antialias", "axes", "keep_aspect_ratio_policy"}));
}

void import_grid_sample(Node& node) {
  Params params = node.params({"padding_mode", "align_corners"});
  params.set("mode", interpolation_mode(node, "linear"));
  node.finish("grid_sample", node.inputs(), params);
}

void import_roi_align(Node& node) {
  Params params = node.params({"mode", "sampling_ratio", "spatial_scale", "coordinate_transformation_mode"});
  params.set("size", Ints{node.integer("output_height", 1), node.integer("output_width", 1)});
  if (node.opset() < 16) params.set("coordinate_transformation_mode", "output_half_pixel");
  node.finish("roi_align", node.inputs(), params);
}

const OperatorRegistration kRegistration{
    {"Resize", import_resize},
    {"Upsample", import_upsample},
    {"GridSample", import_grid_sample},
    {"AffineGrid", one_to_one("affine_grid", {"align_corners"})},
    {"RoiAlign", import_roi_align},
    {"MaxRoiPool", one_to_one("max_roi_pool", {{"pooled_shape", "size"}, "spatial_scale"})},
    {"NonMaxSuppression", one_to_one("non_max_suppression", {"center_point_box"})},
};

}  // namespace
}  // namespace softneuro::onnx
