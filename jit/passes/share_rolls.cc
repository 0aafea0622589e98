// A roll is a copy, and a periodic stencil has one for each neighbour. Here they share one copy of the tensor, with a
// wrapped halo around it. Each roll is then a slice of that copy, and fuses into its reader.
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <array>
#include <deque>
#include <utility>

#include "jit/passes/passes.h"
#include "jit/passes/rewriter.h"
#include "jit/report/remarks.h"

namespace gyre::compiler {
namespace {

using Offsets = std::array<int64_t, max_rank>;

constexpr int64_t min_elements = 64;  // smaller tensors roll in registers
constexpr int max_rolled_axes = 3;    // each triples the parts of the halo

// Position i of the result holds position i + offset of the original, wrapped.
struct Roll {
  Value original = Value::none;
  Offsets offsets = {};
};

// The rolls of one tensor in one region.
struct Family {
  Offsets before = {}, after = {};
  int members = 0;
  Value halo = Value::none;  // a new value, once it is made

  Shape halo_shape(Shape shape) const {
    for (int axis = 0; axis < shape.rank(); ++axis) shape[axis] += before[axis] + after[axis];
    return shape;
  }

  bool is_worth_a_halo(const Shape& shape) const {
    int axes = 0;
    for (int axis = 0; axis < shape.rank(); ++axis) axes += before[axis] + after[axis] > 0 ? 1 : 0;
    return members > 1 && axes <= max_rolled_axes && 4 * halo_shape(shape).elements() <= 3 * members * shape.elements();
  }
};

class RollFinder {
 public:
  explicit RollFinder(const rt::Graph& graph) : rolls(graph), graph_(graph), defined_(definitions(graph)) {
    for_each_node(graph.body, [&](const Node& node) {
      if (node.op == Op::concatenate) rolls[node.result()] = roll_of(node);
    });
    find_families(graph.body);
  }

  ValueMap<Roll> rolls;
  absl::flat_hash_map<Value, Family*> family_of;  // by a roll that arithmetic reads

 private:
  // A roll is the concatenation of a tensor's tail and its head.
  Roll roll_of(const Node& node) const {
    const Shape& shape = graph_.shape(node.result());
    if (node.operands.size() != 2 || shape.elements() < min_elements) return {};
    const Node *tail = defined_[node.operands[0]], *head = defined_[node.operands[1]];
    if (tail == nullptr || head == nullptr || tail->op != Op::slice || head->op != Op::slice) return {};
    const Value whole = tail->operands[0];
    if (head->operands[0] != whole || graph_.shape(whole) != shape) return {};
    const int axis = node.get<rt::Axis>().axis;
    const int64_t size = shape[axis], cut = graph_.shape(head->result())[axis];
    const auto takes = [&](const Node& part, rt::Run run) {
      Box box = whole_box(shape);
      box[axis] = run;
      return run.count == 0 || resolve(part.get<rt::Window>(), shape) == box;
    };
    if (!takes(*tail, {cut, size - cut, 1}) || !takes(*head, {0, cut, 1})) return {};

    Roll roll = rolls[whole].original != Value::none ? rolls[whole] : Roll{whole};
    const int64_t forward = (roll.offsets[axis] + cut + size) % size;
    roll.offsets[axis] = 2 * forward > size ? forward - size : forward;
    return roll;
  }

  // Any other reader needs the roll in memory anyway.
  void find_families(const rt::Region& region) {
    absl::flat_hash_set<Value> read;
    for (const Node& node : region.nodes) {
      for (const rt::Region& inner : node.regions) find_families(inner);
      if (!is_elementwise(node.op)) continue;
      for (const Value operand : node.operands) {
        if (rolls[operand].original != Value::none) read.insert(operand);
      }
    }
    absl::flat_hash_map<Value, std::vector<Value>> by_original;
    for (const Node& node : region.nodes) {
      if (node.op != Op::concatenate || !read.contains(node.result())) continue;
      by_original[rolls[node.result()].original].push_back(node.result());
    }
    for (const auto& [original, members] : by_original) add_family(graph_.shape(original), members);
  }

  void add_family(const Shape& shape, const std::vector<Value>& members) {
    Family family;
    for (const Value member : members) {
      const Offsets& offsets = rolls[member].offsets;
      family.members += offsets != Offsets{} ? 1 : 0;
      for (int axis = 0; axis < shape.rank(); ++axis) {
        family.before[axis] = std::max(family.before[axis], -offsets[axis]);
        family.after[axis] = std::max(family.after[axis], offsets[axis]);
      }
    }
    if (!family.is_worth_a_halo(shape)) return;
    Family& kept = families_.emplace_back(family);
    for (const Value member : members) family_of[member] = &kept;
  }

  const rt::Graph& graph_;
  ValueMap<const Node*> defined_;
  std::deque<Family> families_;
};

class RollSharer final : public Rewriter {
 public:
  RollSharer(const rt::Graph& graph, RollFinder& found, const CompileOptions& options)
      : Rewriter(graph), found_(found), options_(options) {}

 private:
  Values rewrite(const Node& node) override {
    if (node.op != Op::concatenate || !found_.family_of.contains(node.result())) return copy(node);
    remark(options_, node, "shares one wrapped copy with the other rolls of its tensor");
    Family& family = *found_.family_of[node.result()];
    const auto& [original, offsets] = found_.rolls[node.result()];
    if (family.halo == Value::none) family.halo = with_halo(mapped(original), family);
    Box window = whole_box(source.shape(original));
    for (size_t axis = 0; axis < window.size(); ++axis) window[axis].start = family.before[axis] + offsets[axis];
    return {slice(family.halo, window)};
  }

  Value with_halo(Value x, const Family& family) {
    const Shape shape = shape_of(x);
    std::vector<Box> sources = {whole_box(shape)}, places = sources;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const int64_t size = shape[axis], before = family.before[axis], after = family.after[axis];
      const size_t count = sources.size();
      const auto add_side = [&](int64_t from, int64_t to, int64_t width) {
        for (size_t i = 0; i < count && width > 0; ++i) {
          sources.emplace_back(Box(sources[i]))[axis] = {from, width, 1};
          places.emplace_back(Box(places[i]))[axis] = {to, width, 1};
        }
      };
      add_side(size - before, 0, before);
      add_side(0, before + size, after);
      for (size_t i = 0; i < count; ++i) places[i][axis].start = before;
    }
    Values parts;
    for (const Box& box : sources) parts.push_back(slice(x, box));
    return add(Op::assemble, parts, rt::Assembly{family.halo_shape(shape), std::move(places)});
  }

  RollFinder& found_;
  const CompileOptions& options_;
};

}  // namespace

rt::Graph share_rolls(rt::Graph graph, const CompileOptions& options) {
  if (!options.enables(Optimization::layout) || !contains(graph.body, Op::concatenate)) return graph;
  RollFinder found(graph);
  if (found.family_of.empty()) return graph;
  return RollSharer(graph, found, options).run();
}

}  // namespace gyre::compiler
