// A value lives from its step to its last reader's, and only the region that owns it can end that. A loop's body owns
// its carries but nothing that it captures, and each arm of a branch is given the values that die with the branch.
#include "jit/buffers/lifetimes.h"

#include <algorithm>
#include <utility>

namespace gyre::compiler {

void Lifetime::add(int first, int last) {
  auto* from = std::ranges::lower_bound(spans_, first - 1, {}, &Span::last);
  auto* to = from;
  for (; to != spans_.end() && to->first <= last + 1; ++to) {
    first = std::min(first, to->first);
    last = std::max(last, to->last);
  }
  spans_.insert(spans_.erase(from, to), {first, last});
}

void Lifetime::add(const Lifetime& other) {
  for (const auto [first, last] : other.spans_) add(first, last);
}

bool Lifetime::overlaps(int first, int last) const {
  const auto* span = std::ranges::lower_bound(spans_, first, {}, &Span::last);
  return span != spans_.end() && span->first <= last;
}

bool Lifetime::overlaps(const Lifetime& other) const {
  if (other.spans_.size() > spans_.size()) return other.overlaps(*this);
  return std::ranges::any_of(other.spans_, [&](Span span) { return overlaps(span.first, span.last); });
}

namespace {

class LifetimeFinder {
 public:
  LifetimeFinder(const rt::Graph& graph, const Schedule& schedule, const CompileOptions& options, BufferPlan& plan)
      : graph_(graph),
        schedule_(schedule),
        options_(options),
        plan_(plan),
        found_{.last_reader = ValueMap<const Node*>(graph)},
        lives_(graph),
        is_updated_(graph) {}

  Lifetimes run() && {
    const rt::Region& body = graph_.body;
    for (int i = 0; i < std::ssize(graph_.variables); ++i) add_buffer(graph_.variables[i], Buffer::Kind::variable, i);
    BufferIds outputs;
    for (int i = 0; i < std::ssize(body.results); ++i) {
      outputs.push_back(add_buffer(graph_.type(body.results[i]), Buffer::Kind::output, i));
    }
    for (const auto [input, output] : options_.shared_buffers)
      plan_.buffer_of[body.parameters[input]] = outputs[output];
    for (int i = 0; i < std::ssize(body.parameters); ++i) {
      BufferId& buffer = plan_.buffer_of[body.parameters[i]];
      if (buffer == no_buffer) buffer = add_buffer(graph_.type(body.parameters[i]), Buffer::Kind::input, i);
    }
    const int end = walk(body, {}, body.parameters);
    for (size_t i = 0; i < outputs.size(); ++i) want(end, Move::Purpose::output, nullptr, body.results[i], outputs[i]);
    return std::move(found_);
  }

 private:
  struct Life {
    int since = -1;
    const rt::Region* owner = nullptr;
  };

  BufferId add_buffer(const rt::Type& type, Buffer::Kind kind = Buffer::Kind::scratch, int index = 0) {
    plan_.buffers.push_back({kind, index, type.dtype, type.shape.elements()});
    found_.of_buffer.emplace_back();
    return static_cast<BufferId>(plan_.buffers.size()) - 1;
  }

  BufferId buffer_of(Value value) {
    if (plan_.buffer_of[value] == no_buffer) plan_.buffer_of[value] = add_buffer(graph_.type(value));
    return plan_.buffer_of[value];
  }

  int advance(int step) {
    found_.step_at.push_back(step);
    return static_cast<int>(found_.step_at.size() - 1) * moments;
  }

  void begin(Value value, int time) {
    found_.of_buffer[buffer_of(value)].add(time, time);
    lives_[value] = {time, region_};
  }

  void end(Value value, int time, const Node* reader) {
    if (lives_[value].owner != region_) return;
    found_.of_buffer[plan_.buffer_of[value]].add(lives_[value].since, time);
    found_.last_reader[value] = reader;
  }

  void want(int step, Move::Purpose purpose, const Node* node, Value value, BufferId to) {
    const bool is_stored = schedule_.stored[value];
    plan_.steps[step].moves.push_back({purpose, node, value, is_stored ? plan_.buffer_of[value] : no_buffer, to,
                                       is_stored ? Move::Kind::copy : Move::Kind::fill});
    const int time = found_.of_step[step].time + moves_write;
    // When a stored value is written to a variable is yet to be decided.
    if (purpose != Move::Purpose::assignment || !is_stored) found_.of_buffer[to].add(time, time);
  }

