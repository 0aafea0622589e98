// Checks a decoded model, and replaces its names by slots. Whatever Gyre lacks is collected, to be reported at once.
#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "onnx/document.h"
#include "onnx/evaluator.h"
#include "onnx/operators.h"

namespace gyre::onnx {
namespace {

// An operator follows every change up to these, or refuses the attribute or dtype that the change adds. Past them,
// nobody can say what it means.
constexpr int64_t newest_opset = 29, newest_ml_opset = 5;

// Attributes that name a dtype.
constexpr std::string_view dtype_attributes = "dtype output_datatype output_dtype precision to";

bool lists(std::string_view names, std::string_view name) {
  for (const auto each : absl::StrSplit(absl::string_view(names.data(), names.size()), ' ', absl::SkipEmpty())) {
    if (std::string_view(each.data(), each.size()) == name) return true;
  }
  return false;
}

class Linker {
 public:
  explicit Linker(Document& document) : document_(document) {}

  void link(Graph& graph) {
    scopes_.emplace_back();
    for (const Port& port : graph.inputs) graph.input_slots.push_back(define(port.name));
    for (Initializer& initializer : graph.initializers) {
      // That of an input is its default value.
      const auto input = scopes_.back().slots.find(initializer.name);
      const bool is_default =
          input != scopes_.back().slots.end() && !graph.inputs.empty() && input->second <= graph.input_slots.back();
      initializer.slot = is_default ? input->second : define(initializer.name);
    }
    for (Node& node : graph.nodes) link(graph, node);
    scopes_.back().current = nullptr;
    for (const Port& port : graph.outputs) {
      graph.output_slots.push_back(use(port.name));
      if (graph.output_slots.back() == no_slot) refuse("nothing defines the output {}", quoted_text(port.name));
    }
    for (const auto& [name, slot] : scopes_.back().slots) {
      if (last_readers_[slot] != nullptr) last_readers_[slot]->last_uses.push_back(slot);
    }
    for (Initializer& initializer : graph.initializers) turn_filters(graph, initializer);
    scopes_.pop_back();
  }

 private:
  struct Scope {
    absl::flat_hash_map<std::string_view, Slot> slots;
    Node* current = nullptr;
  };

  void link(const Graph& graph, Node& node) {
    scopes_.back().current = &node;
    node.place = describe(node);
    find_definition(node);
    for (const std::string& name : node.inputs) {
      node.input_slots.push_back(use(name));
      if (node.input_slots.back() == no_slot && !name.empty()) refuse_undefined(graph, node, name);
    }
    for (auto& [name, attribute] : node.attributes) {
      if (const auto* subgraph = std::get_if<std::shared_ptr<Graph>>(&attribute)) link(**subgraph);
    }
    for (const std::string& name : node.outputs) node.output_slots.push_back(name.empty() ? no_slot : define(name));
  }

  // A convolution would make itself a copy of its filters in another order. If nothing else reads them, that is the
  // one.
  void turn_filters(const Graph& graph, Initializer& filters) {
    Node* reader = last_readers_[filters.slot];
    if (!document_.lacks.empty() || reads_[filters.slot] != 1 || reader == nullptr || reader->op != "Conv") return;
    const int rank = filters.value.rank();
    if (reader->input_slots[1] != filters.slot || std::ranges::count(graph.input_slots, filters.slot) != 0 ||
        rank < 3 || reader->get<int64_t>("group", 1) != 1)
      return;
    Integers order(rank, 0);
    std::iota(order.begin(), order.end() - 2, 2);
    order[rank - 2] = 1;
    filters.value = transpose(filters.value, order);
    reader->has_filters_last = true;
  }

  Slot define(const std::string& name) {
    const auto slot = static_cast<Slot>(document_.slots++);
    if (!scopes_.back().slots.emplace(name, slot).second) refuse("{} is defined twice", quoted_text(name));
    last_readers_.push_back(scopes_.back().current);
    reads_.push_back(0);
    return slot;
  }

  // A value that a subgraph reads must last until the subgraph's node is done.
  Slot use(const std::string& name) {
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend() && !name.empty(); ++scope) {
      if (const auto found = scope->slots.find(name); found != scope->slots.end()) {
        last_readers_[found->second] = scope->current;
        ++reads_[found->second];
        return found->second;
      }
    }
    return no_slot;
  }

