// Counts and positions are i64 tensors, so that an axis may have an unknown size. With known sizes they all fold.
#include <fmt/format.h>
#include <gyre/effects.h>
#include <gyre/function.h>
#include <gyre/ops.h>
#include <gyre/tensor_iterator.h>

#include <algorithm>
#include <cstdlib>

#include "frontend/control/host_locals.h"
#include "frontend/control/scalars.h"
#include "frontend/control/sealed.h"
#include "frontend/control/sweep.h"
#include "frontend/tensor/apply.h"
#include "runtime/faults.h"
#include "runtime/format.h"

namespace gyre {

using frontend::Tensors;

class TensorIterator::Runner {
 public:
  explicit Runner(const TensorIterator& ports) : ports_(ports), where_(ports.where_) {
    if (ports.count_) agree(*ports.count_, "set_num_iterations");
    for (size_t i = 0; i < ports.inputs_.size(); ++i) {
      const auto& [tensor, slicing, from_result] = ports.inputs_[i];
      first_positions_.emplace_back();
      if (slicing) first_positions_.back() = plan_input(tensor, *slicing, fmt::format("input {}", i));
    }
    for (size_t i = 0; i < ports.outputs_.size(); ++i) {
      if (ports.outputs_[i].slicing) plan_output(*ports.outputs_[i].slicing, fmt::format("output {}", i));
    }
    if (!count_.is_defined()) {
      fail<ValueError>(
          "nothing gives the number of trips. Add a sliced input, call set_num_iterations, or give a "
          "concatenated output a start and an end of the same sign");
    }
  }

  const Tensor& count() const { return count_; }

  Tensors run() const {
    frontend::SweepOptions options{.name = ports_.name_, .where = where_};
    std::vector<int> row_results;
    for (const Output& output : ports_.outputs_) {
      if (carry_giving(output)) continue;
      row_results.push_back(output.result);
      options.only_trip.push_back(output.slicing ? Tensor() : trip_of(output.iteration));
    }
    Tensors initial;
    for (const Input& input : ports_.inputs_) {
      if (input.from_result) initial.push_back(input.tensor);
    }

    const frontend::Mold carry_mold = mold_of(initial, "merged inputs");
    const frontend::HostLocals locals("TensorIterator", where_);
    std::optional<frontend::Mold> row_mold;
    const auto step = [&](const Tensor& trip, const Tensors& carries) {
      frontend::Swept next = run_body(trip, carries, row_results);
      locals.check();
      carry_mold.check(detail::Tree(next.carries));
      if (!row_mold) row_mold = mold_of(next.rows, "outputs");
      row_mold->check(detail::Tree(next.rows));
      return next;
    };
    const frontend::Swept swept = frontend::sweep(count_, initial, step, options);

    Tensors outputs;
    auto row = swept.rows.begin();
    for (const Output& output : ports_.outputs_) {
      if (const std::optional<size_t> carry = carry_giving(output)) {
        outputs.push_back(swept.carries[*carry]);
      } else {
        outputs.push_back(output.slicing ? join(*row++, *output.slicing) : *row++);
      }
    }
    return outputs;
  }

 private:
  template <class Exception>
  [[noreturn]] void fail(std::string_view problem) const {
    throw Exception(rt::error_message("TensorIterator", problem, where_, ports_.name_));
  }

  // Raises at once if the answer is known, and else leaves a check in the graph.
  template <class Exception>
  void require(const Tensor& holds, std::string_view problem) const {
    if (frontend::known_value(holds) == 0) fail<Exception>(problem);
    check({holds, where_}, fmt::format("TensorIterator: {}", problem));
  }

  static std::string text_of(const Tensor& number) {
    const std::optional<int64_t> known = frontend::known_value(number);
    return known ? std::to_string(*known) : "?";
  }

  frontend::Mold mold_of(const Tensors& tensors, std::string_view root) const {
    return {detail::Tree(tensors),
            {"TensorIterator", root, "the body's results must keep their types, but change",
             "Start a merged input with the type that the body gives", where_}};
  }

  int axis_of(const Slicing& slicing, const Spec& type) const {
    const int rank = type.shape.rank();
    if (slicing.axis < -rank || slicing.axis >= rank)
      fail<ShapeError>(fmt::format("a {} has no axis {}", type, slicing.axis));
    return slicing.axis < 0 ? slicing.axis + rank : slicing.axis;
  }