  // Returns the step that stands for the region's end. `context` has the fields that all its steps share.
  int walk(const rt::Region& region, StepTime context, rt::ValueSpan owned, const Node* owner = nullptr) {
    const rt::Region* outer = std::exchange(region_, &region);
    const std::vector<Step>& steps = schedule_.regions.at(&region).steps;
    const auto first = static_cast<int>(plan_.steps.size());
    const int last = first + static_cast<int>(steps.size());
    plan_.regions[&region] = {first, last + 1 - first};
    plan_.steps.resize(last + 1);
    context.region_start = advance(first);
    found_.of_step.resize(last + 1, context);
    for (const Value value : owned) begin(value, context.region_start);
    for (int step = first; step <= last; ++step) {
      found_.of_step[step].time = advance(step);
      if (step < last) walk_step(steps[step - first], step);
    }
    const int time = found_.of_step[last].time;
    for (const Value result : region.results) end(result, time + moves_read, owner);
    for (int step = first; step <= last; ++step) found_.of_step[step].region_end = time + work_writes;
    region_ = outer;
    return last;
  }

  void walk_step(const Step& step, int at) {
    const int time = found_.of_step[at].time;
    if (step.kind == Step::Kind::kernel) return walk_kernel(step, at);
    const Node& node = *step.node;
    if (node.op == Op::while_loop) return walk_loop(step, at);
    if (node.op == Op::switch_case) return walk_branch(step, at);

    const bool is_moved = node.op == Op::assign_variable;
    for (const Read& read : step.reads) {
      if (read.last) end(read.value, time + (is_moved && read.access == consumed ? moves_read : work_writes), &node);
    }
    if (step.kind == Step::Kind::alias) {
      plan_.buffer_of[node.result()] = plan_.buffer_of[node.operands[0]];
      is_updated_[node.result()] = is_updated_[node.operands[0]];
    }
    for (const Value result : node.results) begin(result, time + moves_write);
    if (node.op == Op::assign_variable) {
      want(at, Move::Purpose::assignment, &node, node.operands[0], node.get<rt::Slot>().index);
    } else if (node.op == Op::read_variable) {
      plan_.steps[at].moves.push_back(
          {Move::Purpose::reading, &node, node.result(), node.get<rt::Slot>().index, buffer_of(node.result())});
    }
  }

  // An operand that is read only at the position being written can be written over, except by a part of a result.
  // An update's base is moved to the result's buffer first.
  void walk_kernel(const Step& step, int at) {
    const int time = found_.of_step[at].time;
    for (const Read& read : step.reads) {
      const bool is_aligned = read.access == at_outer || read.access == at_inner;
      const Moment last = read.access == consumed ? moves_read : is_aligned ? work_reads : work_writes;
      if (read.last) end(read.value, time + last, reader_in(step, read.value));
    }
    for (const Statement& statement : step.statements) {
      const Value target = statement.target;
      if (const Node* update = statement.update) {
        begin(target, time + moves_write);
        end(target, time + work_writes, update);
        is_updated_[target] = true;
        want(at, Move::Purpose::update, update, update->operands[0], buffer_of(target));
      } else if (statement.kept && lives_[target].owner == nullptr) {
        begin(target, time + (statement.place != nullptr ? work_reads : work_writes));
      }
    }
  }

  // The op of a kernel that takes the value. Only explain() needs it.
  const Node* reader_in(const Step& step, Value value) const {
    if (options_.remarks == nullptr) return nullptr;
    std::vector<const Node*> nodes;
    for (const Statement& statement : step.statements) nodes.push_back(schedule_.defined[statement.target]);
    for (size_t i = 0; i < nodes.size(); ++i) {
      for (const Value operand : nodes[i]->operands) {
        if (operand == value) return nodes[i];
        if (!schedule_.stored[operand] && schedule_.defined[operand] != nullptr)
          nodes.push_back(schedule_.defined[operand]);
      }
    }
    return nodes.front();
  }

  // A carry is one buffer for its parameters and its result. It is free from the body's last read to the trip's end.
  void walk_loop(const Step& step, int at) {
    const Node& node = *step.node;
    const LoopParts loop(node);
    const int start = found_.of_step[at].time;
    for (const rt::Region& region : node.regions) {
      for (size_t i = 0; i < loop.carries; ++i) plan_.buffer_of[region.parameters[i + 1]] = buffer_of(node.results[i]);
    }
    const StepTime inside{.parent = at, .loop = &node, .loop_depth = found_.of_step[at].loop_depth + 1};
    if (loop.condition != nullptr) walk(*loop.condition, inside, {loop.condition->parameters[0]}, &node);
    const int trip_end = walk(loop.body, inside, loop.body.parameters, &node);
    const StepTime body = found_.of_step[trip_end];
    const int finish = advance(at);

    const size_t widest = widest_element(node);
    for (size_t i = 0; i < node.results.size(); ++i) {
      const Value result = node.results[i], next = loop.body.results[i];
      if (i >= loop.carries) {
        begin(result, start + moves_write);
        end(result, finish, &node);
        want(trip_end, Move::Purpose::row, &node, next,
             add_buffer(graph_.type(next), Buffer::Kind::row, static_cast<int>(i)));
        continue;
      }
      found_.of_buffer[buffer_of(result)].add(start + moves_write, body.region_start);
      begin(result, body.time + moves_write);
      is_updated_[result] = is_updated_[next];
      if (passes_in_registers(node, result, widest)) continue;
      is_updated_[result] |= is_updated_[loop.initial(i)];
      want(at, Move::Purpose::first_trip, &node, loop.initial(i), buffer_of(result));
      want(trip_end, Move::Purpose::next_trip, &node, next, buffer_of(result));
    }
    for (const Value result : node.results) end(result, finish, &node);
    for (const Read& read : step.reads) {
      if (read.last) end(read.value, read.access == consumed ? start + moves_read : finish, &node);
    }
  }

