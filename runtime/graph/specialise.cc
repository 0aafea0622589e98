#include "runtime/graph/specialise.h"

#include <algorithm>
#include <utility>

#include "runtime/graph/splicer.h"

namespace gyre::rt {
namespace {

class Specialiser final : public Splicer {
 public:
  Specialiser(GraphBuilder& target, absl::Span<const Slot> variables, absl::Span<const Slot> lists, bool keeps_marks)
      : Splicer(target), variables_(variables), lists_(lists), keeps_marks_(keeps_marks) {}

 private:
  Values copy(const Node& original) override {
    if (is_derivative_mark(original.op) && !keeps_marks_) return splice(original.regions.front(), {});
    Node node{original.op, copies_of(original.operands), original.attributes, original.where};
    if (node.op == Op::switch_case) {
      // A branch that shapes rule out need not make sense for these shapes.
      if (const Array* selector = builder.constant_of(node.operands[0])) {
        return splice(original.regions[branch_index(original, to_integer(*selector))], {});
      }
    }
    if (auto* slot = std::get_if<Slot>(&node.attributes)) {
      slot->index = (uses_variable(node.op) ? variables_ : lists_).at(static_cast<size_t>(slot->index)).index;
    }
    return add_with_regions(std::move(node), original);
  }

  absl::Span<const Slot> variables_;
  absl::Span<const Slot> lists_;
  bool keeps_marks_;
};

}  // namespace

Values inline_graph(GraphBuilder& builder, const Graph& graph, ValueSpan arguments, absl::Span<const Slot> variables,
                    absl::Span<const Slot> lists) {
  return Specialiser(builder, variables, lists, true).splice(graph.body, arguments);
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
  Values results = Specialiser(builder, variables, lists, false).splice(region, arguments);
  return std::move(builder).finish(std::move(results));
}

bool has_known_shapes(const Graph& graph) {
  return std::ranges::all_of(graph.types, [](const Type& type) { return type.shape.is_known(); });
}

}  // namespace gyre::rt
