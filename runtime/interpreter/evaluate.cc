#include "runtime/interpreter/evaluate.h"

#include "runtime/graph/type_rules.h"
#include "runtime/kernels/kernels.h"
#include "runtime/threads/float_mode.h"

namespace gyre::rt {
namespace {

Type checked_type(Op op, ArraySpan operands, const Attributes& attributes, Location where) {
  absl::InlinedVector<const Type*, 8> types;
  for (const Array& operand : operands) types.push_back(&operand.type());
  return result_type(op, types, attributes, where);
}

// operands[0] is ignored in favour of `base`.
Array update(const Site& site, Array& base, ArraySpan operands, const Attributes& attributes) {
  if (site.op == Op::update_slice) {
    update_slice(base, operands[1], std::get<Window>(attributes));
  } else {
    scatter(site, base, operands[1], operands.subspan(2), std::get<Indexing>(attributes));
  }
  return std::move(base);
}

Array run_routine(const Array& x, const Routine& routine, const Type& type) {
  Array result = Array::zeros(type);
  for (int64_t line = 0; line * routine.length < result.size(); ++line) {
    routine.run(routine.settings.data(), x.data<double>() + line * x.shape()[-1],
                result.mutable_data<double>() + line * routine.length);
  }
  return result;
}

}  // namespace

Array evaluate(Op op, ArraySpan operands, const Attributes& attributes, Location where) {
  const Type result = checked_type(op, operands, attributes, where);
  const Site site{op, where};
  const FloatMode mode = FloatMode::for_running();
  switch (op) {
    case Op::constant:
      return std::get<Literal>(attributes).array;
    case Op::uninitialized:
      return Array::zeros(result);
    case Op::iota:
      return iota(result);
    case Op::dim:
      return Array::scalar(operands[0].shape()[std::get<Axis>(attributes).axis]);
    case Op::range:
      return range(operands, std::get<Progression>(attributes), where);
    case Op::nonzero:
      return nonzero(operands[0]);
    case Op::cast:
      return cast(operands[0], result.dtype);
    case Op::broadcast:
      return broadcast(operands[0], result.shape);
    case Op::reshape:
      return operands[0].reshaped(result.shape);
    case Op::transpose:
      return transpose(operands[0], std::get<Permutation>(attributes), result);
    case Op::slice:
      return slice(operands[0], std::get<Window>(attributes), result);
    case Op::pad:
      return pad(operands[0], operands[1], std::get<Padding>(attributes), result);
    case Op::concatenate:
      return concatenate(operands, std::get<Axis>(attributes).axis, result);
    case Op::gather:
      return gather(site, operands[0], operands.subspan(1), std::get<Indexing>(attributes), result);
    case Op::cumsum:
      return cumsum(operands[0], std::get<Axis>(attributes).axis);
    case Op::matmul:
      return matmul(operands[0], operands[1], result);
    case Op::sort:
      return sort(operands[0], operands[1], std::get<Sorting>(attributes), result);
    case Op::routine:
      return run_routine(operands[0], std::get<Routine>(attributes), result);
    case Op::check_index:
      return check_index(operands, std::get<IndexCheck>(attributes), result, where);
    case Op::check_divisor: {
      const auto* origin = std::get_if<Origin>(&attributes);
      return check_divisor(origin != nullptr ? Site{origin->op, where, origin->loop} : site, operands, result);
    }
    case Op::assemble:
      return assemble(operands, std::get<Assembly>(attributes), result);
    default:
      if (is_update(op)) {
        Array base = operands[0];
        return update(site, base, operands, attributes);
      }
      if (info(op).kind == OpKind::reduction) return reduce(op, operands[0], std::get<Reduction>(attributes), result);
      return elementwise(site, operands, result);
  }
}

Array evaluate_in_place(Op op, absl::Span<Array> operands, const Attributes& attributes, Location where) {
  if (!is_update(op)) return evaluate(op, operands, attributes, where);
  checked_type(op, operands, attributes, where);
  const FloatMode mode = FloatMode::for_running();
  return update({op, where}, operands[0], operands, attributes);
}

}  // namespace gyre::rt
