#include "frontend/tensor/apply.h"

#include <gyre/ops.h>

#include "frontend/ops/integers.h"
#include "frontend/ops/support.h"
#include "frontend/trace/trace.h"
#include "runtime/interpreter/evaluate.h"
#include "runtime/threads/float_mode.h"

namespace gyre::frontend {
namespace {

// The operands' arrays for the length of one op, without the cost of counting references.
class LentArrays {
 public:
  ~LentArrays() {
    for (rt::Array& array : arrays_) array.release();
  }

  void add(const Tensor& tensor, rt::Location where) {
    rt::Array::Header* header = detail::Access::header(tensor);
    if (header == nullptr) throw_unusable(detail::Access::get(tensor), where);
    arrays_.emplace_back() = rt::Array::adopt(header);
  }

  rt::ArraySpan span() const { return arrays_; }

 private:
  rt::Arrays arrays_;
};

// An operand that is undefined is left for the op to refuse.
template <class Operands>
DType working_dtype(rt::Op op, const Operands& operands, const rt::Attributes& attributes) {
  if (op == rt::Op::iota) return std::get<rt::NewType>(attributes).dtype;
  if (rt::info(op).domain == rt::Domain::any) return f32;
  const Tensor& first = *Input(*operands.begin()).tensor;
  return first.is_defined() ? first.dtype() : f32;
}

template <class Operands>
Tensor apply_to(rt::Op op, const Operands& operands, const rt::Attributes& attributes, rt::Location where) {
  if (const DType dtype = working_dtype(op, operands, attributes); is_composed_on_integers(op, dtype)) {
    std::vector<Tensor> tensors;
    for (const Input operand : operands) tensors.push_back(*operand.tensor);
    return compose_on_integers(op, dtype, tensors, attributes, where);
  }
  if (Trace* trace = this_thread.trace) {
    rt::Values values;
    for (const Input operand : operands) values.push_back(trace->value_of(*operand.tensor, where));
    return trace->tensor_of(trace->builder().add(op, values, attributes, where), where);
  }
  LentArrays arrays;
  for (const Input operand : operands) arrays.add(*operand.tensor, where);
  return detail::Access::make(Content(rt::evaluate(op, arrays.span(), attributes, where)));
}

rt::Array scalar_of(const detail::Number& number, DType dtype) {
  const bool is_real = is_float(number.dtype), is_high = number.dtype == u64;
  if (dtype == f64) return rt::Array::scalar(number.real);
  const rt::FloatMode mode = rt::FloatMode::for_compiling();
  if (dtype == f32 && !is_high)
    return rt::Array::scalar(is_real ? static_cast<float>(number.real) : static_cast<float>(number.integer));
  if (dtype == i32 && !is_real) return rt::Array::scalar(static_cast<int32_t>(number.integer));
  if (dtype == boolean) return rt::Array::scalar(number.real != 0);
  rt::Array wide = is_real ? rt::Array::scalar(number.real) : rt::Array::scalar(number.integer);
  if (is_high) wide = rt::Array::scalar(static_cast<uint64_t>(number.integer));
  return dtype == wide.dtype() ? wide : rt::evaluate(rt::Op::cast, {wide}, rt::NewType{dtype});
}

[[noreturn]] void throw_unfit(const Operand& operand, DType dtype) {
  throw ValueError(
      rt::error_message("number",
                        fmt::format("{} does not fit {}; use a wider dtype, or convert the number with astype",
                                    to_string(to_tensor(operand)), dtype),
                        operand.where()));
}

}  // namespace

Tensor apply(rt::Op op, std::initializer_list<Input> operands, const rt::Attributes& attributes, rt::Location where) {
  return apply_to(op, operands, attributes, where);
}

Tensor apply(rt::Op op, absl::Span<const Tensor> operands, const rt::Attributes& attributes, rt::Location where) {
  return apply_to(op, operands, attributes, where);
}

bool is_tracing() { return this_thread.trace != nullptr; }

Tensor from_array(rt::Array array) {
  if (Trace* trace = this_thread.trace) trace->note_made(array);
  return detail::Access::make(Content(std::move(array)));
}

Tensor from_number(const detail::Number& number, DType dtype) { return from_array(scalar_of(number, dtype)); }

Tensor to_tensor(const Operand& operand) { return to_tensor(operand, operand.dtype()); }

Tensor to_tensor(const Operand& operand, DType dtype) {
  const Tensor* tensor = operand.tensor();
  if (tensor == nullptr) {
    if (!holds(dtype, operand.number())) throw_unfit(operand, dtype);
    return from_number(operand.number(), dtype);
  }
  return tensor->dtype() == dtype ? *tensor : apply(rt::Op::cast, {*tensor}, rt::NewType{dtype}, operand.where());
}

}  // namespace gyre::frontend
