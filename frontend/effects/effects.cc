#include <fmt/format.h>
#include <gyre/effects.h>

#include "frontend/control/scalars.h"
#include "frontend/tensor/apply.h"
#include "frontend/trace/trace.h"
#include "runtime/faults.h"
#include "runtime/format.h"

namespace gyre {
namespace frontend {
namespace {

// What is stored must have the store's type. Only a number is converted, and never from a float to an integer.
Tensor as_stored(std::string_view function, const Spec& type, const Operand& operand) {
  const bool converts = operand.tensor() == nullptr && (is_float(type.dtype) || !is_float(operand.dtype()));
  Tensor tensor = converts ? to_tensor(operand, type.dtype) : to_tensor(operand);
  Mismatches mismatches;
  mismatches.compare(type, tensor.spec(), [] { return "the value"; });
  mismatches.raise(function, "the type is fixed at creation, and this call would change it",
                   "Convert the value with astype, reshape or broadcast_to", operand.where());
  return tensor;
}

// Records an op on the list if this thread is tracing, and gives its result if it has one.
std::optional<Tensor> record_list_op(rt::Op op, const std::shared_ptr<ListState>& list,
                                     std::initializer_list<Input> operands, rt::Location where) {
  Trace* trace = this_thread.trace;
  if (list->trace_id != 0 && (trace == nullptr || trace->id() != list->trace_id)) {
    throw TraceError(rt::error_message(
        "TensorArray", "it was created inside a jitted function, and lasts only for the call; return its stack()",
        where));
  }
  if (trace == nullptr) return std::nullopt;
  rt::Values values;
  for (const Input operand : operands) values.push_back(trace->value_of(*operand.tensor, where));
  const rt::Value result =
      trace->builder().add(op, values, list->trace_id != 0 ? list->slot : trace->slot_of(list), where);
  return result == rt::Value::none ? Tensor() : trace->tensor_of(result, where);
}

}  // namespace
}  // namespace frontend

Variable::Variable(const Operand& initial, std::string name) : state_(std::make_shared<frontend::VariableState>()) {
  const auto fail = [&](std::string_view problem) {
    throw TraceError(rt::error_message("Variable", problem, initial.where()));
  };
  const Tensor value = frontend::to_tensor(initial);
  state_->type = value.spec();
  state_->name = std::move(name);
  frontend::Trace* trace = frontend::this_thread.trace;
  if (trace != nullptr && !trace->may_create_variables()) {
    fail(
        "a jitted function may create variables in its first trace only. Create it outside, or keep it in a "
        "std::optional that you fill once");
  }
  if (trace == nullptr || !value.is_traced()) {
    state_->cell.value = frontend::owned(frontend::to_array(value, initial.where()));
    if (trace != nullptr) trace->new_variables().push_back({state_, rt::Value::none});
    return;
  }
  const rt::Value traced = trace->value_of(value, initial.where());
  if (frontend::read(value).symbol()->scope.depth != 0)
    fail("its initial value is computed in a loop or branch; create it before");
  if (!value.partial_shape().is_known()) fail(fmt::format("its shape must be known, and is {}", value.partial_shape()));
  trace->new_variables().push_back({state_, traced});
}

Tensor Variable::value(std::source_location where) const {
  if (frontend::Trace* trace = frontend::this_thread.trace) {
    return trace->tensor_of(trace->builder().add(rt::Op::read_variable, {}, trace->slot_of(state_, false), where),
                            where);
  }
  const std::lock_guard lock(state_->mutex);
  return frontend::from_array(state_->initialised_cell().value);
}

void Variable::assign(const Operand& value) const {
  const Tensor stored = frontend::as_stored("Variable::assign", state_->type, value);
  if (frontend::Trace* trace = frontend::this_thread.trace) {
    trace->builder().add(rt::Op::assign_variable, {trace->value_of(stored, value.where())},
                         trace->slot_of(state_, true), value.where());
    return;
  }
  rt::Array array = frontend::owned(frontend::to_array(stored, value.where()));
  const std::lock_guard lock(state_->mutex);
  std::swap(state_->cell.value, array);
}

const Spec& Variable::spec() const { return state_->type; }

const std::string& Variable::name() const { return state_->name; }

TensorArray::TensorArray(const Spec& element, std::source_location where) {
  if (!element.shape.is_known()) {
    throw ShapeError(rt::error_message("TensorArray",
                                       fmt::format("every size of the element must be known, unlike {}; for elements "
                                                   "that vary, carry a tensor with a shape invariant",
                                                   element),
                                       where));
  }
  state_ = std::make_shared<frontend::ListState>(element);
  if (frontend::Trace* trace = frontend::this_thread.trace) {
    state_->trace_id = trace->id();
    state_->slot = trace->add_local_list(element);
    frontend::record_list_op(rt::Op::list_clear, state_, {}, where);
  }
}

void TensorArray::push_back(const Operand& element) const {
  const Tensor stored = frontend::as_stored("TensorArray::push_back", state_->element, element);
  if (frontend::record_list_op(rt::Op::list_push, state_, {stored}, element.where())) return;
  const std::lock_guard lock(state_->mutex);
  rt::list_push(state_->list, frontend::to_array(stored, element.where()), element.where());
}

Tensor TensorArray::read(const Operand& index) const {
  const Tensor position = frontend::as_integer("TensorArray::read", "the index", index);
  if (auto traced = frontend::record_list_op(rt::Op::list_read, state_, {position}, index.where())) return *traced;
  const std::lock_guard lock(state_->mutex);
  return frontend::from_array(
      rt::list_read(state_->list, state_->element, *frontend::known_value(position), index.where()));
}

void TensorArray::write(const Operand& index, const Operand& element) const {
  const Tensor position = frontend::as_integer("TensorArray::write", "the index", index);
  const Tensor stored = frontend::as_stored("TensorArray::write", state_->element, element);
  if (frontend::record_list_op(rt::Op::list_write, state_, {position, stored}, index.where())) return;
  const std::lock_guard lock(state_->mutex);
  rt::list_write(state_->list, *frontend::known_value(position), frontend::to_array(stored, element.where()),
                 index.where());
}

Tensor TensorArray::size(std::source_location where) const {
  if (auto traced = frontend::record_list_op(rt::Op::list_size, state_, {}, where)) return *traced;
  const std::lock_guard lock(state_->mutex);
  return state_->list.size;
}

Tensor TensorArray::stack(std::source_location where) const {
  if (auto traced = frontend::record_list_op(rt::Op::list_stack, state_, {}, where)) return *traced;
  const std::lock_guard lock(state_->mutex);
  return frontend::from_array(rt::list_stack(state_->list, state_->element));
}

void check(const Operand& condition, std::string_view message) {
  const rt::Location where = condition.where();
  Tensor holds = frontend::to_tensor(condition);
  if (holds.dtype() == boolean && holds.rank() > 0) {
    holds = frontend::apply(rt::Op::reduce_min, {holds}, rt::Reduction{(1U << holds.rank()) - 1}, where);
  }
  holds = frontend::as_predicate("check", {holds, where});
  if (frontend::known_value(holds) == 1) return;
  frontend::Trace* trace = frontend::this_thread.trace;
  if (trace == nullptr) rt::throw_check_failed({rt::Op::check, where}, message);
  trace->builder().add(rt::Op::check, {trace->value_of(holds, where)}, rt::Label{std::string(message)}, where);
}

void detail::print(std::string_view format, std::span<const Tensor> tensors) {
  if (const size_t places = rt::count_placeholders(format); places != tensors.size()) {
    throw ValueError(rt::error_message(
        "print", fmt::format("\"{}\" has {} places for tensors, but there are {}", format, places, tensors.size()),
        {}));
  }
  if (frontend::Trace* trace = frontend::this_thread.trace) {
    rt::Values values;
    for (const Tensor& tensor : tensors) values.push_back(trace->value_of(tensor, {}));
    trace->builder().add(rt::Op::print, values, rt::Label{std::string(format)});
    return;
  }
  rt::Arrays arrays;
  for (const Tensor& tensor : tensors) arrays.push_back(frontend::to_array(tensor));
  rt::print(format, arrays);
}

}  // namespace gyre
