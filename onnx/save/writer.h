// Builds an ONNX graph, and spells Gyre's primitives in it.
#pragma once

#include <absl/container/flat_hash_set.h>
#include <gyre/callback.h>

#include <map>
#include <string>
#include <vector>

#include "onnx/document.h"
#include "runtime/graph/graph.h"

namespace gyre::onnx {

// The first with bitwise operators.
inline constexpr int64_t saved_opset = 18;

// Of a value in the ONNX graph.
using Name = std::string;
using Names = std::vector<Name>;

class Writer {
 public:
  explicit Writer(Graph& root) : root_(root), open_{&root} {}

  // Keeps a name for the caller. False if it is taken.
  bool reserve(const Name& name) { return taken_.insert(name).second; }
  // `stem`, or if that is taken, `stem` with a number.
  Name fresh(const std::string& stem);

  Name op(std::string op, Names inputs, Attributes attributes = {});
  Names op_with_outputs(std::string op, Names inputs, size_t outputs, Attributes attributes);
  // Nodes that `fill` adds go into the result.
  std::shared_ptr<Graph> subgraph(const std::string& name, Callback<void()> fill);
  Name input(const Name& name, const Spec& type);
  void output(const Name& name, const Spec& type, const Name& value);

  Name constant(const Tensor& value);
  Name integers(const Integers& values) { return constant(tensor({std::ssize(values)}, values)); }
  Name number(const Tensor& scalar, DType dtype = i64);

  Name cast(const Name& x, DType from, DType to);
  Name where(const Name& condition, const Name& a, const Name& b) { return op("Where", {condition, a, b}); }
  Name reshape(const Name& x, const Name& shape) { return op("Reshape", {x, shape}, {{"allowzero", int64_t{1}}}); }
  Name flatten(const Name& x) { return op("Reshape", {x, integers({-1})}); }
  Name concatenate(Names parts, int64_t axis) { return op("Concat", std::move(parts), {{"axis", axis}}); }
  Name slice(const Name& x, int axis, int64_t start, int64_t end, int64_t step = 1);
  Name flip(const Name& x, int axis) { return slice(x, axis, -1, INT64_MIN, -1); }
  // An i64 scalar.
  Name size_along(const Name& x, int64_t axis) { return op("Gather", {op("Shape", {x}), number(axis)}); }

 private:
  Graph& root_;
  std::vector<Graph*> open_;
  absl::flat_hash_set<Name> taken_;
  std::map<std::string, int64_t> last_numbers_;  // by stem
  std::map<std::string, Name> constants_;        // by type, and by elements or address
};

// A primitive that has neither regions nor effects, with the names of its operands.
struct Primitive {
  const rt::Graph& graph;
  const rt::Node& node;
  Names operands;

  const Spec& type(size_t operand) const { return graph.type(node.operands[operand]); }
  const Spec& result() const { return graph.type(node.result()); }
};

// For an error message.
std::string place_of(const rt::Node& node);

Name spell_arithmetic(Writer& out, const Primitive& primitive);
Name spell_movement(Writer& out, const Primitive& primitive);
Name spell_sort(Writer& out, const Primitive& primitive);

// The dtype to work in where runtimes lack kernels for booleans and narrow types.
inline DType widely_supported(DType dtype) {
  if (is_arithmetic(dtype) && dtype != boolean) return dtype;
  return is_float(dtype) ? f32 : size_of(dtype) < 4 ? i32 : i64;
}

}  // namespace gyre::onnx
