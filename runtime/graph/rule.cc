#include "runtime/graph/rule.h"

namespace gyre::rt {

std::string Rule::message(const std::string& problem) const { return error_message(info(op).name, problem, where); }

void Rule::require_operand_count() const {
  const OpInfo& row = info(op);
  if (operands.size() < row.operands || (operands.size() > row.operands && !row.variadic)) {
    fail<InternalError>("cannot take {} operands", operands.size());
  }
}

void Rule::require_size_limit(const Type& result) const {
  if (!within_size_limit(result)) fail<LimitError>("{} is past the limit of {} bytes", result, max_array_bytes);
}

void Rule::require_domain(DType given) const {
  const auto require = [&](bool holds, const char* dtypes) {
    if (holds && is_arithmetic(given)) return;
    fail<DTypeError>("takes {}, not {}; convert with astype", dtypes, given);
  };
  switch (info(op).domain) {
    case Domain::any:
      return;
    case Domain::arithmetic:
      return require(true, "f32, f64, i32, i64 or boolean");
    case Domain::numbers:
      return require(given != boolean, "f32, f64, i32 or i64");
    case Domain::floats:
      return require(is_float(given), "f32 or f64");
    case Domain::integers:
      return require(is_integer(given), "i32 or i64");
    case Domain::bits:
      return require(!is_float(given), "i32, i64 or boolean");
  }
}

DType Rule::shared_dtype(size_t first, size_t last) const {
  for (size_t i = first + 1; i < last; ++i) {
    if (dtype(i) != dtype(first)) {
      fail<DTypeError>("operands of {} and {} differ; convert one with astype", dtype(first), dtype(i));
    }
  }
  require_domain(dtype(first));
  return dtype(first);
}

int Rule::require_axis(int axis) const {
  if (axis < 0 || axis >= shape(0).rank()) {
    fail<ShapeError>("axis {} does not exist in shape {}", axis, shape(0));
  }
  return axis;
}

Shape Rule::broadcast_operands(size_t first) const {
  Shape result = shape(first);
  for (size_t i = first + 1; i < operands.size(); ++i) {
    if (shape(i).rank() == 0 || shape(i) == result) continue;
    const std::optional<Shape> both = broadcast_shapes(result, shape(i));
    if (!both) {
      fail<ShapeError>("shapes {} and {} do not broadcast; counted from the last axis, sizes must be equal or 1",
                       result, shape(i));
    }
    result = *both;
  }
  return result;
}

Shape Rule::new_shape() const {
  Shape result;
  for (const Extent& extent : get<NewType>().extents) {
    if (extent.operand >= std::ssize(operands)) fail<InternalError>("an extent names no operand");
    if (extent.size < any_dim) fail<ShapeError>("a size of {} is negative", extent.size);
    if (extent.is_inferred() && op != Op::reshape) {
      fail<ShapeError>("a size is -1 or unknown; take the shape from a tensor, as zeros_like does");
    }
    result.push_back(extent.operand < 0 ? extent.size : shape(extent.operand)[extent.axis]);
  }
  return result;
}

}  // namespace gyre::rt
