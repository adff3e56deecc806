#include "inputs.hpp"

#include <algorithm>
#include <optional>

#include "graph/check.hpp"
#include "graph/files.hpp"
#include "graph/port_names.hpp"
#include "softneuro/image.hpp"
#include "softneuro/onnx.hpp"
#include "softneuro/tensor_file.hpp"

namespace softneuro::cli {
namespace {

using Path = std::filesystem::path;
using Ports = std::vector<Port>;

bool is_present(const Path& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

bool is_folder(const Path& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

bool is_tensor_file(const Path& path) { return extension_of(path) == ".npy" || extension_of(path) == ".pb"; }

/// By name too, so that a damaged picture is reported rather than passed over.
bool is_picture_file(const Path& path) try {
  const std::string extension = extension_of(path);
  return extension == ".jpg" || extension == ".jpeg" || extension == ".png" || is_picture(map_file(path).bytes);
} catch (const Error&) {
  return false;
}

bool takes_pictures(const Port& port) { return port.dtype == DType::kUInt8 && port.shape.size() == 3; }

void expect_takes_pictures(const Port& port) {
  if (takes_pictures(port)) return;
  fail<UsageError>(
      "input '{}' takes a tensor, not a picture; give it a .npy file, or run the model with a preprocess Net, which "
      "`softneuro import-onnx --preprocess` adds",
      port.name);
}

/// The input that NAME=FILE names. Paths and names may both contain '=': a file that exists wins, then the longest
/// name.
std::optional<size_t> named_input(const std::string& argument, const Ports& ports) {
  if (is_present(argument)) return std::nullopt;
  std::optional<size_t> found;
  for (size_t index = 0; index < ports.size(); ++index) {
    const bool longer = !found || ports[index].name.size() > ports[*found].name.size();
    if (longer && argument.starts_with(ports[index].name + "=")) found = index;
  }
  const size_t equals = argument.find('=');
  if (!found && equals != std::string::npos && is_present(argument.substr(equals + 1))) {
    fail<UsageError>("the model has no input '{}'; it has {}", argument.substr(0, equals), quoted_names(ports));
  }
  return found;
}

/// The files for each input: at least one, and more only for a series of pictures.
std::vector<std::vector<Path>> assign_files(const std::vector<std::string>& arguments, const Ports& ports) {
  std::vector<std::vector<Path>> files(ports.size());
  std::vector<Path> unnamed;
  for (const std::string& argument : arguments) {
    if (const std::optional<size_t> index = named_input(argument, ports)) {
      if (!files[*index].empty()) fail<UsageError>("input '{}' is given twice", ports[*index].name);
      files[*index] = {argument.substr(ports[*index].name.size() + 1)};
    } else {
      unnamed.emplace_back(argument);
    }
  }
  const auto is_open = [](const std::vector<Path>& given) { return given.empty(); };
  const bool series = std::ranges::count_if(files, is_open) == 1 && std::ranges::none_of(unnamed, is_tensor_file);
  auto next = unnamed.begin();
  for (size_t index = 0; index < ports.size(); ++index) {
    if (!files[index].empty()) continue;
    if (next == unnamed.end()) {
      fail<UsageError>("no file is given for input '{}'; the model has {}", ports[index].name, quoted_names(ports));
    }
    files[index].assign(next, series ? unnamed.end() : next + 1);
    next += std::ssize(files[index]);
  }
  if (next != unnamed.end()) {
    fail<UsageError>("no input is left for '{}'; the model has {}", next->string(), quoted_names(ports));
  }
  return files;
}

std::vector<Path> pictures_in(const Path& folder) {
  std::vector<Path> pictures;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    const Path& path = entry.path();
    const bool hidden = path.filename().string().starts_with('.');
    if (!hidden && !is_folder(path) && is_picture_file(path)) pictures.push_back(path);
  }
  SN_CHECK(!error, "can't read '{}': {}", folder.string(), error.message());
  std::ranges::sort(pictures);
  return pictures;
}

std::vector<Path> list_series(const std::vector<Path>& paths) {
  std::vector<Path> series;
  for (const Path& path : paths) {
    const std::vector<Path> found = is_folder(path) ? pictures_in(path) : std::vector{path};
    series.insert(series.end(), found.begin(), found.end());
  }
  SN_CHECK(!series.empty(), "there is no JPEG or PNG picture in '{}'", paths[0].string());
  return series;
}

Tensor read_tensor(const Path& path, const Port& port) {
  Tensor tensor = extension_of(path) == ".npy" ? read_npy(path) : read_onnx_tensor(path);
  if (takes_pictures(port) && (tensor.dtype() != DType::kUInt8 || tensor.shape().size() != 3)) {
    fail<UsageError>(
        "input '{}' takes a picture (uint8, height x width x channels), but '{}' holds {} {}; to bypass a preprocess "
        "Net, add `--net main`",
        port.name, path.string(), name_of(tensor.dtype()), format_shape(tensor.shape()));
  }
  if (tensor.dtype() != DType::kFloat64 || !port.has_dtype || port.dtype != DType::kFloat32) return tensor;
  print_note(format_text("'{}' holds float64, and is converted to float32 for input '{}'", path.string(), port.name));
  return tensor.converted(DType::kFloat32);
}

Tensor read_input(const Path& path, const Port& port) {
  if (is_tensor_file(path)) return read_tensor(path, port);
  map_file(path);  // says why, if the file can't be read at all
  SN_CHECK(is_picture_file(path), "'{}' is not a .npy or .pb tensor, nor a JPEG or PNG picture", path.string());
  expect_takes_pictures(port);
  return read_picture(path);
}

std::vector<Tensor> make_random(const Ports& ports, InputShapes shapes) try {
  constexpr int64_t kPicture[] = {480, 640, 3};
  for (const Port& port : ports) {
    if (!takes_pictures(port) || port.shape[0] >= 0 || port.shape[1] >= 0) continue;
    shapes.emplace(port.name, Shape{kPicture[0], kPicture[1], port.shape[2] < 0 ? kPicture[2] : port.shape[2]});
  }
  std::vector<Tensor> tensors = random_inputs(ports, shapes);
  for (size_t index = 0; index < ports.size(); ++index) {
    print_note(format_text("no file is given, so input '{}' is seeded random data ({} {})", ports[index].name,
                           name_of(tensors[index].dtype()), format_shape(tensors[index].shape())));
  }
  return tensors;
} catch (const UsageError& error) {
  fail<UsageError>("{} (--shape NAME=1x128 sets the dynamic axes)", error.what());
}

}  // namespace

Inputs read_inputs(const Session& session, const ModelOptions& options) {
  const Ports& ports = session.inputs();
  const InputShapes shapes = parse_shapes(options.shapes);
  if (options.files.empty()) return {make_random(ports, shapes)};
  if (!shapes.empty()) print_note("--shape has no effect, since files give the inputs");

  const std::vector<std::vector<Path>> files = assign_files(options.files, ports);
  Inputs inputs{std::vector<Tensor>(ports.size())};
  for (size_t index = 0; index < ports.size(); ++index) {
    if (files[index].size() == 1 && !is_folder(files[index][0])) {
      inputs.tensors[index] = read_input(files[index][0], ports[index]);
      continue;
    }
    if (!inputs.series.empty()) fail<UsageError>("only one input can take several pictures");
    inputs.series = list_series(files[index]);
    inputs.series_input = index;
    expect_takes_pictures(ports[index]);
  }
  return inputs;
}

std::vector<Tensor> read_single_inputs(const Session& session, const ModelOptions& options) {
  Inputs inputs = read_inputs(session, options);
  if (!inputs.series.empty()) fail<UsageError>("only `run` takes several pictures or a folder");
  return std::move(inputs.tensors);
}

}  // namespace softneuro::cli
