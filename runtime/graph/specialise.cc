#include "runtime/graph/specialise.h"

#include <algorithm>
#include <utility>

#include "runtime/faults.h"
#include "runtime/graph/builder.h"
#include "runtime/graph/type_rules.h"
#include "runtime/log.h"

namespace gyre::rt {
namespace {

class Specialiser {
 public:
  Specialiser(GraphBuilder& builder, const Graph& source, absl::Span<const Slot> variables,
              absl::Span<const Slot> lists)
      : builder_(builder), variables_(variables), lists_(lists), copies_(source.types.size(), Value::none) {}

  // Copies the region's nodes into the builder's innermost region, and returns its results.
  Values splice(const Region& region, ValueSpan arguments) {
    bind(region.parameters, arguments);
    for (const Node& node : region.nodes) bind(node.results, copy(node));
    return copies_of(region.results);
  }

 private:
  void bind(ValueSpan originals, ValueSpan copies) {
    ensure(originals.size() == copies.size(), "the wrong number of values");
    for (size_t i = 0; i < copies.size(); ++i) copies_[index_of(originals[i])] = copies[i];
  }

  Values copies_of(ValueSpan originals) const {
    Values copies;
    for (const Value value : originals) copies.push_back(copies_[index_of(value)]);
    return copies;
  }

  Values copy(const Node& original) {
    Node node{original.op, copies_of(original.operands), original.attributes, original.where};
    if (node.op == Op::switch_case) {
      // A branch that shapes rule out need not make sense for these shapes.
      if (const Array* selector = builder_.constant_of(node.operands[0])) {
        return splice(original.regions[branch_index(original, to_integer(*selector))], {});
      }
    }
    if (auto* slot = std::get_if<Slot>(&node.attributes)) {
      const bool is_variable = node.op == Op::read_variable || node.op == Op::assign_variable;
      *slot = (is_variable ? variables_ : lists_).at(static_cast<size_t>(slot->index));
    }
    if (!original.regions.empty()) {
      const LoopScope scope(node.op == Op::while_loop ? std::string_view(original.get<Loop>().name) : "");
      const Types parameters = parameter_types(node);
      for (const Region& region : original.regions) {
        builder_.open_region();
        Values arguments;
        for (const Type& type : parameters) arguments.push_back(builder_.parameter(type));
        node.regions.push_back(builder_.close_region(splice(region, arguments)));
      }
    }
    return builder_.add(std::move(node));
  }

  Types parameter_types(const Node& node) const {
    Types types;
    if (node.op == Op::switch_case) return types;
    for (const Value operand : node.operands) types.push_back(builder_.type(operand));
    if (node.op == Op::map) {
      for (Type& type : types) type.shape = type.shape.slice(1);
      return types;
    }
    const auto& invariants = node.get<Loop>().invariants;
    for (size_t i = 0; i < invariants.size(); ++i) {
      if (invariants[i]) types[i + 1].shape = *invariants[i];
    }
    return types;
  }

  GraphBuilder& builder_;
  absl::Span<const Slot> variables_;
  absl::Span<const Slot> lists_;
  std::vector<Value> copies_;  // by the source's value
};

}  // namespace

Values inline_graph(GraphBuilder& builder, const Graph& graph, ValueSpan arguments, absl::Span<const Slot> variables,
                    absl::Span<const Slot> lists) {
  return Specialiser(builder, graph, variables, lists).splice(graph.body, arguments);
}

Graph specialise(const Graph& graph, absl::Span<const Type> inputs) {
  GraphBuilder builder(graph.name);
  Values arguments;
  for (const Type& type : inputs) arguments.push_back(builder.parameter(type));
  return specialise_region(std::move(builder), graph, graph.body, arguments);
}

Graph specialise_region(GraphBuilder builder, const Graph& graph, const Region& region, ValueSpan arguments) {
  std::vector<Slot> variables, lists;
  variables.reserve(graph.variables.size());
  lists.reserve(graph.lists.size());
  for (const Type& type : graph.variables) variables.push_back(builder.add_variable(type));
  for (const Type& type : graph.lists) lists.push_back(builder.add_list(type));
  Values results = Specialiser(builder, graph, variables, lists).splice(region, arguments);
  return std::move(builder).finish(std::move(results));
}

bool has_known_shapes(const Graph& graph) {
  return std::ranges::all_of(graph.types, [](const Type& type) { return type.shape.is_known(); });
}

}  // namespace gyre::rt
