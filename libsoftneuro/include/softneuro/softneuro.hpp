// The core's C++ API. ONNX import and pictures are separate libraries: softneuro/onnx.hpp and softneuro/image.hpp.
#pragma once

#include "softneuro/catalog.hpp"
#include "softneuro/dnn.hpp"
#include "softneuro/error.hpp"
#include "softneuro/measure.hpp"
#include "softneuro/net.hpp"
#include "softneuro/session.hpp"
#include "softneuro/tensor.hpp"
#include "softneuro/tensor_file.hpp"
