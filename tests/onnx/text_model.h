// Models from text, so that a test shows the model that it is about.
#pragma once

#include <string>

namespace gyre::test {

// The bytes of a model. `graph` is in ONNX's own syntax, with the name `none` for an input that is left out. What that
// cannot say goes in `extra`, as protobuf text to be merged into the ModelProto.
std::string serialise_model(const std::string& graph, int opset = 18, const std::string& extra = "");

}  // namespace gyre::test
