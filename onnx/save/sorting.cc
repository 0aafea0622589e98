// Op::sort as ONNX operators. TopK keeps the order of equal elements, but leaves that of NaNs open.
#include <cmath>

#include "onnx/save/writer.h"

namespace gyre::onnx {

Name spell_sort(Writer& out, const Primitive& primitive) {
  const auto& [count, gives_positions, descending, partitions] = primitive.node.get<rt::Sorting>();
  const auto& [shape, dtype] = primitive.type(0);
  const Name &x = primitive.operands[0], &first = primitive.operands[1];
  const int64_t axis = shape.rank() - 1;
  const Name length = out.op("Shape", {x}, {{"start", axis}});
  const auto take = [&](const Name& from, const Name& at) {
    return out.op("GatherElements", {from, at}, {{"axis", axis}});
  };
  const auto order_of = [&](const Name& keys, bool largest = false) {
    return out.op_with_outputs("TopK", {keys, length}, 2, {{"axis", axis}, {"largest", int64_t{largest}}})[1];
  };

  Name order;
  if (is_float(dtype)) {
    const Name is_nan = out.op("IsNaN", {x});
    order = order_of(out.where(is_nan, out.number(INFINITY, dtype), x), descending);
    order = take(order, order_of(take(out.cast(is_nan, boolean, i32), order), descending));
  } else {
    order = order_of(x, descending);
  }
  if (partitions) order = order_of(out.op("Sign", {out.op("Sub", {order_of(order), first})}));
  Name all = gives_positions ? order : take(x, order);
  if (count == any_dim) return all;

  // An empty line gives the zero that is put after each.
  Integers margins(2 * shape.rank());
  margins.back() = 1;
  const Name ranks = out.op("Add", {out.op("Range", {out.number(0), out.number(count), out.number(1)}), first});
  const Name inside = out.op("Max", {out.op("Min", {ranks, out.op("Sub", {length, out.number(1)})}), out.number(0)});
  return out.op("Gather", {out.op("Pad", {all, out.integers(margins)}), inside}, {{"axis", axis}});
}

}  // namespace gyre::onnx
