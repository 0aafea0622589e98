// Shrinks a failing program by edits that keep its graph valid. The main one turns a value into an input, which
// regions can see from any depth, so that all the work behind the value dies.
#include <algorithm>
#include <optional>

#include "tests/compiler/random_data.h"
#include "tests/fuzz/program.h"

namespace gyre::test {
namespace {

using rt::Node;
using rt::Op;
using rt::Region;
using rt::Value;

template <class Sequence>
auto take_out(Sequence& sequence, size_t i) {
  auto element = std::move(sequence[i]);
  sequence.erase(sequence.begin() + static_cast<ptrdiff_t>(i));
  return element;
}

void drop_dead_nodes(Region& region, std::vector<bool>& live) {
  for (const Value result : region.results) live[index_of(result)] = true;
  for (size_t i = region.nodes.size(); i-- > 0;) {
    Node& node = region.nodes[i];
    if (!has_effect(node) && std::ranges::none_of(node.results, [&](Value x) { return live[index_of(x)]; })) {
      take_out(region.nodes, i);
      continue;
    }
    for (const Value operand : node.operands) live[index_of(operand)] = true;
    for (Region& inner : node.regions) drop_dead_nodes(inner, live);
  }
}

void drop_dead_code(Call& call) {
  std::vector<bool> live(call.graph.types.size());
  drop_dead_nodes(call.graph.body, live);
  for (size_t i = call.inputs.size(); i-- > 0;) {
    if (live[index_of(call.graph.body.parameters[i])]) continue;
    take_out(call.graph.body.parameters, i);
    take_out(call.inputs, i);
  }
}

void replace_uses(Region& region, Value old, Value replacement) {
  std::ranges::replace(region.results, old, replacement);
  for (Node& node : region.nodes) {
    std::ranges::replace(node.operands, old, replacement);
    for (Region& inner : node.regions) replace_uses(inner, old, replacement);
  }
}

// The edits of one program, numbered. Each method counts off the edits that it offers, and makes the one asked for.
class Editor {
 public:
  Editor(const Program& original, int wanted) : original_(original), program_(original), wanted_(wanted) {}

  std::optional<Program> edited() && {
    if (!plainer_options() && !fewer_outputs() && !edit(program_.call.graph.body)) return std::nullopt;
    drop_dead_code(program_.call);
    return std::move(program_);
  }

 private:
  bool is_wanted(bool applies = true) { return applies && wanted_-- == 0; }
  rt::Graph& graph() { return program_.call.graph; }

  bool plainer_options() {
    compiler::CompileOptions& options = program_.options;
    const compiler::Target host = *compiler::Target::host();
    if (is_wanted(options.target.vector_registers != host.vector_registers)) return options.target = host, true;
    if (is_wanted(options.thresholds != compiler::Thresholds{})) return options.thresholds = {}, true;
    for (size_t i = 0; i < options.disabled.size(); ++i) {
      if (is_wanted(options.disabled[i])) return options.disabled.reset(i), true;
    }
    return false;
  }

  // Drops an output, or moves it back to an operand of the node that makes it.
  bool fewer_outputs() {
    rt::Values& outputs = graph().body.results;
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (is_wanted()) return take_out(outputs, i), true;
      for (const Node& node : graph().body.nodes) {
        if (std::ranges::count(node.results, outputs[i]) == 0) continue;
        for (const Value operand : node.operands) {
          if (is_wanted(!program_.facts[index_of(operand)].approximate)) return outputs[i] = operand, true;
        }
      }
    }
    return false;
  }

  bool edit(Region& region) {
    for (size_t i = region.nodes.size(); i-- > 0;) {
      Node& node = region.nodes[i];
      if (node.op == Op::constant) continue;
      if (is_wanted()) {
        for (const Value result : take_out(region.nodes, i).results) make_input(result);
        return true;
      }
      if (bypass(region, i) || fewer_results(node)) return true;
      for (Region& inner : node.regions) {
        if (edit(inner)) return true;
      }
    }
    return false;
  }

  // Puts an operand in the place of a result, where it keeps the result's Facts.
  bool bypass(Region& region, size_t i) {
    const Node& node = region.nodes[i];
    if (node.results.size() != 1) return false;
    const Value result = node.result();
    for (const Value operand : node.operands) {
      const Facts &has = program_.facts[index_of(operand)], &needs = program_.facts[index_of(result)];
      const bool suits = graph().type(operand) == graph().type(result) && has.bound <= needs.bound &&
                         has.rounded <= needs.rounded && has.unsigned_zeros <= needs.unsigned_zeros && !has.approximate;
      if (is_wanted(suits)) return take_out(region.nodes, i), replace_uses(region, result, operand), true;
    }
    return false;
  }

  // Drops a carry, a stack, a branch's result, a map's operand or a loop's condition.
  bool fewer_results(Node& node) {
    const bool is_loop = node.op == Op::while_loop;
    if (node.regions.empty()) return false;
    if (is_wanted(is_loop && node.regions.size() == 2)) return node.regions.pop_back(), true;
    for (size_t i = 0; i < node.results.size(); ++i) {
      if (!is_wanted()) continue;
      make_input(take_out(node.results, i));
      for (size_t r = 0; r < (is_loop ? 1 : node.regions.size()); ++r) take_out(node.regions[r].results, i);
      if (is_loop && i + 1 < node.operands.size()) drop_operand(node, i + 1);
      return true;
    }
    for (size_t i = 0; i < node.operands.size(); ++i) {
      if (is_wanted(node.op == Op::map && node.operands.size() > 1)) return drop_operand(node, i), true;
    }
    return false;
  }

  void drop_operand(Node& node, size_t i) {
    take_out(node.operands, i);
    for (Region& region : node.regions) make_input(take_out(region.parameters, i));
  }

  void make_input(Value value) {
    graph().body.parameters.push_back(value);
    program_.call.inputs.push_back(contents_of(value));
  }

  // What the interpreter gives it, or else small numbers.
  rt::Array contents_of(Value value) {
    Call probe = original_.call;
    const auto defines = [&](const Node& node) { return std::ranges::count(node.results, value) != 0; };
    std::vector<Node>& nodes = probe.graph.body.nodes;
    if (const auto node = std::ranges::find_if(nodes, defines); node != nodes.end()) {
      nodes.erase(node + 1, nodes.end());
      probe.graph.body.results = {value};
      if (const Outcome outcome = run_interpreted(probe); outcome.error.empty()) return outcome.outputs[0];
    }
    Random random(index_of(value));
    const bool is_single = graph().shape(value).elements() == 1;  // often an index, or a divisor
    const auto most = static_cast<int64_t>(std::min(program_.facts[index_of(value)].bound, is_single ? 1.0 : 2.0));
    return whole_numbers(random, graph().type(value), 0, most);
  }

  const Program& original_;
  Program program_;
  int wanted_;
};

}  // namespace

Program shrink(Program program, const std::function<bool(const Program&)>& still_fails) {
  for (bool progressed = true; std::exchange(progressed, false);) {
    for (int number = 0; std::optional<Program> smaller = Editor(program, number).edited();) {
      if (still_fails(*smaller)) {
        std::swap(program, *smaller);
        progressed = true;
      } else {
        ++number;
      }
    }
  }
  return program;
}

}  // namespace gyre::test
