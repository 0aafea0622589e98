// A traced graph as an ONNX model. ONNX has no state, so each variable and each TensorArray becomes a value that is
// threaded through the loops and branches that change it.
#include <gyre/creation.h>

#include <algorithm>
#include <set>

#include "frontend/bridge.h"
#include "onnx/metadata.h"
#include "onnx/save/writer.h"

namespace gyre::onnx {
namespace {

using rt::Op;

// A variable, or a list held as the stack of its elements.
struct Cell {
  bool is_list;
  int index;
  auto operator<=>(const Cell&) const = default;
};

using Cells = std::vector<Cell>;
using Specs = std::vector<Spec>;

const Spec boolean_scalar = {{}, boolean};

Cell cell_of(const rt::Node& node) {
  return {node.op != Op::read_variable && node.op != Op::assign_variable, node.get<rt::Slot>().index};
}

std::string place_of(const rt::Node& node) {
  const rt::Location& where = node.where;
  return where.line() == 0 ? where.file_name() : fmt::format("{}:{}", where.file_name(), where.line());
}

bool changes_cell(Op op) {
  return op == Op::assign_variable || op == Op::list_clear || op == Op::list_push || op == Op::list_write;
}

// How the nodes of some regions, nested ones included, use each cell.
struct CellUses {
  std::map<Cell, int> counts;
  std::set<Cell> changed;

  void add(const rt::Region& region) {
    for (const rt::Node& node : region.nodes) {
      for (const rt::Region& inner : node.regions) add(inner);
      if (std::holds_alternative<rt::Slot>(node.attributes)) ++counts[cell_of(node)];
      if (changes_cell(node.op)) changed.insert(cell_of(node));
    }
  }
};

// A function clears each list of its own, and mostly before it uses it. A derivative may first ask for its size.
struct ListScopes {
  std::set<int> own;
  std::set<int> used_uncleared;

