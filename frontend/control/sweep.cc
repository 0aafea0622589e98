#include "frontend/control/sweep.h"

#include <algorithm>
#include <cstring>

#include "frontend/control/loop_recorder.h"
#include "frontend/control/scalars.h"
#include "frontend/tensor/apply.h"
#include "runtime/faults.h"
#include "runtime/log.h"
#include "runtime/threads/stop.h"

namespace gyre::frontend {
namespace {

const Tensor* only_trip_of(const SweepOptions& options, size_t row) {
  return row < options.only_trip.size() && options.only_trip[row].is_defined() ? &options.only_trip[row] : nullptr;
}

Swept record_sweep(Trace& trace, Repetition& repetition, const Tensor& count, Tensors carries, SweepStep step,
                   const SweepOptions& options) {
  const rt::Location where = options.where;
  const rt::Value limit = trace.value_of(count, where);
  LoopRecorder loop(trace, repetition, {options.name, options.reverse}, where);
  for (Tensor& carry : carries) carry = loop.add_carry(carry, carry.spec());
  loop.end_user_carries();
  const Tensor index = loop.index();
  const Swept next = step(index, carries);

  // A row that is wanted from one trip is a carry rather than a stack, if its shape is known before the loop.
  const auto is_carried = [&](size_t i) { return only_trip_of(options, i) && next.rows[i].partial_shape().is_known(); };
  rt::Values results;
  for (const Tensor& carry : next.carries) results.push_back(trace.value_of(carry, where));
  for (size_t i = 0; i < next.rows.size(); ++i) {
    if (!is_carried(i)) continue;
    const Spec& type = next.rows[i].spec();
    const rt::Node blank{.op = rt::Op::uninitialized, .attributes = rt::NewType::of(type.dtype, type.shape)};
    const Tensor kept = loop.add_carry(trace.tensor_of(trace.builder().add_at(0, blank).front(), where), type);
    const Tensor is_wanted = apply(rt::Op::equal, {index, options.only_trip[i]}, {}, where);
    results.push_back(trace.value_of(apply(rt::Op::select, {is_wanted, next.rows[i], kept}, {}, where), where));
  }
  size_t next_stack = results.size();
  for (size_t i = 0; i < next.rows.size(); ++i) {
    if (!is_carried(i)) results.push_back(trace.value_of(next.rows[i], where));
  }

  const bool is_kept = !loop.is_first_of_two();
  const std::vector<Content> outputs = loop.finish(limit, std::move(results));
  Swept swept;
  size_t next_carry = 0;
  while (next_carry < carries.size()) swept.carries.push_back(detail::Access::make(outputs[next_carry++]));
  for (size_t i = 0; is_kept && i < next.rows.size(); ++i) {
    Tensor& output =
        swept.rows.emplace_back(detail::Access::make(outputs[is_carried(i) ? next_carry++ : next_stack++]));
    if (only_trip_of(options, i) && !is_carried(i)) output = row_of(output, options.only_trip[i], where);
  }
  return swept;
}

Tensors empty_stacks(const Tensors& carries, SweepStep step) {
  Trace probe("a loop of no trips");
  const auto unknown = [&](const Spec& type) { return probe.tensor_of(probe.builder().parameter(type), {}); };
  Tensors parameters;
  for (const Tensor& carry : carries) parameters.push_back(unknown(carry.spec()));
  Tensors stacks = step(unknown({{}, i64}), parameters).rows;
  for (Tensor& stack : stacks) {
    Shape shape = {0};
    for (const int64_t size : stack.partial_shape()) shape.push_back(std::max<int64_t>(size, 0));
    stack = from_array(rt::Array::allocate({shape, stack.dtype()}));
  }
  return stacks;
}

Swept run_sweep(int64_t count, Tensors carries, SweepStep step, const SweepOptions& options) {
  if (count <= 0) return {carries, empty_stacks(carries, step)};
  rt::Arrays outputs;
  for (int64_t trip = 0; trip < count; ++trip) {
    rt::poll_stop(options.where);
    const int64_t index = options.reverse ? count - 1 - trip : trip;
    Swept next = step(index, carries);
    carries = std::move(next.carries);
    outputs.resize(next.rows.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      const rt::Array row = to_array(next.rows[i], options.where);
      if (const Tensor* wanted = only_trip_of(options, i)) {
        if (known_value(*wanted) == index) outputs[i] = row;
        continue;
      }
      if (trip == 0) outputs[i] = rt::Array::allocate({Shape{count} + row.shape(), row.dtype()});
      rt::ensure(outputs[i].bytes() == row.bytes() * count, "a sweep's rows keep their type");
      if (row.size() != 0) std::memcpy(outputs[i].mutable_data<char>() + index * row.bytes(), row.data(), row.bytes());
    }
  }
  Swept swept{std::move(carries)};
  for (rt::Array& output : outputs) swept.rows.push_back(from_array(std::move(output)));
  return swept;
}

}  // namespace

Swept sweep(const Tensor& count, Tensors carries, SweepStep step, const SweepOptions& options) {
  const rt::LoopScope named(options.name);
  const ExitScope no_exits;
  Trace* trace = this_thread.trace;
  if (trace == nullptr) return run_sweep(*known_value(count), std::move(carries), step, options);
  Swept swept{std::move(carries)};
  Repetition::run(*trace, options.construct, count, [&](Repetition& repetition) {
    swept = record_sweep(*trace, repetition, count, swept.carries, step, options);
  });
  return swept;
}

}  // namespace gyre::frontend