  void walk_branch(const Step& step, int at) {
    const Node& node = *step.node;
    rt::Values dying;
    for (const Read& read : step.reads) {
      if (!read.last || lives_[read.value].owner != region_) continue;
      end(read.value, found_.of_step[at].time + moves_read, &node);
      dying.push_back(read.value);
    }
    StepTime inside = found_.of_step[at];
    inside.parent = at;
    absl::InlinedVector<int, 2> ends;
    for (const rt::Region& arm : node.regions) {
      rt::Values given;
      const auto& read = schedule_.regions.at(&arm).read;
      std::ranges::copy_if(dying, std::back_inserter(given), [&](Value value) { return read.contains(value); });
      ends.push_back(walk(arm, inside, given, &node));
    }
    const int finish = advance(at);

    const size_t widest = widest_element(node);
    for (size_t i = 0; i < node.results.size(); ++i) {
      const Value result = node.results[i];
      begin(result, finish);
      for (const rt::Region& arm : node.regions) is_updated_[result] |= is_updated_[arm.results[i]];
      if (passes_in_registers(node, result, widest)) continue;
      for (size_t arm = 0; arm < ends.size(); ++arm) {
        want(ends[arm], Move::Purpose::branch_result, &node, node.regions[arm].results[i], buffer_of(result));
      }
    }
  }

  size_t widest_element(const Node& node) const {
    size_t widest = 4;
    const auto consider = [&](Value value) {
      if (graph_.shape(value).elements() > 1) widest = std::max(widest, size_of(graph_.dtype(value)));
    };
    std::ranges::for_each(node.results, consider);
    for (const rt::Region& region : node.regions) {
      for (const Node& each : region.nodes) {
        for (const Value result : each.results) {
          if (is_float(graph_.dtype(result))) consider(result);
        }
      }
    }
    return widest;
  }

  // As the words of a random generator are. Each would cross from a vector to a general register and back.
  bool are_taken_singly(const Node& owner, const rt::Type& type) const {
    if (!is_integer(type.dtype) || type.shape.elements() <= 2 || type.shape.elements() > 8) return false;
    const Node* first = nullptr;
    const auto takes_another = [&](const Node& node) {
      if (node.op != Op::slice || graph_.type(node.operands[0]) != type || graph_.shape(node.result()).elements() != 1)
        return false;
      if (first == nullptr) first = &node;
      return node.attributes != first->attributes;
    };
    return std::ranges::any_of(owner.regions,
                               [&](const rt::Region& region) { return any_node(region, takes_another); });
  }

  // What is updated had better stay in memory, however small it is.
  bool passes_in_registers(const Node& owner, Value result, size_t widest) {
    if (is_updated_[result] && graph_.shape(result).elements() > 0) return false;
    const bool has_vectors = options_.enables(Optimization::vectors) && !are_taken_singly(owner, graph_.type(result));
    const int vector_bytes = has_vectors ? options_.target.vector_bytes : 0;
    std::optional<RegisterLayout> layout = RegisterLayout::of(graph_.type(result), widest, vector_bytes);
    if (layout) plan_.layouts.emplace(result, std::move(*layout));
    return layout.has_value();
  }

  const rt::Graph& graph_;
  const Schedule& schedule_;
  const CompileOptions& options_;
  BufferPlan& plan_;
  Lifetimes found_;
  ValueMap<Life> lives_;
  ValueMap<bool> is_updated_;
  const rt::Region* region_ = nullptr;
};

}  // namespace

Lifetimes find_lifetimes(const rt::Graph& graph, const Schedule& schedule, const CompileOptions& options,
                         BufferPlan& plan) {
  return LifetimeFinder(graph, schedule, options, plan).run();
}

}  // namespace gyre::compiler
