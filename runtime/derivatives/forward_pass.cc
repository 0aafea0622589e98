#include "runtime/derivatives/forward_pass.h"

#include <algorithm>
#include <functional>
#include <numeric>

namespace gyre::rt {
namespace {

bool may_change_shape(const Node& loop, size_t carry) {
  const auto& invariants = loop.get<Loop>().invariants;
  return !invariants.empty() && invariants[carry].has_value();
}

}  // namespace

ForwardPass::ForwardPass(Algebra& algebra, Region& program) : a_(algebra), program_(program) {
  survey(program, nullptr, 0);
}

void ForwardPass::survey(Region& region, Node* owner, int depth) {
  nestings_[&region] = {owner, depth};
  for (size_t i = 0; i < region.parameters.size(); ++i) {
    const Value parameter = region.parameters[i];
    definitions_[parameter] = {{&region, 0}};
    if (owner == nullptr || a_.shape(parameter).is_known()) continue;
    const bool is_own = owner->op == Op::while_loop && may_change_shape(*owner, i - 1);
    UnknownSizes sizes{.depth = is_own ? depth : depth_of_sizes({owner->operands[i]})};
    for (int axis = 0; axis < a_.rank(parameter); ++axis) {
      sizes.sources.push_back(is_own ? SizeSource{parameter, axis}
                                     : size_source(owner->operands[i], axis + (owner->op == Op::map ? 1 : 0)));
    }
    sizes_[parameter] = std::move(sizes);
  }
  for (size_t at = 0; at < region.nodes.size(); ++at) {
    Node& node = region.nodes[at];
    points_[&node] = {&region, at};
    if (!is_derivative_mark(node.op)) {
      for (Region& inner : node.regions) survey(inner, &node, depth + 1);
    }
    for (size_t i = 0; i < node.results.size(); ++i) {
      definitions_[node.results[i]] = {{&region, at + 1}, &node};
      note_sizes(node, i, depth);
    }
  }
}

void ForwardPass::note_sizes(const Node& node, size_t position, int depth) {
  if (a_.shape(node.results[position]).is_known()) return;
  UnknownSizes sizes = sizes_of_result(node, position, depth);
  sizes_[node.results[position]] = std::move(sizes);
}

int ForwardPass::depth_of_sizes(ValueSpan values) const {
  int depth = 0;
  for (const Value value : values) {
    if (const auto found = sizes_.find(value); found != sizes_.end()) depth = std::max(depth, found->second.depth);
  }
  return depth;
}

ForwardPass::UnknownSizes ForwardPass::sizes_of_result(const Node& node, size_t position, int depth) const {
  const Value result = node.results[position];
  const bool is_carry = node.op == Op::while_loop && position + 1 < node.operands.size();
  if (is_carry && !may_change_shape(node, position)) return sizes_.at(node.regions[0].parameters[position + 1]);

  UnknownSizes sizes{.depth = depth};
  const bool follows_shapes =
      node.regions.empty() && !has_effect(node) && node.op != Op::range && node.op != Op::nonzero;
  for (int axis = 0; axis < a_.rank(result); ++axis) {
    const bool inherits = follows_shapes && a_.shape(result)[axis] == any_dim;
    sizes.sources.push_back((inherits ? inherited_size(node, axis) : std::nullopt).value_or(SizeSource{result, axis}));
  }
  if (follows_shapes) sizes.depth = depth_of_sizes(node.operands);
  if (node.op == Op::map || (node.op == Op::while_loop && !is_carry)) {
    const Definition* limit = definition(node.operands[0]);
    const Node* count = node.op == Op::map ? &node : (limit != nullptr ? limit->node : nullptr);
    if (count != nullptr && (count->op == Op::map || count->op == Op::dim || count->op == Op::constant)) {
      const int rows = depth_of_sizes({node.regions[0].results[position]});
      sizes.depth = std::min(depth, std::max(rows, depth_of_sizes(count->operands)));
    }
  }
  return sizes;
}

std::optional<SizeSource> ForwardPass::broadcast_size(ValueSpan operands, int from_end) const {
  std::optional<SizeSource> shared;
  for (const Value operand : operands) {
    const int axis = a_.rank(operand) - from_end;
    if (axis < 0 || a_.shape(operand)[axis] != any_dim) continue;
    if (shared && *shared != size_source(operand, axis)) return std::nullopt;
    shared = size_source(operand, axis);
  }
  return shared;
}

// A reshape keeps its one unknown size, if the others have the same product.
std::optional<SizeSource> ForwardPass::inferred_size(const Node& reshape) const {
  const Shape from = a_.shape(reshape.operands[0]), to = a_.shape(reshape.result());
  const auto product = [](const Shape& shape) {
    return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
  };
  if (std::ranges::count(from, any_dim) != 1 || std::ranges::count(to, any_dim) != 1) return std::nullopt;
  if (product(from) != product(to) || product(from) == 0) return std::nullopt;
  return size_source(reshape.operands[0], static_cast<int>(std::ranges::find(from, any_dim) - from.begin()));
}

std::optional<SizeSource> ForwardPass::inherited_size(const Node& node, int axis) const {
  const int rank = a_.rank(node.result());
  if (info(node.op).kind == OpKind::elementwise) return broadcast_size(node.operands, rank - axis);
  if (const auto* type = std::get_if<NewType>(&node.attributes)) {
    const Extent& extent = type->extents[axis];
    return extent.operand < 0 ? inferred_size(node) : size_source(node.operands[extent.operand], extent.axis);
  }
  const Value first = node.operands[0];
  if (const auto* reduction = std::get_if<Reduction>(&node.attributes)) {
    for (int each = 0; each <= axis; ++each) axis += reduction->reduces(each) ? 1 : 0;
    return size_source(first, axis);
  }
  switch (node.op) {
    case Op::transpose:
      return size_source(first, node.get<Permutation>().axes[axis]);
    case Op::slice: {
      const Range& range = node.get<Window>().ranges[axis];
      return range == Range{} || range == Range{.step = -1} ? std::optional(size_source(first, axis)) : std::nullopt;
    }
    case Op::update_slice:
    case Op::scatter:
    case Op::scatter_add:
    case Op::cumsum:
      return size_source(first, axis);
    case Op::matmul:
      if (axis == rank - 2) return size_source(first, a_.rank(first) - 2);
      return broadcast_size(ValueSpan(node.operands).subspan(axis == rank - 1 ? 1 : 0), rank - axis);
    case Op::gather: {
      const int leading = node.get<Indexing>().axis;
      const int trailing = a_.rank(first) - leading - static_cast<int>(node.operands.size() - 1);
      if (axis < leading) return size_source(first, axis);
      if (axis >= rank - trailing) return size_source(first, a_.rank(first) - (rank - axis));
      return broadcast_size(ValueSpan(node.operands).subspan(1), rank - trailing - axis);
    }
    default:
      return std::nullopt;
  }
}

const Definition* ForwardPass::definition(Value value) const {
  const auto found = definitions_.find(value);
  return found == definitions_.end() ? nullptr : &found->second;
}

Node* ForwardPass::owner(const Region& region) const { return nestings_.at(&region).owner; }

SizeSource ForwardPass::size_source(Value value, int axis) const {
  const auto found = sizes_.find(value);
  return found == sizes_.end() ? SizeSource{value, axis} : found->second.sources[axis];
}

bool ForwardPass::keeps_shape(Value value) const {
  return a_.shape(value).is_known() || depth_of_sizes({value}) < nestings_.at(definition(value)->after.region).depth;
}

Value ForwardPass::insert(Point point, absl::FunctionRef<Value()> make) {
  Region made = a_.region({}, [&](ValueSpan) { return Values{make()}; });
  for (const Node& node : made.nodes) {
    for (size_t i = 0; i < node.results.size(); ++i) {
      definitions_[node.results[i]] = {point};
      note_sizes(node, i, nestings_.at(point.region).depth);
    }
  }
  std::ranges::move(made.nodes, std::back_inserter(insertions_[point.region][point.nodes]));
  return made.results.front();
}

Value ForwardPass::add_result(Node& node, ValueSpan from_regions, const Type& type) {
  for (size_t i = 0; i < from_regions.size(); ++i) node.regions[i].results.push_back(from_regions[i]);
  const Value result = node.results.emplace_back(a_.fresh(type));
  const Point point = before(node);
  definitions_[result] = {{point.region, point.nodes + 1}};
  note_sizes(node, node.results.size() - 1, nestings_.at(point.region).depth);
  return result;
}

void ForwardPass::finish() { finish(program_); }

void ForwardPass::finish(Region& region) {
  for (Node& node : region.nodes) {
    for (Region& inner : node.regions) finish(inner);
  }
  const auto added = insertions_.extract(&region);
  if (!added) return;
  std::vector<Node> nodes;
  auto next = std::make_move_iterator(region.nodes.begin());
  for (auto& [count, more] : added.mapped()) {
    const auto until = std::make_move_iterator(region.nodes.begin() + static_cast<ptrdiff_t>(count));
    nodes.insert(nodes.end(), std::exchange(next, until), until);
    std::ranges::move(more, std::back_inserter(nodes));
  }
  nodes.insert(nodes.end(), next, std::make_move_iterator(region.nodes.end()));
  region.nodes = std::move(nodes);
}

}  // namespace gyre::rt
