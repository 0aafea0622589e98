// An ONNX file as plain structs. Only decode.cc and encode.cc see protobuf, whose headers are slow to compile.
#pragma once

#include <fmt/format.h>
#include <gyre/fmt.h>
#include <gyre/onnx.h>

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "frontend/io/files.h"

namespace gyre::onnx {

using frontend::quoted_text;

using Integers = std::vector<int64_t>;
using Tensors = std::vector<Tensor>;

// How deeply subgraphs may nest. Protobuf's parser stops a little further on.
inline constexpr int max_nesting = 24;
// Protobuf's limit.
inline constexpr uint64_t max_file_bytes = (uint64_t{1} << 31) - 1;

// TensorProto.DataType, in the order of DType.
inline constexpr std::array<int, 11> type_codes = {1, 11, 6, 7, 9, 3, 2, 5, 4, 10, 16};
inline int64_t type_code(DType dtype) { return type_codes[static_cast<size_t>(dtype)]; }
std::optional<DType> dtype_of_code(int64_t code);
std::string name_of_code(int64_t code);

struct Graph;
struct Operator;

using Attribute = std::variant<int64_t, float, std::string, Integers, std::vector<float>, std::vector<std::string>,
                               Tensor, std::shared_ptr<Graph>>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

// A value's place in the evaluator's table. link() finds them, and fills the fields that follow a blank line below.
using Slot = int32_t;
inline constexpr Slot no_slot = -1;

struct Node {
  std::string op;                   // with its domain in front, unless that is the default
  std::vector<std::string> inputs;  // "" where an optional one is left out, as for outputs
  std::vector<std::string> outputs;
  Attributes attributes = {};
  std::string name = {};

  const Operator* definition = nullptr;
  std::string place = {};  // what describe() gives
  std::vector<Slot> input_slots = {};
  std::vector<Slot> output_slots = {};
  std::vector<Slot> last_uses = {};       // values that no later node reads
  std::vector<bool> is_only_tested = {};  // for each output, whether it ends up in nothing but conditions
};

struct Initializer {
  std::string name;
  Tensor value;

  Slot slot = no_slot;
};

struct Graph {
  std::vector<Port> inputs;
  std::vector<Node> nodes;
  std::vector<Port> outputs;
  std::vector<Initializer> initializers = {};
  std::string name = {};

  std::vector<Slot> input_slots = {};
  std::vector<Slot> output_slots = {};
};

struct Document {
  Graph graph;
  int64_t opset = 0;
  std::map<std::string, std::string> metadata = {};
  std::set<std::string> lacks = {};  // what the file needs and Gyre does not have

  size_t slots = 0;
  std::map<std::string, int64_t> operator_counts = {};
};

// `path` is where the bytes came from, and so where external data may be.
Document decode_model(std::string_view bytes, const std::filesystem::path& path);
Tensor decode_tensor(std::string_view bytes, const std::filesystem::path& path);

std::string encode_model(const Document& document);

// Resolves every name and operator. Throws InvalidModel, or Unsupported if anything is lacking.
void link(Document& document);

template <class Exception = InvalidModel, class... Args>
[[noreturn]] void refuse(fmt::format_string<const Args&...> problem, const Args&... args) {
  throw Exception(fmt::format(problem, args...));
}

// Such as "Add node 'sum'".
std::string describe(const Node& node);

}  // namespace gyre::onnx
