#include "onnx/save/writer.h"

#include <gyre/elementwise.h>

namespace gyre::onnx {

Name Writer::fresh(const std::string& stem) {
  Name name = stem;
  while (!reserve(name)) name = fmt::format("{}_{}", stem, ++last_numbers_[stem]);
  return name;
}

Name Writer::op(std::string op, Names inputs, Attributes attributes) {
  return op_with_outputs(std::move(op), std::move(inputs), 1, std::move(attributes))[0];
}

Names Writer::op_with_outputs(std::string op, Names inputs, size_t outputs, Attributes attributes) {
  Names names(outputs);
  for (Name& name : names) name = fresh(op);
  open_.back()->nodes.push_back({std::move(op), std::move(inputs), names, std::move(attributes)});
  return names;
}

std::shared_ptr<Graph> Writer::subgraph(const std::string& name, Callback<void()> fill) {
  if (std::ssize(open_) > max_nesting) {
    refuse<LimitError>("save: loops and branches nest more than {} deep, which could not be loaded", max_nesting);
  }
  auto graph = std::make_shared<Graph>(Graph{.name = name});
  open_.push_back(graph.get());
  fill();
  open_.pop_back();
  return graph;
}

Name Writer::input(const Name& name, const Spec& type) {
  open_.back()->inputs.push_back({name, type.dtype, type.shape});
  return name;
}

// An output may not be an outer value, nor another output.
void Writer::output(const Name& name, const Spec& type, const Name& value) {
  open_.back()->nodes.push_back({"Identity", {value}, {name}});
  open_.back()->outputs.push_back({name, type.dtype, type.shape});
}

Name Writer::constant(const Tensor& value) {
  constexpr size_t longest_compared = 256;
  const size_t bytes = value.size() * size_of(value.dtype());
  const void* data = value.raw_data();
  const std::string identity =
      bytes > longest_compared ? fmt::format("{}", data) : std::string(static_cast<const char*>(data), bytes);
  Name& name = constants_[to_string(value.spec()) + identity];
  if (name.empty()) root_.initializers.push_back({name = fresh("constant"), value});
  return name;
}

Name Writer::number(const Tensor& scalar, DType dtype) { return constant(astype(scalar, dtype)); }

Name Writer::cast(const Name& x, DType from, DType to) {
  return from == to ? x : op("Cast", {x}, {{"to", type_code(to)}});
}

Name Writer::slice(const Name& x, int axis, int64_t start, int64_t end, int64_t step) {
  return op("Slice", {x, integers({start}), integers({end}), integers({axis}), integers({step})});
}

std::string place_of(const rt::Node& node) {
  const rt::Location& where = node.where;
  return where.line() == 0 ? where.file_name() : fmt::format("{}:{}", where.file_name(), where.line());
}

}  // namespace gyre::onnx
