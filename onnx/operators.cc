#include "onnx/operators.h"

#include <cmath>
#include <map>

namespace gyre::onnx {

const Value& Call::value(size_t i) const {
  if (!has(i)) refuse("it lacks input {}", i);
  return inputs[i];
}

Tensors Call::tensors(size_t first, size_t last) const {
  Tensors all;
  for (size_t i = first; i < last; ++i) all.push_back((*this)[i]);
  return all;
}

Tensor Call::scalar(size_t i) const {
  const Tensor& x = (*this)[i];
  if (x.partial_shape().elements() != 1 && x.partial_shape().elements() != any_dim)
    refuse<ShapeError>("input {} is {}, and must have one element", i, x.spec());
  return reshape(x, {});
}

bool Call::settle(size_t i) const {
  const Value& input = value(i);
  if (!input.tensor.is_traced()) return true;
  if ((input.sources & from_data) == 0) throw NeedsValues{input.sources};
  return false;
}

Integers Call::known(size_t i) const {
  if (!settle(i)) {
    refuse<Unsupported>("input {} decides a shape, but depends on data or on a loop's state; run the model eagerly", i);
  }
  return to_integers((*this)[i]);
}

int64_t Call::known_number(size_t i) const {
  const Integers numbers = known(i);
  if (numbers.size() != 1) refuse("input {} must be one number, and has {}", i, numbers.size());
  return numbers[0];
}

Sizes Call::sizes(size_t i) const {
  const Tensor& list = (*this)[i];
  if (list.dtype() != i64 || list.rank() > 1) refuse("input {} is {}, and a shape is a vector of i64", i, list.spec());
  const int64_t rank = list.partial_shape().elements();
  if (rank == any_dim) refuse<Unsupported>("the rank of its result depends on data; run the model eagerly");
  if (rank > max_rank) refuse<Unsupported>("its result has {} axes, and Gyre allows {}", rank, max_rank);
  settle(i);
  Sizes listed;
  for (int64_t axis = 0; axis < rank; ++axis) listed.push_back(size_from(value(i), axis));
  return listed;
}

DType Call::dtype(std::string_view attribute, DType otherwise) const {
  return dtype_of_code(get<int64_t>(attribute, 0)).value_or(otherwise);
}

std::optional<Integers> Call::list(std::string_view attribute, size_t i) const {
  if (has(attribute) && has(i)) refuse("'{}' is given both as an attribute and as an input", attribute);
  if (has(attribute)) return get<Integers>(attribute);
  return has(i) ? std::optional(known(i)) : std::nullopt;
}

int Call::axis(int64_t otherwise, int rank) const { return checked_axis(get<int64_t>("axis", otherwise), rank); }

int checked_axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) refuse<ShapeError>("there is no axis {} among {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

void require_one_dtype(const Tensors& tensors) {
  for (const Tensor& x : tensors) {
    if (x.dtype() != tensors[0].dtype())
      refuse<DTypeError>("{} and {} must have one dtype", tensors[0].spec(), x.spec());
  }
}

void require(const Tensor& condition, const std::string& problem) {
  if (condition.is_traced()) return check(condition, problem);
  if (!all(condition)) throw ShapeError(problem);
}

Tensor end_of_range(const Call& call, bool is_upper) {
  return widened(astype(is_upper ? HUGE_VAL : -HUGE_VAL, call.declared_dtype));
}

const Operator* find_operator(std::string_view name) {
  static const auto table = [] {
    std::map<std::string_view, const Operator*> by_name;
    for (const auto part :
         {elementwise_operators, reduction_operators, shape_operators, indexing_operators, layer_operators,
          window_operators, recurrent_operators, control_operators, attention_operators, quantised_operators,
          resampling_operators, selection_operators, signal_operators, random_operators, tree_operators}) {
      for (const Operator& each : part()) by_name.emplace(each.name, &each);
    }
    return by_name;
  }();
  const auto found = table.find(name);
  return found == table.end() ? nullptr : found->second;
}

}  // namespace gyre::onnx
