#include "onnx/save/regions.h"

#include <algorithm>
#include <utility>

namespace gyre::onnx {
namespace {

using rt::Op;
using Specs = std::vector<Spec>;

const Spec boolean_scalar = {{}, boolean};

template <class T>
std::vector<T> joined(std::vector<T> front, const std::vector<T>& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

class RegionWriter {
 public:
  RegionWriter(const rt::Graph& graph, CellValues& cells, Writer& out)
      : graph_(graph), cells_(cells), out_(out), names_(graph.types.size()) {}

  // The region's results.
  Names write(const rt::Region& region, const Names& arguments) {
    bind(region.parameters, arguments);
    for (const rt::Node& node : region.nodes) bind(node.results, write(node));
    return names_of(region.results);
  }

 private:
  void bind(const rt::Values& values, const Names& names) {
    for (size_t i = 0; i < values.size(); ++i) names_[rt::index_of(values[i])] = names[i];
  }

  Names names_of(rt::ValueSpan values) const {
    Names names;
    for (const rt::Value value : values) names.push_back(names_[rt::index_of(value)]);
    return names;
  }

  Specs types_of(rt::ValueSpan values) const {
    Specs types;
    for (const rt::Value value : values) types.push_back(graph_.type(value));
    return types;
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
    const std::map<Cell, Name> before = cells_.values;
    auto graph = out_.subgraph(name, fill);
    cells_.values = before;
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
        if (std::holds_alternative<rt::Slot>(node.attributes)) return cells_.access(node, operands);
        return {spell_movement(out_, {graph_, node, operands})};
    }
  }

  Names write_if(const Name& condition, const Specs& types, const Cells& changed, Callback<Names(bool)> branch) {
    const auto graph_of = [&](bool which) {
      return subgraph(which ? "then" : "else", [&] {
        const Names results = branch(which);
        declare_outputs(joined(results, cells_.names_of(changed)), joined(types, cells_.types_of(changed)));
      });
    };
    const Attributes branches = {{"then_branch", graph_of(true)}, {"else_branch", graph_of(false)}};
    if (types.empty() && changed.empty()) return {};
    Names results = out_.op_with_outputs("If", {condition}, types.size() + changed.size(), branches);
    cells_.take(changed, results);
    return results;
  }

  Names write_switch(const rt::Node& node, const Name& selector) {
    const DType dtype = graph_.dtype(node.operands[0]);
    const Specs types = types_of(node.results);
    const Cells changed = cells_.changed_in(node.regions);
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

  // `inputs` are the count, the condition and the carries. `trip` takes the index and the carries, and gives the next
  // carries and the rows; a loop with a condition has that in front of them.
  Names write_loop(const rt::Node& node, const Names& inputs, const Specs& carries,
                   Callback<Names(const Names&)> trip) {
    const LoopCells state = cells_.plan_loop(node);
    const Specs all_carries = joined(cells_.types_of(state.carried), carries);
    Specs rows = types_of(rt::ValueSpan(node.regions[0].results).subspan(carries.size()));
    for (const Cell cell : state.appended) rows.push_back(graph_.lists[cell.index]);
    const auto body = subgraph("body", [&] {
      const Name index = out_.input(out_.fresh("index"), {{}, i64});
      const Name goes_on = out_.input(out_.fresh("goes_on"), boolean_scalar);
      Names carried = declare_inputs(cells_.types_of(state.carried));
      cells_.take(state.carried, carried);
      Names results = trip(joined({index}, declare_inputs(carries)));
      if (inputs[1].empty()) results.insert(results.begin(), goes_on);
      const Names changed = cells_.names_of(state.carried);
      results.insert(results.begin() + 1, changed.begin(), changed.end());
      declare_outputs(joined(results, cells_.names_of(state.appended)),
                      joined(joined({boolean_scalar}, all_carries), rows));
    });
    if (all_carries.empty() && rows.empty()) return {};

    Names all_inputs = inputs;
    const Names before = cells_.names_of(state.carried);
    all_inputs.insert(all_inputs.begin() + 2, before.begin(), before.end());
    Names results = out_.op_with_outputs("Loop", all_inputs, all_carries.size() + rows.size(), {{"body", body}});
    const Names earlier = cells_.names_of(state.appended);
    cells_.take(state.appended, results);
    for (size_t i = 0; i < earlier.size(); ++i) {
      Name& list = cells_.values[state.appended[i]];
      list = out_.concatenate({earlier[i], list}, 0);
    }
    std::ranges::rotate(results, results.begin() + std::ssize(before));
    cells_.take(state.carried, results);
    return results;
  }

  // The condition is evaluated only where a trip could follow.
  Name write_condition(const rt::Node& node, const Name& limit, const Names& arguments) {
    const rt::Region& condition = node.regions[1];
    if (limit == out_.number(INT64_MAX)) return write(condition, arguments)[0];
    const auto branch = [&](bool may) {
      return may ? write(condition, arguments) : Names{out_.number(false, boolean)};
    };
    return write_if(out_.op("Less", {arguments[0], limit}), {boolean_scalar}, cells_.changed_in({&condition, 1}),
                    branch)[0];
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
  CellValues& cells_;
  Writer& out_;
  Names names_;  // by value
};

}  // namespace

Names write_body(const rt::Graph& graph, const Names& inputs, CellValues& cells, Writer& out) {
  return RegionWriter(graph, cells, out).write(graph.body, inputs);
}

}  // namespace gyre::onnx
