#include "runtime/graph/print.h"

#include <algorithm>
#include <vector>

#include "runtime/format.h"

namespace gyre::rt {
namespace {

template <class Items, class Show>
std::string comma_separated(const Items& items, Show show) {
  std::string text;
  for (const auto& item : items) text += fmt::format("{}, ", show(item));
  return text.substr(0, text.empty() ? 0 : text.size() - 2);
}

// The body of a quoted string, on one line, for both the listing and DOT.
std::string escaped(std::string_view text) {
  std::string out;
  for (const char c : text) {
    if (c == '"' || c == '\\') out += '\\';
    if (c == '\n') {
      out += "\\n";
    } else {
      out += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
    }
  }
  return out;
}

std::string value_name(Value value) { return fmt::format("%{}", static_cast<int>(value)); }

std::string range_text(const Range& range) {
  const auto bound = [](std::optional<int64_t> at) { return at ? std::to_string(*at) : ""; };
  const std::string ends = bound(range.start) + ":" + bound(range.stop);
  return range.step == 1 ? ends : fmt::format("{}:{}", ends, range.step);
}

// Says only what the result's type does not.
struct AttributeText {
  std::string operator()(std::monostate) const { return ""; }
  std::string operator()(const NewType&) const { return ""; }
  std::string operator()(const Origin&) const { return ""; }
  std::string operator()(const Axis& a) const { return fmt::format("axis={}", a.axis); }
  std::string operator()(const Label& a) const { return a.text.empty() ? "" : '"' + escaped(a.text) + '"'; }
  std::string operator()(const Slot& a) const { return fmt::format("slot={}", a.index); }
  std::string operator()(const IndexCheck& a) const { return fmt::format("size={}", a.size); }
  std::string operator()(const Progression& a) const { return a.step == 1 ? "" : fmt::format("step={}", a.step); }
  std::string operator()(const Requirement& a) const { return (*this)(Label{a.problem}); }
  std::string operator()(const Resize& a) const { return fmt::format("axis={} typical={}", a.axis, a.typical); }
  std::string operator()(const Window& a) const { return "[" + comma_separated(a.ranges, range_text) + "]"; }
  std::string operator()(const Permutation& a) const { return "axes=" + numbers(a.axes); }
  std::string operator()(const Padding& a) const {
    return "before=" + numbers(a.before) + " after=" + numbers(a.after);
  }

  std::string operator()(const Literal& a) const {
    if (a.array.size() > 8) return "[...]";
    std::string text = to_string(a.array);
    std::erase(text, '\n');
    return text;
  }
  std::string operator()(const Indexing& a) const {
    static constexpr std::array bounds = {"", " clamp", " zero", " proven"};
    return fmt::format("axis={}{}", a.axis, bounds.at(static_cast<size_t>(a.bounds)));
  }
  std::string operator()(const Reduction& a) const {
    PerAxis<int> axes;
    for (int axis = 0; axis < max_rank; ++axis) {
      if (a.reduces(axis)) axes.push_back(axis);
    }
    return "axes=" + numbers(axes);
  }
  std::string operator()(const Sorting& a) const {
    return fmt::format("{}{}",
                       a.partitions   ? "partition"
                       : a.descending ? "descending"
                                      : "ascending",
                       a.gives_positions ? " positions" : "");
  }
  std::string operator()(const Routine& a) const { return a.name; }
  std::string operator()(const Loop& a) const {
    const std::string name = (*this)(Label{a.name});
    return !a.reverse ? name : name.empty() ? "reverse" : name + " reverse";
  }
  std::string operator()(const Assembly& a) const {
    return comma_separated(a.places, [](const PerAxis<Run>& place) {
      return "[" + comma_separated(place, [](const Run& run) { return range_text(Range::of(run)); }) + "]";
    });
  }

  template <class T>
  static std::string numbers(const PerAxis<T>& items) {
    return "[" + comma_separated(items, [](T item) { return item; }) + "]";
  }
};

std::string node_title(const Node& node) {
  const std::string attributes = std::visit(AttributeText{}, node.attributes);
  return fmt::format("{}{}{}", info(node.op).name, attributes.empty() ? "" : " ", attributes);
}

std::string region_title(const Node& node, size_t region) {
  if (node.op == Op::switch_case) return fmt::format("case {}", region);
  return region == 0 ? "body" : "condition";
}

std::string typed_names(const Graph& graph, ValueSpan values) {
  return comma_separated(values,
                         [&](Value value) { return fmt::format("{}: {}", value_name(value), graph.type(value)); });
}

void list_region(const Graph& graph, const Region& region, std::string_view title, size_t depth, std::string& out) {
  const std::string outer(2 * depth, ' '), inner = outer + "  ";
  out += fmt::format("{}{}({}) {{\n", outer, title, typed_names(graph, region.parameters));
  for (const Node& node : region.nodes) {
    out += inner;
    if (!node.results.empty()) out += typed_names(graph, node.results) + " = ";
    out += node_title(node);
    if (!node.operands.empty()) out += " (" + comma_separated(node.operands, value_name) + ")";
    out += '\n';
    for (size_t i = 0; i < node.regions.size(); ++i) {
      list_region(graph, node.regions[i], region_title(node, i), depth + 2, out);
    }
  }
  out += fmt::format("{}{} ({})\n{}}}\n", inner, depth == 0 ? "return" : "yield",
                     comma_separated(region.results, value_name), outer);
}

class DotWriter {
 public:
  explicit DotWriter(const Graph& graph)
      : graph_(graph), vertex_of_(graph.types.size()), scalar_constants_(graph.types.size()) {}

