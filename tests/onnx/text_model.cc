#include "tests/onnx/text_model.h"

#include <google/protobuf/text_format.h>
#include <onnx/defs/parser.h>

#include <stdexcept>

namespace gyre::test {
namespace {

void leave_out_none(::onnx::GraphProto& graph) {
  for (auto& node : *graph.mutable_node()) {
    for (std::string& name : *node.mutable_input()) name = name == "none" ? "" : name;
    for (auto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) leave_out_none(*attribute.mutable_g());
    }
  }
}

}  // namespace

std::string serialise_model(const std::string& graph, int opset, const std::string& extra) {
  ::onnx::ModelProto model;
  model.set_ir_version(8);
  model.add_opset_import()->set_version(opset);
  const auto status = ::onnx::OnnxParser::Parse(*model.mutable_graph(), graph.c_str());
  if (!status.IsOK()) throw std::invalid_argument(status.ErrorMessage());
  leave_out_none(*model.mutable_graph());
  if (!google::protobuf::TextFormat::MergeFromString(extra, &model)) throw std::invalid_argument(extra);
  return model.SerializeAsString();
}

}  // namespace gyre::test
