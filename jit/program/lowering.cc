#include "jit/program/lowering.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "jit/tiling/nest_emitter.h"

namespace gyre::compiler {

using rt::Op;
using rt::Value;

Lowering::Lowering(const rt::Graph& graph, const Schedule& schedule, const CompileOptions& options)
    : graph_(graph),
      schedule_(schedule),
      emission_(options),
      builder_(emission_.builder),
      bindings_(graph),
      hints_(graph) {}

Lowered Lowering::run() && {
  const auto callers_buffer = [&](size_t table, size_t i, const rt::Type& type) {
    return emission_.memory_at({emission_.buffer(table, i)}, type.dtype, type.shape.elements());
  };
  const rt::Region& body = graph_.body;
  for (size_t i = 0; i < body.parameters.size(); ++i) {
    PlacePtr input = callers_buffer(offsetof(Buffers, inputs), i, graph_.type(body.parameters[i]));
    input->writable = false;
    bind(body.parameters[i], std::move(input));
  }
  for (size_t i = 0; i < graph_.variables.size(); ++i) {
    variables_.push_back(callers_buffer(offsetof(Buffers, variables), i, graph_.variables[i]));
    variables_.back()->writable = false;  // except by its own assignments
  }
  std::vector<Delivery> outputs;
  for (size_t i = 0; i < body.results.size(); ++i) {
    outputs.push_back({body.results[i], callers_buffer(offsetof(Buffers, outputs), i, graph_.type(body.results[i]))});
    hint(body.results[i], outputs.back().to);
  }
  lower_region(body);
  deliver(std::move(outputs));
  emission_.data.scratch_bytes = emission_.scratch_bytes();
  return {std::move(builder_).finish(), std::move(emission_.data)};
}

void Lowering::lower_region(const rt::Region& region) {
  const auto& [steps, read] = schedule_.regions.at(&region);
  const auto release_unread = [&, &read = read](const rt::Values& values) {
    for (const Value value : values) {
      if (!read.contains(value)) release(value);
    }
  };
  release_unread(region.parameters);
  for (const Step& step : steps) {
    if (step.kind == Step::Kind::update) {
      lower_update(step, &step == &steps.back() ? nullptr : &step + 1);
    } else {
      lower_step(step);
    }
    for (const Read& each : step.reads) {
      if (each.last) release(each.value);
    }
    if (step.node != nullptr) release_unread(step.node->results);
  }
}

void Lowering::lower_step(const Step& step) {
  if (step.kind == Step::Kind::kernel) {
    lower_kernel(step);
  } else if (step.kind == Step::Kind::alias) {
    bind(step.node->result(), place_of(step.node->operands[0]));
  } else if (step.node->op == Op::while_loop) {
    lower_loop(step);
  } else if (step.node->op == Op::switch_case) {
    lower_branch(step);
  } else {
    lower_effect(*step.node);
  }
}

Nest Lowering::nest_for(const Domain& domain, absl::Span<const Statement> statements) {
  const auto place = [&](Value value) -> Place& { return *bindings_[value].place; };
  return build_kernel_nest({graph_, schedule_, emission_, place}, domain, statements);
}

void Lowering::lower_kernel(const Step& step) {
  Nest nest = nest_for(step.domain, step.statements);
  const Tiling tiling = choose_tiling(nest, emission_);
  const bool is_straight = !tiling.first_looped(nest);

  // An operand that dies here, and is only read at the position being written, can be written over.
  absl::InlinedVector<PlacePtr, 2> overwritten;
  const auto make_way = [&](const Statement& statement) {
    const PlacePtr wanted = hints_[statement.target].lock();
    if (!wanted || statement.place != nullptr || !emission_.options.enables(Optimization::in_place)) return;
    for (const Read& each : step.reads) {
      const bool is_aligned = each.access == (statement.inner ? at_inner : at_outer);
      if (!is_aligned || bindings_[each.value].place != wanted || !dies_in(step, each.value)) continue;
      overwritten.push_back(wanted);
      release(each.value);
    }
  };

  Store* store = nest.stores.data();
  for (const Statement& statement : step.statements) {
    if (!statement.kept) continue;
    const Value target = statement.target;
    const bool fits_registers = is_straight && !statement.inner && elements(target) <= max_register_elements;
    if (!bindings_[target].place) {
      if (!fits_registers) make_way(statement);
      bind(target, fits_registers ? emission_.registers(graph_.dtype(target), elements(target)) : memory_for(target));
    }
    Place& place = *bindings_[target].place;
    if (!fits_registers && !place.address) {  // an earlier part of it went to registers
      emission_.address_of(place);
      place.pieces.clear();
    }
    store++->place = &place;
  }
  emit_nest(nest, tiling, emission_);
}

void Lowering::lower_update(const Step& step, const Step* next) {
  const rt::Node& node = *step.node;
  const Value base = node.operands[0];
  const PlacePtr& old = bindings_[base].place;
  // Nothing can fail between here and the assignment, so the variable itself may take the update.
  const bool updates_variable =
      old && next != nullptr && next->node != nullptr && next->node->op == Op::assign_variable &&
      next->node->operands[0] == node.result() && variables_[next->node->get<rt::Slot>().index] == old &&
      schedule_.defined[base] != nullptr && schedule_.defined[base]->op == Op::read_variable && dies_in(step, base) &&
      old->holders == 1 && step.read_of(base)->access == consumed;
  bind(node.result(), updates_variable ? old : continue_in_memory(step, base, node.result()));

  const auto place = [&](Value value) -> Place& { return *bindings_[value].place; };
  Nest nest = build_update_nest({graph_, schedule_, emission_, place}, node);
  nest.stores.front().place = bindings_[node.result()].place.get();
  emit_nest(nest, choose_tiling(nest, emission_), emission_);
}

Lowered lower(const rt::Graph& graph, const Schedule& schedule, const CompileOptions& options) {
  return Lowering(graph, schedule, options).run();
}

}  // namespace gyre::compiler
