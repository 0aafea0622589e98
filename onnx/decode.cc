// From protobuf's classes to a Document.
#include <google/protobuf/unknown_field_set.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <fstream>

#include "onnx/document.h"
#include "onnx/operators.h"
#include "onnx/skim.h"
#include "onnx/tensor_decoder.h"

namespace gyre::onnx {
namespace {

namespace fs = std::filesystem;
namespace pb = ::onnx;

// Each call of a function gets a copy of its body, so a few that call each other could fill it too.
constexpr uint64_t max_function_bytes = uint64_t{1} << 28, bytes_per_node = 512;

std::string full_name(const std::string& domain, const std::string& name) {
  return domain.empty() || domain == "ai.onnx" ? name : domain + "." + name;
}

// The strings or messages in a field that the classes of ONNX 1.12 lack.
template <class Message>
std::vector<std::string> newer_field(const Message& message, int number) {
  google::protobuf::UnknownFieldSet fields;
  if (!fields.ParseFromString(message.SerializeAsString())) refuse("it holds a damaged function");
  std::vector<std::string> values;
  for (int i = 0; i < fields.field_count(); ++i) {
    const auto& field = fields.field(i);
    if (field.number() == number && field.type() == google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED)
      values.emplace_back(field.length_delimited());
  }
  return values;
}

constexpr int node_overload_field = 8, function_defaults_field = 11, function_overload_field = 13;

template <class Message>
std::string overload_of(const Message& message, int field) {
  const std::vector<std::string> values = newer_field(message, field);
  return values.empty() ? "" : values.back();
}

std::ifstream open_message(const fs::path& path) {
  if (frontend::size_of_file(path) > max_file_bytes)
    refuse<LimitError>("it is past protobuf's limit of {} bytes", max_file_bytes);
  constexpr std::string_view pointer = "version https://git-lfs";
  if (frontend::read_file(path, 0, std::min<uint64_t>(pointer.size(), frontend::size_of_file(path))) == pointer)
    refuse("it is a Git LFS pointer; fetch the file with git lfs pull");
  return std::ifstream(path, std::ios::binary);
}

bool parse_model(const fs::path& path, std::istream& file, pb::ModelProto& proto) {
  const std::optional<std::string> bytes = skim_model(file, frontend::size_of_file(path));
  return bytes && proto.ParseFromString(*bytes) && proto.has_graph();
}

class Decoder {
 public:
  Decoder(const fs::path& path, std::istream& file, std::set<std::string>& lacks)
      : tensors_(path, file, lacks), lacks_(lacks) {}

  void model(pb::ModelProto& proto, Document& document) {
    import_opsets(proto);
    document.opset = scope_.opsets[""];
    for (const auto& each : proto.functions())
      functions_[full_name(each.domain(), each.name())][overload_of(each, function_overload_field)] = &each;
    document.graph = graph(*proto.mutable_graph(), 0);
  }

  Graph graph(pb::GraphProto& proto, int depth) {
    if (depth > max_nesting) refuse<LimitError>("its subgraphs nest more than {} deep", max_nesting);
    if (proto.sparse_initializer_size() > 0) lacks_.insert("sparse tensors");
    Graph graph{.name = proto.name()};
    for (const auto& each : proto.input()) graph.inputs.push_back(port(each));
    for (const auto& each : proto.output()) graph.outputs.push_back(port(each));
    for (auto& each : *proto.mutable_initializer()) graph.initializers.push_back({each.name(), take(each)});
    for (const auto& each : proto.sparse_initializer()) graph.initializers.push_back({each.values().name(), {}});
    graph.nodes.reserve(proto.node_size());
    for (auto& each : *proto.mutable_node()) graph.nodes.push_back(node(each, depth));
    return graph;
  }

 private:
  // What the nodes of the model, or of one call of a function, can refer to.
  struct Scope {
    std::map<std::string, int64_t> opsets;  // by domain, with a dot after it
    std::optional<Attributes> arguments;
  };

  template <class Message>
  void import_opsets(const Message& proto) {
    for (const auto& each : proto.opset_import()) scope_.opsets[full_name(each.domain(), "")] = each.version();
  }

  // Empties the message, so that weights that were not skimmed are held once too.
  Tensor take(pb::TensorProto& proto) {
    pb::TensorProto taken;
    taken.Swap(&proto);
    return tensors_.tensor(taken);
  }

  Port port(const pb::ValueInfoProto& proto) {
    const pb::TypeProto& type = proto.type();
    if (type.has_sequence_type()) lacks_.insert("sequences");
    if (type.has_optional_type()) lacks_.insert("optionals");
    if (type.has_map_type()) lacks_.insert("maps");
    if (type.has_sparse_tensor_type()) lacks_.insert("sparse tensors");
    Port port{proto.name()};
    const auto& declared = type.tensor_type();
    if (declared.elem_type() != pb::TensorProto::UNDEFINED) port.dtype = tensors_.dtype(declared.elem_type());
    if (!declared.has_shape() || !tensors_.has_rank(declared.shape().dim_size())) return port;
    port.shape.emplace();
    for (const auto& size : declared.shape().dim()) {
      // Some exporters write -1 for a size that varies.
      port.shape->push_back(size.has_dim_value() ? std::max(size.dim_value(), any_dim) : any_dim);
      port.size_names.push_back(size.dim_param());
    }
    return port;
  }

