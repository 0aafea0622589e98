#include "runtime/graph/op.h"

#include <array>
#include <cstddef>
#include <utility>

namespace gyre::rt {
namespace op_table {

using enum OpKind;
using enum Domain;
constexpr bool or_more = true;

constexpr OpInfo elementary(std::string_view name, Domain domain, uint8_t operands) {
  return {.name = name, .kind = elementwise, .domain = domain, .operands = operands, .elementary = true};
}

constexpr std::pair<Op, OpInfo> rows[] = {
    {Op::constant, {"constant", source, any, 0}},
    {Op::uninitialized, {"uninitialized", source, any, 0, or_more}},
    {Op::iota, {"iota", source, numbers, 0, or_more}},
    {Op::dim, {"dim", source, any, 1}},
    {Op::range, {"range", source, integers, 3}},
    {Op::nonzero, {"nonzero", source, bits, 1}},
    {Op::cast, {"cast", elementwise, any, 1}},
    {Op::neg, {"neg", elementwise, numbers, 1}},
    {Op::abs, {"abs", elementwise, numbers, 1}},
    {Op::bit_not, {"bit_not", elementwise, bits, 1}},
    {Op::floor, {"floor", elementwise, floats, 1}},
    {Op::ceil, {"ceil", elementwise, floats, 1}},
    {Op::round, {"round", elementwise, floats, 1}},
    {Op::trunc, {"trunc", elementwise, floats, 1}},
    {Op::sqrt, {"sqrt", elementwise, floats, 1}},
    {Op::exp, elementary("exp", floats, 1)},
    {Op::expm1, elementary("expm1", floats, 1)},
    {Op::log, elementary("log", floats, 1)},
    {Op::log1p, elementary("log1p", floats, 1)},
    {Op::sin, elementary("sin", floats, 1)},
    {Op::cos, elementary("cos", floats, 1)},
    {Op::tanh, elementary("tanh", floats, 1)},
    {Op::sigmoid, elementary("sigmoid", floats, 1)},
    {Op::erf, elementary("erf", floats, 1)},
    {Op::add, {"add", elementwise, numbers, 2}},
    {Op::sub, {"sub", elementwise, numbers, 2}},
    {Op::mul, {"mul", elementwise, numbers, 2}},
    {Op::div, {"div", elementwise, floats, 2}},
    {Op::floor_div, {"floor_div", elementwise, numbers, 2}},
    {Op::mod, {"mod", elementwise, numbers, 2}},
    {Op::pow, elementary("pow", numbers, 2)},
    {Op::atan2, elementary("atan2", floats, 2)},
    {Op::min, {"min", elementwise, arithmetic, 2}},
    {Op::max, {"max", elementwise, arithmetic, 2}},
    {Op::bit_and, {"bit_and", elementwise, bits, 2}},
    {Op::bit_or, {"bit_or", elementwise, bits, 2}},
    {Op::bit_xor, {"bit_xor", elementwise, bits, 2}},
    {Op::shift_left, {"shift_left", elementwise, integers, 2}},
    {Op::shift_right, {"shift_right", elementwise, integers, 2}},
    {Op::shift_right_unsigned, {"shift_right_unsigned", elementwise, integers, 2}},
    {Op::equal, {"equal", elementwise, arithmetic, 2}},
    {Op::not_equal, {"not_equal", elementwise, arithmetic, 2}},
    {Op::less, {"less", elementwise, numbers, 2}},
    {Op::less_equal, {"less_equal", elementwise, numbers, 2}},
    {Op::select, {"select", elementwise, any, 3}},
    {Op::broadcast, {"broadcast", rearrangement, any, 1, or_more}},
    {Op::reshape, {"reshape", rearrangement, any, 1, or_more}},
    {Op::transpose, {"transpose", rearrangement, any, 1}},
    {Op::slice, {"slice", rearrangement, any, 1}},
    {Op::update_slice, {"update_slice", rearrangement, any, 2}},
    {Op::pad, {"pad", rearrangement, any, 2}},
    {Op::concatenate, {"concatenate", rearrangement, any, 1, or_more}},
    {Op::gather, {"gather", rearrangement, any, 2, or_more}},
    {Op::scatter, {"scatter", rearrangement, any, 3, or_more}},
    {Op::scatter_add, {"scatter_add", rearrangement, numbers, 3, or_more}},
    {Op::reduce_sum, {"reduce_sum", reduction, numbers, 1}},
    {Op::reduce_prod, {"reduce_prod", reduction, numbers, 1}},
    {Op::reduce_min, {"reduce_min", reduction, arithmetic, 1}},
    {Op::reduce_max, {"reduce_max", reduction, arithmetic, 1}},
    {Op::argmin, {"argmin", reduction, numbers, 1}},
    {Op::argmax, {"argmax", reduction, numbers, 1}},
    {Op::cumsum, {"cumsum", reduction, numbers, 1}},
    {Op::matmul, {"matmul", reduction, numbers, 2}},
    {Op::sort, {"sort", lines, numbers, 2}},
    {Op::routine, {"routine", lines, floats, 1}},
    {Op::while_loop, {"while_loop", control, any, 1, or_more}},
    {Op::switch_case, {"switch_case", control, any, 1}},
    {Op::map, {"map", control, any, 1, or_more}},
    {Op::stop_gradient, {"stop_gradient", control, any, 0}},
    {Op::checkpoint, {"checkpoint", control, any, 0}},
    {Op::custom_jvp, {"custom_jvp", control, any, 0, or_more}},
    {Op::custom_vjp, {"custom_vjp", control, any, 0, or_more}},
    {Op::check, {"check", effect, any, 1}},
    {Op::print, {"print", effect, any, 0, or_more}},
    {Op::read_variable, {"read_variable", effect, any, 0}},
    {Op::assign_variable, {"assign_variable", effect, any, 1}},
    {Op::list_clear, {"list_clear", effect, any, 0}},
    {Op::list_push, {"list_push", effect, any, 1}},
    {Op::list_read, {"list_read", effect, any, 1}},
    {Op::list_write, {"list_write", effect, any, 2}},
    {Op::list_size, {"list_size", effect, any, 0}},
    {Op::list_stack, {"list_stack", effect, any, 0}},
    {Op::check_index, {"check_index", elementwise, integers, 1, or_more}},
    {Op::check_divisor, {"check_divisor", elementwise, integers, 1, or_more}},
    {Op::require, {"require", elementwise, any, 4}},
    {Op::resize, {"resize", rearrangement, any, 2, or_more}},
    {Op::assemble, {"assemble", rearrangement, any, 0, or_more}},
    {Op::keep, {"keep", effect, any, 1}},
};

constexpr auto by_op = [] {
  std::array<OpInfo, std::size(rows)> table{};
  for (const auto& [op, row] : rows) table.at(static_cast<size_t>(op)) = row;
  return table;
}();

}  // namespace op_table

const OpInfo& info(Op op) { return op_table::by_op[static_cast<size_t>(op)]; }

}  // namespace gyre::rt
