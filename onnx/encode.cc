// From a Document to protobuf's classes, and their bytes.
#include <onnx/onnx_pb.h>

#include "onnx/document.h"

namespace gyre::onnx {
namespace {

namespace pb = ::onnx;
using Kind = pb::AttributeProto;

constexpr int ir_version = 8;

void encode(const Graph& graph, pb::GraphProto& proto);

void encode(const Tensor& tensor, pb::TensorProto& proto) {
  proto.set_data_type(static_cast<int>(type_code(tensor.dtype())));
  for (const int64_t size : tensor.shape()) proto.add_dims(size);
  if (tensor.size() > 0) proto.set_raw_data(tensor.raw_data(), tensor.size() * size_of(tensor.dtype()));
}

void encode(const Port& port, pb::ValueInfoProto& proto) {
  proto.set_name(port.name);
  if (!port.dtype) return;
  auto& type = *proto.mutable_type()->mutable_tensor_type();
  type.set_elem_type(static_cast<int>(type_code(*port.dtype)));
  if (!port.shape) return;
  auto& shape = *type.mutable_shape();
  for (const int64_t size : *port.shape) {
    auto& axis = *shape.add_dim();
    if (size != any_dim) axis.set_dim_value(size);
  }
}

// Each sets the value, and gives the kind.
struct AttributeEncoder {
  pb::AttributeProto& proto;

  auto operator()(int64_t value) const { return proto.set_i(value), Kind::INT; }
  auto operator()(float value) const { return proto.set_f(value), Kind::FLOAT; }
  auto operator()(const std::string& value) const { return proto.set_s(value), Kind::STRING; }
  auto operator()(const Integers& all) const { return proto.mutable_ints()->Add(all.begin(), all.end()), Kind::INTS; }
  auto operator()(const std::vector<float>& all) const {
    return proto.mutable_floats()->Add(all.begin(), all.end()), Kind::FLOATS;
  }
  auto operator()(const std::vector<std::string>& all) const {
    return proto.mutable_strings()->Add(all.begin(), all.end()), Kind::STRINGS;
  }
  auto operator()(const Tensor& value) const { return encode(value, *proto.mutable_t()), Kind::TENSOR; }
  auto operator()(const std::shared_ptr<Graph>& value) const { return encode(*value, *proto.mutable_g()), Kind::GRAPH; }
};

void encode(const Node& node, pb::NodeProto& proto) {
  proto.set_op_type(node.op);
  if (!node.name.empty()) proto.set_name(node.name);
  for (const std::string& name : node.inputs) proto.add_input(name);
  for (const std::string& name : node.outputs) proto.add_output(name);
  for (const auto& [name, value] : node.attributes) {
    pb::AttributeProto& attribute = *proto.add_attribute();
    attribute.set_name(name);
    attribute.set_type(std::visit(AttributeEncoder{attribute}, value));
  }
}

void encode(const Graph& graph, pb::GraphProto& proto) {
  proto.set_name(graph.name.empty() ? "graph" : graph.name);
  for (const Port& port : graph.inputs) encode(port, *proto.add_input());
  for (const Port& port : graph.outputs) encode(port, *proto.add_output());
  for (const Node& node : graph.nodes) encode(node, *proto.add_node());
  for (const Initializer& initializer : graph.initializers) {
    pb::TensorProto& tensor = *proto.add_initializer();
    tensor.set_name(initializer.name);
    encode(initializer.value, tensor);
  }
}

}  // namespace

std::string encode_model(const Document& document) {
  pb::ModelProto proto;
  proto.set_ir_version(ir_version);
  proto.set_producer_name("gyre");
  proto.add_opset_import()->set_version(document.opset);
  for (const auto& [key, value] : document.metadata) {
    auto& entry = *proto.add_metadata_props();
    entry.set_key(key);
    entry.set_value(value);
  }
  encode(document.graph, *proto.mutable_graph());
  if (const size_t bytes = proto.ByteSizeLong(); bytes > max_file_bytes) {
    refuse<LimitError>("save: the model takes {} bytes, and a file holds {}; pass large tensors as arguments", bytes,
                       max_file_bytes);
  }
  return proto.SerializeAsString();
}

}  // namespace gyre::onnx