  void agree(const Tensor& count, const std::string& port) {
    if (!count_.is_defined()) {
      count_ = count;
      count_port_ = port;
      return;
    }
    require<ShapeError>(count_ == count,
                        fmt::format("the ports must agree on the number of trips, but {} gives {} and {} gives {}",
                                    count_port_, text_of(count_), port, text_of(count)));
  }

  void check_steps(const Slicing& slicing, const std::string& port) const {
    if (slicing.stride == 0 || slicing.stride == INT64_MIN)
      fail<ValueError>(fmt::format("{} cannot have a stride of {}", port, slicing.stride));
    if (slicing.part_size < 1)
      fail<ValueError>(fmt::format("{} has a part_size of {}, which must be positive", port, slicing.part_size));
  }

  static std::string wrong_direction(const Slicing& slicing, const std::string& port) {
    return fmt::format("{} goes from {} to {}, against its stride of {}", port, slicing.start, slicing.end,
                       slicing.stride);
  }

  // `reach` is the distance from the start to the end, in the direction of the stride.
  static Tensor windows_in(const Tensor& reach, const Slicing& slicing) {
    return maximum(floor_divide(reach - (slicing.part_size - 1), std::abs(slicing.stride)) + 1, 0);
  }

  // Gives where the first window begins.
  Tensor plan_input(const Tensor& tensor, const Slicing& slicing, const std::string& port) {
    check_steps(slicing, port);
    const Tensor size = dim(tensor, axis_of(slicing, tensor.spec()));
    const auto resolve = [&](int64_t end) { return end < 0 ? size + end : Tensor(end); };
    const Tensor start = resolve(slicing.start);
    const Tensor end = resolve(slicing.end);
    const Tensor reach = slicing.stride > 0 ? end - start : start - end;
    const Tensor is_empty = size == 0;
    require<IndexError>(is_empty | ((minimum(start, end) >= 0) & (maximum(start, end) < size)),
                        fmt::format("{} goes from {} to {}, beyond its axis of size {}", port, slicing.start,
                                    slicing.end, text_of(size)));
    require<ValueError>(is_empty | (reach >= 0), wrong_direction(slicing, port));
    agree(where(is_empty, 0, windows_in(reach, slicing)), port);
    return slicing.stride > 0 ? start : start - (slicing.part_size - 1);
  }

  // An output has no size yet, so its ends give a count only if they are measured from the same side.
  void plan_output(const Slicing& slicing, const std::string& port) {
    check_steps(slicing, port);
    const auto [from, to] =
        slicing.stride > 0 ? std::pair(slicing.start, slicing.end) : std::pair(slicing.end, slicing.start);
    const bool has_length = (from < 0) == (to < 0);
    if (has_length ? to < from : from < 0) fail<ValueError>(wrong_direction(slicing, port));
    if (has_length) agree(windows_in(to - from, slicing), port);
  }

  // The carry whose final value an output is, if any.
  std::optional<size_t> carry_giving(const Output& output) const {
    if (output.slicing || output.iteration != -1) return std::nullopt;
    size_t carry = 0;
    for (const Input& input : ports_.inputs_) {
      if (input.from_result == output.result) return carry;
      carry += input.from_result ? 1 : 0;
    }
    return std::nullopt;
  }

  Tensor trip_of(int64_t iteration) const {
    Tensor trip = iteration < 0 ? count_ + iteration : Tensor(iteration);
    require<IndexError>((trip >= 0) & (trip < count_),
                        fmt::format("there is no iteration {} in {} trips", iteration, text_of(count_)));
    return trip;
  }

  Tensor window(const Tensor& tensor, const Slicing& slicing, const Tensor& first, const Tensor& trip) const {
    const int axis = axis_of(slicing, tensor.spec());
    Tensor position = slicing.stride == 1 ? trip : trip * slicing.stride;
    if (frontend::known_value(first) != 0) position += first;
    if (slicing.part_size > 1) position += arange(slicing.part_size, i64);
    const Tensor part = frontend::apply(rt::Op::gather, {tensor, position}, rt::Indexing{axis}, where_);
    return slicing.part_size > 1 ? part : expand_dims(part, axis);
  }

