#include "onnx/skim.h"

#include <onnx/onnx_pb.h>

#include "onnx/document.h"

namespace gyre::onnx {
namespace {

namespace pb = ::onnx;

// A shorter field is left to protobuf, with all that it holds.
constexpr uint64_t min_skimmed_bytes = uint64_t{16} << 10;

// What lies on the way from a model to the elements of its tensors.
enum class Part : uint8_t { model, graph, node, attribute, tensor, elements, other };

Part part_in(Part parent, uint64_t field) {
  if (parent == Part::model && field == pb::ModelProto::kGraphFieldNumber) return Part::graph;
  if (parent == Part::graph && field == pb::GraphProto::kNodeFieldNumber) return Part::node;
  if (parent == Part::graph && field == pb::GraphProto::kInitializerFieldNumber) return Part::tensor;
  if (parent == Part::node && field == pb::NodeProto::kAttributeFieldNumber) return Part::attribute;
  if (parent == Part::attribute && field == pb::AttributeProto::kGFieldNumber) return Part::graph;
  if (parent == Part::attribute && field == pb::AttributeProto::kTFieldNumber) return Part::tensor;
  return parent == Part::tensor && field == pb::TensorProto::kRawDataFieldNumber ? Part::elements : Part::other;
}

void append_varint(std::string& out, uint64_t number) {
  for (; number >= 0x80; number >>= 7) out += static_cast<char>(number | 0x80);
  out += static_cast<char>(number);
}

// The fields that make a tensor refer to its elements.
std::string reference_to(uint64_t offset, uint64_t bytes) {
  pb::TensorProto fields;
  fields.set_data_location(pb::TensorProto::EXTERNAL);
  for (const auto& [key, number] : {std::pair{own_file_key, uint64_t{1}}, {"offset", offset}, {"length", bytes}}) {
    auto& entry = *fields.add_external_data();
    entry.set_key(std::string(key));
    entry.set_value(std::to_string(number));
  }
  return fields.SerializeAsString();
}

// A message is a series of fields: a tag with a number and a wire type, then a value, or a length and so many bytes.
class Skimmer {
 public:
  struct Damaged {};

  explicit Skimmer(std::istream& file) : file_(file) {}

  std::string message(Part part, uint64_t end, int depth) {
    enum WireType : uint8_t { varint = 0, eight_bytes = 1, with_length = 2, four_bytes = 5 };
    constexpr int max_depth = 4 * max_nesting;
    std::string out, reference;
    while (position_ < end) {
      const uint64_t tag = read_varint(), type = tag & 7;
      if (type != varint && type != eight_bytes && type != with_length && type != four_bytes) throw Damaged{};
      const uint64_t number = type == eight_bytes ? 8 : type == four_bytes ? 4 : read_varint();
      const uint64_t bytes = type == varint ? 0 : number;
      if (position_ > end || bytes > end - position_) throw Damaged{};
      const Part inner = bytes >= min_skimmed_bytes && depth < max_depth ? part_in(part, tag >> 3) : Part::other;
      if (inner == Part::elements) {
        reference = reference_to(position_, bytes);
        file_.seekg(static_cast<std::streamoff>(position_ += bytes));
        continue;
      }
      const std::string value = inner == Part::other ? read(bytes) : message(inner, position_ + bytes, depth + 1);
      append_varint(out, tag);
      if (type == varint || type == with_length) append_varint(out, type == varint ? number : value.size());
      out += value;
    }
    return std::move(out) + reference;  // last, so that it overrides what the tensor said of its location
  }

 private:
  std::string read(uint64_t count) {
    std::string bytes(count, '\0');
    if (!file_.read(bytes.data(), static_cast<std::streamsize>(count))) throw Damaged{};
    position_ += count;
    return bytes;
  }

  uint64_t read_varint() {
    uint64_t number = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const auto byte = static_cast<uint8_t>(read(1)[0]);
      number |= uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return number;
    }
    throw Damaged{};
  }

  std::istream& file_;
  uint64_t position_ = 0;
};

}  // namespace

std::optional<std::string> skim_model(std::istream& file, uint64_t bytes) {
  try {
    return Skimmer(file).message(Part::model, bytes, 0);
  } catch (const Skimmer::Damaged&) {
    return std::nullopt;
  }
}

}  // namespace gyre::onnx