  [[noreturn]] static void refuse_undefined(const Graph& graph, const Node& node, const std::string& name) {
    const bool comes_later = std::ranges::any_of(
        graph.nodes, [&](const Node& other) { return std::ranges::count(other.outputs, name) > 0; });
    refuse("{} reads {}, {}", describe(node), quoted_text(name),
           comes_later ? "which is defined later: the graph has a cycle, or is not sorted" : "which nothing defines");
  }

  void find_definition(Node& node) {
    ++document_.operator_counts[node.op];
    node.definition = node.calls_function ? &function_call : find_operator(node.op);
    if (node.definition == nullptr) return lack("operator " + quoted_text(node.op));
    const Operator& definition = *node.definition;
    const int64_t newest = node.op.starts_with("ai.onnx.ml.") ? newest_ml_opset : newest_opset;
    if (node.opset > newest && !node.calls_function)
      return lack(fmt::format("opset {} (the newest is {})", node.opset, newest));
    if (node.opset < definition.since) return lack(fmt::format("{} in opset {}", node.op, node.opset));
    for (const auto& [name, attribute] : node.attributes) {
      if (!lists(definition.attributes, name)) lack(fmt::format("attribute {} of {}", quoted_text(name), node.op));
      const int64_t* code = lists(dtype_attributes, name) ? std::get_if<int64_t>(&attribute) : nullptr;
      if (code != nullptr && *code != 0 && !dtype_of_code(*code)) lack(name_of_code(*code) + " tensors");
    }
    try {
      if (std::string what = definition.lacks != nullptr ? definition.lacks(node) : ""; !what.empty()) lack(what);
      if (definition.prepare != nullptr && document_.lacks.empty()) node.prepared = definition.prepare(node);
    } catch (const Error&) {
      rethrow_in("in " + node.place);
    }
    if (definition.role == Role::draws && !document_.random)
      document_.random = {Variable(int64_t{0}, "random draws"), std::random_device()()};
    const auto [fewest, most] = definition.inputs;
    const auto given = std::ssize(node.inputs);
    if (given < fewest || given > most) {
      refuse("{} has {} inputs, and takes at {} {}", describe(node), given, given < fewest ? "least" : "most",
             given < fewest ? fewest : most);
    }
    if (node.outputs.empty()) refuse("{} has no outputs", describe(node));
  }

  void lack(std::string what) { document_.lacks.insert(std::move(what)); }

  Document& document_;
  std::vector<Scope> scopes_;
  std::vector<Node*> last_readers_;  // by slot; null for a value that must outlast its graph's nodes
  std::vector<int> reads_;           // by slot
};

// Finds the outputs that only decide an If or a Loop, for which any shape of one element will do. It goes backwards,
// so it meets every reader of a value before the node that gives it. `is_read` is by slot.
void find_conditions(Graph& graph, const std::vector<bool>& is_only_tested, std::vector<bool>& is_read) {
  for (size_t i = 0; i < graph.output_slots.size(); ++i) {
    if (i >= is_only_tested.size() || !is_only_tested[i]) is_read[graph.output_slots[i]] = true;
  }
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    for (const Slot slot : node->output_slots) node->is_only_tested.push_back(slot == no_slot || !is_read[slot]);
    const bool is_if = node->op == "If", is_loop = node->op == "Loop";
    for (auto& [name, attribute] : node->attributes) {
      if (const auto* subgraph = std::get_if<std::shared_ptr<Graph>>(&attribute))
        find_conditions(**subgraph, is_if ? node->is_only_tested : std::vector{is_loop}, is_read);
    }
    if (is_if || (node->is_only_tested[0] && lists("And Cast Identity Not Or", node->op))) continue;
    for (size_t i = 0; i < node->input_slots.size(); ++i) {
      if (node->input_slots[i] != no_slot && (!is_loop || i != 1)) is_read[node->input_slots[i]] = true;
    }
  }
}

}  // namespace

void link(Document& document) {
  Linker(document).link(document.graph);
  if (!document.lacks.empty()) refuse<Unsupported>("Gyre does not support {}", absl::StrJoin(document.lacks, ", "));
  for (const Port& port : document.graph.inputs) {
    if (!port.dtype) refuse("input {} has no element type", quoted_text(port.name));
  }
  std::vector<bool> is_read(document.slots);
  find_conditions(document.graph, {}, is_read);
}

}  // namespace gyre::onnx