  frontend::Swept run_body(const Tensor& trip, const Tensors& carries, const std::vector<int>& row_results) const {
    Tensors arguments;
    auto carry = carries.begin();
    for (size_t i = 0; i < ports_.inputs_.size(); ++i) {
      const auto& [tensor, slicing, from_result] = ports_.inputs_[i];
      arguments.push_back(slicing ? window(tensor, *slicing, first_positions_[i], trip)
                                  : (from_result ? *carry++ : tensor));
    }
    std::optional<Tensors> returned;
    frontend::run_sealed({"TensorIterator", true, ports_.where_}, [&] { returned = ports_.body_(arguments); });
    const Tensors& results = *returned;
    const auto result = [&](int i) {
      if (i < 0 || i >= std::ssize(results))
        fail<ValueError>(fmt::format("a port takes result {}, but the body gives {}", i, results.size()));
      return results[i];
    };
    frontend::Swept next;
    for (const Input& input : ports_.inputs_) {
      if (input.from_result) next.carries.push_back(result(*input.from_result));
    }
    for (const int i : row_results) next.rows.push_back(result(i));
    return next;
  }

  // Folds a stack's first axis into the axis of its parts.
  Tensor join(const Tensor& stack, const Slicing& slicing) const {
    const Spec part{stack.partial_shape().slice(1), stack.dtype()};
    const int axis = axis_of(slicing, part);
    if (part.shape[axis] != slicing.part_size) {
      fail<ShapeError>(fmt::format("a concatenated result is {}, whose axis {} must have the part_size, {}", part, axis,
                                   slicing.part_size));
    }
    rt::Permutation order;
    for (int i = 1; i < stack.rank(); ++i) order.axes.push_back(i);
    order.axes.insert(order.axes.begin() + axis, 0);
    Tensor parts = slicing.stride > 0 ? stack : stack[Slice{.step = -1}];
    if (axis != 0) parts = frontend::apply(rt::Op::transpose, {parts}, order, where_);

    rt::NewType joined{part.dtype};
    for (int i = 0; i < parts.rank(); ++i) {
      if (i != axis + 1) joined.extents.push_back({.operand = 0, .axis = i});
    }
    if (slicing.part_size > 1)
      joined.extents[axis] = {stack.partial_shape()[0] == any_dim ? any_dim
                                                                  : stack.partial_shape()[0] * slicing.part_size};
    return frontend::apply(rt::Op::reshape, {parts}, joined, where_);
  }

  const TensorIterator& ports_;
  rt::Location where_;
  Tensor count_;
  std::string count_port_;   // that gave the count
  Tensors first_positions_;  // for each sliced input
};

TensorIterator::TensorIterator(Body body, std::string name, std::source_location where)
    : body_(std::move(body)), name_(std::move(name)), where_(where) {
  if (!body_) throw ValueError(rt::error_message("TensorIterator", "the body is an empty function", where));
}

void TensorIterator::sliced_input(Tensor tensor, const Slicing& slicing) {
  inputs_.push_back({.tensor = std::move(tensor), .slicing = slicing});
}

void TensorIterator::merged_input(Tensor initial, int from_result) {
  inputs_.push_back({.tensor = std::move(initial), .from_result = from_result});
}

void TensorIterator::invariant_input(Tensor tensor) { inputs_.push_back({.tensor = std::move(tensor)}); }

void TensorIterator::concatenated_output(int result, const Slicing& slicing) {
  outputs_.push_back({.result = result, .slicing = slicing});
}

void TensorIterator::iteration_output(int result, int64_t iteration) {
  outputs_.push_back({.result = result, .iteration = iteration});
}

void TensorIterator::set_num_iterations(int64_t count) {
  if (count < 0)
    throw ValueError(
        rt::error_message("TensorIterator", fmt::format("there cannot be {} trips", count), where_, name_));
  count_ = count;
}

int64_t TensorIterator::num_iterations() const {
  if (const std::optional<int64_t> count = frontend::known_value(Runner(*this).count())) return *count;
  throw TraceError(rt::error_message(
      "TensorIterator", "the number of trips is not known until the compiled function runs; take dim of an output",
      where_, name_));
}

std::vector<Tensor> TensorIterator::run() const { return Runner(*this).run(); }

}  // namespace gyre