  void add(const rt::Region& region, std::set<int> cleared = {}) {
    for (const rt::Node& node : region.nodes) {
      for (const rt::Region& inner : node.regions) add(inner, cleared);
      if (!std::holds_alternative<rt::Slot>(node.attributes) || !cell_of(node).is_list) continue;
      const int list = cell_of(node).index;
      if (node.op == Op::list_clear) own.insert(list), cleared.insert(list);
      if (!cleared.contains(list)) used_uncleared.insert(list);
    }
  }
};

template <class T>
std::vector<T> joined(std::vector<T> front, const std::vector<T>& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

class Saver {
 public:
  Saver(const rt::Graph& graph, Writer& out) : graph_(graph), out_(out), names_(graph.types.size()) {
    ListScopes lists;
    lists.add(graph.body);
    for (const int list : lists.used_uncleared) {
      if (lists.own.contains(list)) cells[{true, list}] = empty_list(list);
    }
  }

  // The region's results.
  Names write(const rt::Region& region, const Names& arguments) {
    bind(region.parameters, arguments);
    for (const rt::Node& node : region.nodes) bind(node.results, write(node));
    return names_of(region.results);
  }

  std::map<Cell, Name> cells;  // the value that each has at this point of the program

 private:
  // Where a Loop's cells go. A list that each trip appends to once, and does nothing else with, is a scan output. That
  // takes linear time, where a carried list takes quadratic.
  struct LoopCells {
    Cells carried;
    Cells appended;
  };

  Name empty_list(int list) {
    return out_.constant(zeros(Shape{0} + graph_.lists[list].shape, graph_.lists[list].dtype));
  }

  void bind(const rt::Values& values, const Names& names) {
    for (size_t i = 0; i < values.size(); ++i) names_[rt::index_of(values[i])] = names[i];
  }

  Names names_of(rt::ValueSpan values) const {
    Names names;
    for (const rt::Value value : values) names.push_back(names_[rt::index_of(value)]);
    return names;
  }
  Names names_of(const Cells& some) const {
    Names names;
    for (const Cell cell : some) names.push_back(cells.at(cell));
    return names;
  }

  Specs types_of(rt::ValueSpan values) const {
    Specs types;
    for (const rt::Value value : values) types.push_back(graph_.type(value));
    return types;
  }
  Specs types_of(const Cells& some) const {
    Specs types;
    for (const Cell cell : some) {
      types.push_back(cell.is_list ? graph_.lists[cell.index] : graph_.variables[cell.index]);
      if (cell.is_list) types.back().shape = Shape{any_dim} + types.back().shape;
    }
    return types;
  }

  // Makes the last of `names` the values of these cells, and removes them.
  void take_cells(const Cells& some, Names& names) {
    const size_t first = names.size() - some.size();
    for (size_t i = 0; i < some.size(); ++i) cells[some[i]] = names[first + i];
    names.resize(first);
  }

  // Those that exist before the node and that it may change.
  Cells changed_by(const rt::Node& node, CellUses& uses) const {
    for (const rt::Region& region : node.regions) uses.add(region);
    Cells changed;
    std::ranges::copy_if(uses.changed, std::back_inserter(changed), [&](Cell cell) { return cells.contains(cell); });
    return changed;
  }
  Cells changed_by(const rt::Node& node) const {
    CellUses uses;
    return changed_by(node, uses);
  }

  Names declare_inputs(const Specs& types) {
    Names names;
    for (const Spec& type : types) names.push_back(out_.input(out_.fresh("carried"), type));
    return names;
  }
  void declare_outputs(const Names& names, const Specs& types) {
    for (size_t i = 0; i < names.size(); ++i) out_.output(out_.fresh("result"), types[i], names[i]);
  }

  // What it does to the cells stays inside it.
  std::shared_ptr<Graph> subgraph(const std::string& name, Callback<void()> fill) {
    const std::map<Cell, Name> before = cells;
    auto graph = out_.subgraph(name, fill);
    cells = before;
    return graph;
  }

  Names write(const rt::Node& node) {
    const Names operands = names_of(node.operands);
    switch (node.op) {
      case Op::while_loop:
        return write_while(node, operands);
      case Op::map:
        return write_map(node, operands);
      case Op::switch_case:
        return write_switch(node, operands[0]);
      case Op::check:
      case Op::print:
        refuse<Unsupported>("save: ONNX cannot express {} ({}, at {})", node.op == Op::check ? "check" : "print",
                            quoted_text(node.get<rt::Label>().text), place_of(node));
      case Op::routine:
        refuse<Unsupported>("save: ONNX cannot express {} (at {})", node.get<rt::Routine>().name, place_of(node));
      default:
        if (std::holds_alternative<rt::Slot>(node.attributes)) return write_access(node, operands);
        return {spell_movement(out_, {graph_, node, operands})};
    }
  }

  Names write_access(const rt::Node& node, const Names& operands) {
    const Cell cell = cell_of(node);
    if (node.op != Op::list_clear && !cells.contains(cell)) {
      refuse<Unsupported>("save: ONNX cannot express a captured TensorArray (at {}); create it in the function",
                          place_of(node));
    }
    const auto as_row = [&](const Name& x) { return out_.op("Unsqueeze", {x, out_.integers({0})}); };
    Name& value = cells[cell];
    switch (node.op) {
      case Op::assign_variable:
        value = operands[0];
        return {};
      case Op::list_clear:
        value = empty_list(cell.index);
        return {};
      case Op::list_push:
        value = appended_.contains(&node) ? operands[0] : out_.concatenate({value, as_row(operands[0])}, 0);
        return {};
      case Op::list_write:
        value = out_.op("ScatterND", {value, as_row(operands[0]), operands[1]});
        return {};
      case Op::list_read:
        return {out_.op("Gather", {value, operands[0]})};
      case Op::list_size:
        return {out_.size_along(value, 0)};
      default:
        return {value};
    }
  }

  Names write_if(const Name& condition, const Specs& types, const Cells& changed, Callback<Names(bool)> branch) {
    const auto graph_of = [&](bool which) {
      return subgraph(which ? "then" : "else", [&] {
        const Names results = branch(which);
        declare_outputs(joined(results, names_of(changed)), joined(types, types_of(changed)));
      });
    };
    const Attributes branches = {{"then_branch", graph_of(true)}, {"else_branch", graph_of(false)}};
    if (types.empty() && changed.empty()) return {};
    Names results = out_.op_with_outputs("If", {condition}, types.size() + changed.size(), branches);
    take_cells(changed, results);
    return results;
  }

  Names write_switch(const rt::Node& node, const Name& selector) {
    const DType dtype = graph_.dtype(node.operands[0]);
    const Specs types = types_of(node.results);
    const Cells changed = changed_by(node);
    if (dtype == boolean) {
      return write_if(selector, types, changed,
                      [&](bool which) { return write(node.regions[branch_index(node, which)], {}); });
    }
    // A binary search keeps the nesting shallow.
    const auto search = [&](const auto& self, const Name& choice, size_t first, size_t last) -> Names {
      if (last - first == 1) return write(node.regions[first], {});
      const size_t middle = (first + last) / 2;
      return write_if(out_.op("Less", {choice, out_.number(middle, dtype)}), types, changed,
                      [&](bool below) { return self(self, choice, below ? first : middle, below ? middle : last); });
    };
    const Name is_negative = out_.op("Less", {selector, out_.number(0, dtype)});
    return search(search, out_.where(is_negative, out_.number(node.regions.size(), dtype), selector), 0,
                  node.regions.size());
  }

  LoopCells sort_cells(const rt::Node& node) {
    CellUses uses;
    LoopCells sorted{changed_by(node, uses)};
    for (const rt::Node& inner : node.regions[0].nodes) {
      if (inner.op != Op::list_push || uses.counts[cell_of(inner)] > 1 ||
          std::erase(sorted.carried, cell_of(inner)) == 0)
        continue;
      sorted.appended.push_back(cell_of(inner));
      appended_.insert(&inner);
    }
    return sorted;
  }

  // `inputs` are the count, the condition and the carries. `trip` takes the index and the carries, and gives the next
  // carries and the rows; a loop with a condition has that in front of them.
  Names write_loop(const rt::Node& node, const Names& inputs, const Specs& carries,
                   Callback<Names(const Names&)> trip) {
    const LoopCells state = sort_cells(node);
    const Specs all_carries = joined(types_of(state.carried), carries);
    Specs rows = types_of(rt::ValueSpan(node.regions[0].results).subspan(carries.size()));
    for (const Cell cell : state.appended) rows.push_back(graph_.lists[cell.index]);
    const auto body = subgraph("body", [&] {
      const Name index = out_.input(out_.fresh("index"), {{}, i64});
      const Name goes_on = out_.input(out_.fresh("goes_on"), boolean_scalar);
      Names carried = declare_inputs(types_of(state.carried));
      take_cells(state.carried, carried);
      Names results = trip(joined({index}, declare_inputs(carries)));
      if (inputs[1].empty()) results.insert(results.begin(), goes_on);
      const Names changed = names_of(state.carried);
      results.insert(results.begin() + 1, changed.begin(), changed.end());
      declare_outputs(joined(results, names_of(state.appended)), joined(joined({boolean_scalar}, all_carries), rows));
    });
    if (all_carries.empty() && rows.empty()) return {};

    Names all_inputs = inputs;
    const Names before = names_of(state.carried);
    all_inputs.insert(all_inputs.begin() + 2, before.begin(), before.end());
    Names results = out_.op_with_outputs("Loop", all_inputs, all_carries.size() + rows.size(), {{"body", body}});
    const Names earlier = names_of(state.appended);
    take_cells(state.appended, results);
    for (size_t i = 0; i < earlier.size(); ++i) {
      cells[state.appended[i]] = out_.concatenate({earlier[i], cells[state.appended[i]]}, 0);
    }
    std::ranges::rotate(results, results.begin() + std::ssize(before));
    take_cells(state.carried, results);
    return results;
  }

  // The condition is evaluated only where a trip could follow.
  Name write_condition(const rt::Node& node, const Name& limit, const Names& arguments) {
    const rt::Region& condition = node.regions[1];
    if (limit == out_.number(INT64_MAX)) return write(condition, arguments)[0];
    CellUses uses;
    uses.add(condition);
    std::erase_if(uses.changed, [&](Cell cell) { return !cells.contains(cell); });
    const auto branch = [&](bool may) {
      return may ? write(condition, arguments) : Names{out_.number(false, boolean)};
    };
    return write_if(out_.op("Less", {arguments[0], limit}), {boolean_scalar},
                    {uses.changed.begin(), uses.changed.end()}, branch)[0];
  }

  Names write_while(const rt::Node& node, const Names& operands) {
    const Name& limit = operands[0];
    const Names initial(operands.begin() + 1, operands.end());
    const bool has_condition = node.regions.size() > 1, is_reversed = node.get<rt::Loop>().reverse;
    const auto index_of_trip = [&](const Name& count) {
      return is_reversed ? out_.op("Sub", {out_.op("Sub", {limit, out_.number(1)}), count}) : count;
    };
    const auto goes_on = [&](const Name& count, const Names& carries) {
      return write_condition(node, limit, joined({count}, carries));
    };
    const auto trip = [&](Names arguments) {
      const Name count = std::exchange(arguments[0], index_of_trip(arguments[0]));
      const Names results = write(node.regions[0], arguments);
      return has_condition ? joined({goes_on(out_.op("Add", {count, out_.number(1)}), results)}, results) : results;
    };
    const Name starts = has_condition ? goes_on(out_.number(0), initial) : "";
    const Specs carries = types_of(rt::ValueSpan(node.regions[0].parameters).subspan(1));
    Names results = write_loop(node, joined({limit, starts}, initial), carries, trip);
    for (size_t i = initial.size(); i < results.size() && is_reversed; ++i) results[i] = out_.flip(results[i], 0);
    return results;
  }

  Names write_map(const rt::Node& node, const Names& operands) {
    return write_loop(node, {out_.size_along(operands[0], 0), ""}, {}, [&](const Names& index) {
      Names rows;
      for (const Name& each : operands) rows.push_back(out_.op("Gather", {each, index[0]}));
      return write(node.regions[0], rows);
    });
  }

  const rt::Graph& graph_;
  Writer& out_;
  Names names_;                         // by value
  std::set<const rt::Node*> appended_;  // pushes whose element is a scan output
};

Names port_names(Writer& out, Names given, std::string_view kind, size_t count) {
  if (!given.empty() && given.size() != count) {
    refuse<ValueError>("save: there are {} names for {} {}s", given.size(), count, kind);
  }
  for (const Name& name : given) {
    if (name.empty() || !out.reserve(name))
      refuse<ValueError>("save: the name {} is empty or used twice", quoted_text(name));
  }
  return given;
}

Document document_of(const ConcreteFunctionBase& function, const SaveOptions& options) {
  const rt::Graph& graph = bridge::graph_of(function);
  const rt::Region& body = graph.body;
  Document document{.graph = {.name = graph.name}, .opset = saved_opset};
  Writer out(document.graph);
  Names inputs = port_names(out, options.input_names, "input", body.parameters.size());
  Names outputs = port_names(out, options.output_names, "output", body.results.size());
  while (inputs.size() < body.parameters.size()) inputs.push_back(out.fresh(fmt::format("input_{}", inputs.size())));
  while (outputs.size() < body.results.size()) outputs.push_back(out.fresh(fmt::format("output_{}", outputs.size())));
  for (size_t i = 0; i < inputs.size(); ++i) out.input(inputs[i], graph.type(body.parameters[i]));

  Saver saver(graph, out);
  std::vector<SavedVariable> saved;
  for (const Variable& variable : function.variables()) {
    const Name input = out.input(out.fresh(variable.name().empty() ? "variable" : variable.name()), variable.spec());
    document.graph.initializers.push_back({input, variable.value()});
    saver.cells[{false, static_cast<int>(saved.size())}] = input;
    saved.push_back({variable.name(), input});
  }
  const Names results = saver.write(body, inputs);
  for (size_t i = 0; i < outputs.size(); ++i) out.output(outputs[i], graph.type(body.results[i]), results[i]);
  for (int i = 0; i < std::ssize(saved); ++i) {
    const Name& last = saver.cells.at({false, i});
    if (last != saved[i].input)
      out.output(saved[i].output = out.fresh(saved[i].input + "_next"), graph.variables[i], last);
  }
  if (document.graph.outputs.empty()) refuse<Unsupported>("save: ONNX cannot express a function that gives nothing");
  write_metadata(saved, document);
  return document;
}

}  // namespace

void save(const ConcreteFunctionBase& function, const std::filesystem::path& path, const SaveOptions& options) {
  bridge::outside_trace([&] { frontend::replace_file(path, {encode_model(document_of(function, options))}); });
}

}  // namespace gyre::onnx