  std::string text() && {
    const Region& body = graph_.body;
    draw(body, "input");
    for (size_t i = 0; i < body.results.size(); ++i) {
      edge(body.results[i], vertex(fmt::format("output {}", i), {&body.results[i], 1}, port_style));
    }
    return fmt::format(
        "digraph {{\ngraph [label=\"{}\", labelloc=t, labeljust=l, fontname=Helvetica];\n"
        "node [shape=box, fontname=Helvetica, fontsize=11];\n{}{}}}\n",
        label(graph_.name), vertices_, edges_);
  }

 private:
  static constexpr std::string_view port_style = ", style=\"rounded,filled\", fillcolor=\"#dbeafe\"";

  // Graphviz also reads HTML entities in a label.
  static std::string label(std::string_view text) {
    std::string out;
    for (const char c : escaped(text)) out += c == '&' ? "&amp;" : std::string(1, c);
    return out;
  }

  int vertex(std::string_view title, ValueSpan values, std::string_view style = "") {
    const std::string types = comma_separated(values, [&](Value value) { return graph_.type(value); });
    vertices_ +=
        fmt::format("n{} [label=\"{}{}{}\"{}];\n", next_id_, label(title), types.empty() ? "" : "\\n", types, style);
    return next_id_++;
  }

  void edge(int from, int to, std::string_view style = "") {
    edges_ += fmt::format("n{} -> n{}{};\n", from, to, style);
  }
  // A scalar constant is drawn again beside each use, since long edges to it would hide the rest.
  void edge(Value from, int to, std::string_view style = "") {
    const Node* literal = scalar_constants_[index_of(from)];
    edge(literal != nullptr ? vertex(AttributeText{}(literal->get<Literal>()), {}, ", shape=plain")
                            : vertex_of_[index_of(from)],
         to, style);
  }

  void open_cluster(std::string_view title, std::string_view style) {
    vertices_ += fmt::format("subgraph cluster_{} {{\nlabel=\"{}\"; style={};\n", next_id_++, label(title), style);
  }

  // A loop's parameters are its index and then its carries.
  void draw(const Region& region, std::string_view parameter) {
    for (size_t i = 0; i < region.parameters.size(); ++i) {
      const bool loops = parameter == "carry";
      const std::string title = loops && i == 0 ? "index" : fmt::format("{} {}", parameter, loops ? i - 1 : i);
      vertex_of_[index_of(region.parameters[i])] = vertex(title, {&region.parameters[i], 1}, port_style);
    }
    for (const Node& node : region.nodes) {
      if (!node.regions.empty()) {
        draw_control(node);
        continue;
      }
      if (node.op == Op::constant && graph_.shape(node.result()).rank() == 0) {
        scalar_constants_[index_of(node.result())] = &node;
        continue;
      }
      const int id = vertex(node_title(node), node.results, node.op == Op::constant ? ", color=gray" : "");
      for (const Value operand : node.operands) edge(operand, id);
      for (const Value result : node.results) vertex_of_[index_of(result)] = id;
    }
  }

  bool is_limited(const Node& loop) const {
    const Node* limit = scalar_constants_[index_of(loop.operands[0])];
    return limit == nullptr || to_integer(limit->get<Literal>().array) != INT64_MAX;
  }

  void draw_control(const Node& node) {
    const bool loops = node.op == Op::while_loop;
    open_cluster(node_title(node), "bold");
    for (size_t i = 0; i < node.results.size(); ++i) {
      vertex_of_[index_of(node.results[i])] = vertex(fmt::format("result {}", i), {&node.results[i], 1}, port_style);
    }
    if (node.op == Op::switch_case) edge(node.operands[0], vertex("selector", {node.operands.data(), 1}, port_style));
    for (size_t r = 0; r < node.regions.size(); ++r) {
      const Region& region = node.regions[r];
      const bool is_if = node.op == Op::switch_case && graph_.dtype(node.operands[0]) == boolean;
      open_cluster(is_if ? (r == 0 ? "false" : "true") : region_title(node, r), "dashed");
      draw(region, loops ? "carry" : "row");
      for (size_t i = loops && !is_limited(node) ? 1 : 0; i < region.parameters.size(); ++i) {
        edge(node.operands[i], vertex_of_[index_of(region.parameters[i])]);
      }
      for (size_t i = 0; i < region.results.size(); ++i) {
        const bool is_condition = loops && r == 1;
        edge(region.results[i],
             is_condition ? vertex("go on?", {}, port_style) : vertex_of_[index_of(node.results[i])]);
        if (loops && !is_condition && i + 1 < region.parameters.size()) {
          edge(region.results[i], vertex_of_[index_of(region.parameters[i + 1])], " [style=dashed, constraint=false]");
        }
      }
      vertices_ += "}\n";
    }
    vertices_ += "}\n";
  }

  const Graph& graph_;
  std::vector<int> vertex_of_;                 // by value
  std::vector<const Node*> scalar_constants_;  // likewise
  int next_id_ = 0;
  std::string vertices_;
  std::string edges_;  // last, because an edge inside a cluster would pull both of its ends in
};

}  // namespace

std::string to_string(const Graph& graph) {
  std::string text;
  for (size_t i = 0; i < graph.variables.size(); ++i) text += fmt::format("variable {}: {}\n", i, graph.variables[i]);
  for (size_t i = 0; i < graph.lists.size(); ++i) text += fmt::format("list {}: {}\n", i, graph.lists[i]);
  list_region(graph, graph.body, "graph " + escaped(graph.name), 0, text);
  return text;
}

std::string to_dot(const Graph& graph) { return DotWriter(graph).text(); }

}  // namespace gyre::rt
