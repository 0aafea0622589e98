// An ONNX file as plain structs. Only the decoders and encode.cc see protobuf, whose headers are slow to compile.
#pragma once

#include <fmt/format.h>
#include <gyre/fmt.h>
#include <gyre/onnx.h>

#include <any>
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
inline constexpr std::array<int, 13> type_codes = {1, 11, 6, 7, 9, 3, 2, 5, 4, 10, 16, 12, 13};
inline int64_t type_code(DType dtype) { return type_codes[static_cast<size_t>(dtype)]; }
std::optional<DType> dtype_of_code(int64_t code);
std::string name_of_code(int64_t code);
// A number of 8 or 16 bits.
inline bool is_narrow(DType dtype) { return dtype != boolean && size_of(dtype) < 4; }

template <class Exception = InvalidModel, class... Args>
[[noreturn]] void refuse(fmt::format_string<const Args&...> problem, const Args&... args) {
  throw Exception(fmt::format(problem, args...));
}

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
  int64_t opset = 0;            // of its domain
  bool calls_function = false;  // one of the model's own, which is its attribute "body"

  const Operator* definition = nullptr;
  std::string place = {};  // what describe() gives
  std::vector<Slot> input_slots = {};
  std::vector<Slot> output_slots = {};
  std::vector<Slot> last_uses = {};       // values that no later node reads
  std::vector<bool> is_only_tested = {};  // for each output, whether it ends up in nothing but conditions
  bool has_filters_last = false;          // a Conv whose filters are stored as [taps..., channels, filters]
  std::any prepared = {};                 // what the operator has made of the attributes

  bool gives(size_t output) const { return output < outputs.size() && !outputs[output].empty(); }
  bool has(std::string_view attribute) const { return attributes.contains(attribute); }
  template <class T>
  const T& get(std::string_view attribute) const {
    const auto found = attributes.find(attribute);
    if (found == attributes.end()) refuse("it lacks the attribute '{}'", attribute);
    const T* value = std::get_if<T>(&found->second);
    if (value == nullptr) refuse("its attribute '{}' has the wrong type", attribute);
    return *value;
  }
  template <class T>
  T get(std::string_view attribute, std::type_identity_t<T> otherwise) const {
    return has(attribute) ? get<T>(attribute) : otherwise;
  }
  // An attribute that is one of these names, and by default the first.
  using Choices = std::initializer_list<std::string_view>;
  std::string_view choice(std::string_view attribute, Choices names) const;
  // One that is the position of a name.
  std::string_view numbered_choice(std::string_view attribute, int64_t otherwise, Choices names) const;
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

// What the random operators draw from.
struct RandomState {
  Variable draws;        // how many there have been
  int64_t default_seed;  // for nodes without one
};

struct Document {
  Graph graph;
  int64_t opset = 0;
  std::map<std::string, std::string> metadata = {};
  std::set<std::string> lacks = {};  // what the file needs and Gyre does not have

  size_t slots = 0;
  std::map<std::string, int64_t> operator_counts = {};
  std::optional<RandomState> random = {};
};

Document decode_model(const std::filesystem::path& path);
Tensor decode_tensor(const std::filesystem::path& path);

std::string encode_model(const Document& document);

// Resolves every name and operator. Throws InvalidModel, or Unsupported if anything is lacking.
void link(Document& document);

// Such as "Add node 'sum'".
std::string describe(const Node& node);

}  // namespace gyre::onnx