  Node node(pb::NodeProto& proto, int depth) {
    Node node{.op = full_name(proto.domain(), proto.op_type()),
              .inputs = {proto.input().begin(), proto.input().end()},
              .outputs = {proto.output().begin(), proto.output().end()},
              .name = proto.name(),
              .opset = scope_.opsets[full_name(proto.domain(), "")]};
    for (auto& each : *proto.mutable_attribute()) {
      const std::string& reference = each.ref_attr_name();
      if (!reference.empty() && !scope_.arguments)
        refuse("attribute {} refers to a function's, outside one", quoted_text(each.name()));
      if (!reference.empty() && !scope_.arguments->contains(reference)) continue;
      Attribute value = reference.empty() ? attribute(each, depth) : passed_on(scope_.arguments->at(reference));
      if (!node.attributes.emplace(each.name(), std::move(value)).second)
        refuse("{} has two attributes named {}", describe(node), quoted_text(each.name()));
    }
    if (const auto named = functions_.find(node.op); named != functions_.end() && find_operator(node.op) == nullptr) {
      const auto function = named->second.find(overload_of(proto, node_overload_field));
      if (function != named->second.end()) call(*function->second, node, depth + 1);
    }
    return node;
  }

  void charge(uint64_t bytes) {
    function_bytes_ += bytes;
    if (function_bytes_ > max_function_bytes)
      refuse<LimitError>("its functions expand to more than {} bytes", max_function_bytes);
  }

  Attribute passed_on(const Attribute& argument) {
    if (std::holds_alternative<std::shared_ptr<Graph>>(argument)) {
      lacks_.insert("graphs as attributes of functions");
      return {};
    }
    const auto bytes = [](const auto& self, const auto& value) -> uint64_t {
      uint64_t total = sizeof(value);
      if constexpr (std::ranges::range<decltype(value)>) {
        for (const auto& item : value) total += self(self, item);
      }
      return total;
    };
    charge(std::visit([&](const auto& value) { return bytes(bytes, value); }, argument));
    return argument;
  }

  // Gives the node the function's body, with the node's attributes filled in.
  void call(const pb::FunctionProto& function, Node& node, int depth) {
    if (depth > max_nesting)
      refuse<LimitError>("its functions nest more than {} deep, or call themselves", max_nesting);
    charge(std::max<uint64_t>(function.ByteSizeLong(), bytes_per_node * (1 + function.node_size())));
    if (std::ssize(node.inputs) > function.input_size()) refuse("{} has too many inputs", describe(node));
    node.inputs.resize(function.input_size());
    for (const std::string& bytes : newer_field(function, function_defaults_field)) {
      pb::AttributeProto preset;
      if (!preset.ParseFromString(bytes)) refuse("function {} has a damaged attribute", quoted_text(node.op));
      if (!node.has(preset.name())) node.attributes.emplace(preset.name(), attribute(preset, depth));
    }
    Scope outer = std::exchange(scope_, {scope_.opsets, std::move(node.attributes)});
    import_opsets(function);
    auto body = std::make_shared<Graph>(Graph{.name = function.name()});
    for (const std::string& name : function.input()) body->inputs.push_back({name});
    for (const std::string& name : function.output()) body->outputs.push_back({name});
    for (pb::NodeProto each : function.node()) body->nodes.push_back(this->node(each, depth));
    scope_ = std::move(outer);
    node.attributes = {{"body", std::move(body)}};
    node.calls_function = true;
  }

  Attribute attribute(pb::AttributeProto& proto, int depth) {
    using Kind = pb::AttributeProto;
    switch (proto.type()) {
      case Kind::INT:
        return proto.i();
      case Kind::FLOAT:
        return proto.f();
      case Kind::STRING:
        return proto.s();
      case Kind::INTS:
        return Integers(proto.ints().begin(), proto.ints().end());
      case Kind::FLOATS:
        return std::vector<float>(proto.floats().begin(), proto.floats().end());
      case Kind::STRINGS:
        return std::vector<std::string>(proto.strings().begin(), proto.strings().end());
      case Kind::TENSOR:
        return take(*proto.mutable_t());
      case Kind::GRAPH:
        return std::make_shared<Graph>(graph(*proto.mutable_g(), depth + 1));
      case Kind::UNDEFINED:
        refuse("attribute {} has no type", quoted_text(proto.name()));
      default:
        lacks_.insert(fmt::format("attributes of type {}", Kind::AttributeType_Name(proto.type())));
        return {};
    }
  }

  TensorDecoder tensors_;
  std::set<std::string>& lacks_;
  std::map<std::string, std::map<std::string, const pb::FunctionProto*>> functions_;  // by name and overload
  Scope scope_;
  uint64_t function_bytes_ = 0;
};

}  // namespace

Document decode_model(const fs::path& path) {
  pb::ModelProto proto;
  std::ifstream file = open_message(path);
  if (!parse_model(path, file, proto)) {
    refuse("it is not an ONNX model, or is cut short, or nests subgraphs more than {} deep", max_nesting);
  }
  if (proto.opset_import_size() == 0) refuse("it names no operator set, and may be cut short");
  Document document;
  for (const auto& each : proto.metadata_props()) document.metadata[each.key()] = each.value();
  Decoder(path, file, document.lacks).model(proto, document);
  return document;
}

Tensor decode_tensor(const fs::path& path) {
  pb::TensorProto proto;
  std::ifstream file = open_message(path);
  if (!proto.ParseFromIstream(&file) || !proto.has_data_type()) {
    refuse("it is not a TensorProto, or is cut short");
  }
  std::set<std::string> lacks;
  Tensor tensor = TensorDecoder(path, file, lacks).tensor(proto);
  if (!lacks.empty()) refuse<Unsupported>("Gyre does not support {}", *lacks.begin());
  return tensor;
}

}  // namespace gyre::onnx
