// NumPy's indexing. With no tensor among the indices it is a window; with one, every integer is a coordinate too, and
// it is a gather or a scatter. A mask, or a slice with a traced end, stands for the positions that it selects.
#include <fmt/format.h>
#include <gyre/tensor.h>

#include <algorithm>
#include <utility>

#include "frontend/control/scalars.h"
#include "frontend/ops/integers.h"
#include "frontend/tensor/apply.h"
#include "frontend/tensor/dynamic_sizes.h"
#include "frontend/tensor/masks.h"
#include "runtime/faults.h"
#include "runtime/format.h"

namespace gyre {
namespace frontend {
namespace {

// The source's axes in a new arrangement, where `unit_axis` adds one of size 1. Those left out have size 1.
constexpr int unit_axis = -1;
Tensor with_axes(const Tensor& source, const rt::PerAxis<int>& axes, rt::Location where) {
  rt::NewType type{source.dtype()};
  for (const int axis : axes) {
    const int64_t size = axis == unit_axis ? 1 : source.partial_shape()[axis];
    type.extents.push_back(size == any_dim ? rt::Extent{.operand = 0, .axis = axis} : rt::Extent{size});
  }
  return apply(rt::Op::reshape, {source}, type, where);
}

// Adds axes of size 1 at the end, which moves the others forward in a broadcast.
Tensor with_trailing_axes(const Tensor& source, int count, rt::Location where) {
  if (count == 0 || source.rank() == 0) return source;
  rt::PerAxis<int> axes;
  for (int axis = 0; axis < source.rank() + count; ++axis) axes.push_back(axis < source.rank() ? axis : unit_axis);
  return with_axes(source, axes, where);
}

// What is taken of one axis: a coordinate, a position, or else a range.
struct AxisPick {
  rt::Range range;
  std::optional<int64_t> position;
  std::optional<Tensor> coordinate;
  std::optional<Slice> traced;  // in place of the range

  bool is_whole() const {
    return !coordinate && !traced && range.start.value_or(0) == 0 && !range.stop && range.step == 1;
  }
};

class Subscript {
 public:
  Subscript(const Tensor& tensor, std::span<const Index> indices) : base_(tensor) {
    if (!indices.empty()) where_ = indices.front().where();
    parse(indices);
    resolve_positions();
  }

  Tensor get() const { return has_coordinates_ ? gather() : drop_positions(slice()); }

  Tensor update(const Operand& operand, bool adds) const {
    Tensor update = to_tensor(operand, base_.dtype());
    if (has_coordinates_)
      return drop_new_axes(by_coordinates(adds ? rt::Op::scatter_add : rt::Op::scatter, {base_, update}));
    update = restore_positions(update);
    if (adds) update = apply(rt::Op::add, {slice(), update}, {}, where_);
    return drop_new_axes(apply(rt::Op::update_slice, {base_, update}, window(), where_));
  }

 private:
  template <class Exception>
  [[noreturn]] void fail(const std::string& problem) const {
    throw Exception(rt::error_message("indexing", problem, where_));
  }

  int rank() const { return static_cast<int>(picks_.size()); }

  Tensor as_coordinate(const Tensor& index) const {
    if (!is_integer(index.dtype())) {
      fail<DTypeError>(
          fmt::format("an index must be an integer or a mask, not {}; convert it with astype, or divide "
                      "with floor_divide, since / gives a float",
                      index.spec()));
    }
    return as_signed(Operand(index, where_));
  }

  // An i64 scalar, or undefined for an end that is left open.
  Tensor end_of_slice(const std::optional<IntOrTensor>& end) const {
    if (!end) return {};
    return end->tensor() == nullptr ? end->number() : as_integer("indexing", "a slice's end", {*end->tensor(), where_});
  }

  AxisPick pick_of(const Slice& slice) const {
    if (slice.step == 0) fail<ValueError>("a slice's step must not be zero");
    AxisPick pick{.range = {.step = slice.step}};
    for (const auto& [end, number] : {std::pair(&slice.start, &pick.range.start), {&slice.stop, &pick.range.stop}}) {
      if (!*end) continue;
      *number = (*end)->tensor() == nullptr ? (*end)->number() : known_value(end_of_slice(*end));
      if (!*number) pick.traced = slice;
    }
    return pick;
  }

  // Gives every axis a pick, after adding the new axes to the base.
  void parse(std::span<const Index> indices) {
    const auto count = [&]<class Kind>(Kind) {
      return std::ranges::count_if(indices, [](const Index& i) { return std::holds_alternative<Kind>(i.value()); });
    };
    const int64_t named = std::ssize(indices) - count(new_axis) - count(ellipsis);
    if (count(ellipsis) > 1) fail<IndexError>("only one index may be an ellipsis");
    if (named > base_.rank()) fail<IndexError>(fmt::format("{} indices are too many for a {}", named, base_.spec()));

    int next_axis = 0;
    const auto add = [&](AxisPick pick, bool is_new = false) {
      picks_.push_back(std::move(pick));
      origins_.push_back(is_new ? unit_axis : next_axis++);
    };
    int runs = 0;  // of adjacent integers and tensors
    bool in_run = false;
    for (const Index& index : indices) {
      const auto* position = std::get_if<int64_t>(&index.value());
      const auto* tensor = std::get_if<Tensor>(&index.value());
      if (!std::exchange(in_run, position != nullptr || tensor != nullptr) && in_run) ++runs;
      if (position != nullptr) {
        add({.position = *position});
      } else if (tensor != nullptr) {
        add({.coordinate = as_coordinate(*tensor)});
        has_coordinates_ = true;
      } else if (const auto* slice = std::get_if<Slice>(&index.value())) {
        add(pick_of(*slice));
        has_traced_slice_ |= picks_.back().traced.has_value();
      } else if (std::holds_alternative<NewAxis>(index.value())) {
        add({}, true);
      } else {
        for (int64_t left = base_.rank() - named; left > 0; --left) add({});
      }
    }
    while (next_axis < base_.rank()) add({});
    coordinates_lead_ = runs > 1;
    has_coordinates_ |= has_traced_slice_;
    if (rank() != base_.rank()) base_ = with_axes(base_, origins_, where_);
  }

  // In a trace a bad position is an error only if its branch is taken, so it becomes a coordinate, checked then.
  void resolve_positions() {
    for (int axis = 0; axis < rank() && is_tracing(); ++axis) {
      const std::optional<int64_t>& position = picks_[axis].position;
      const int64_t size = base_.partial_shape()[axis];
      has_coordinates_ |= position && (size == any_dim || *position < -size || *position >= size);
    }
    for (int axis = 0; axis < rank(); ++axis) {
      AxisPick& pick = picks_[axis];
      if (!pick.position) continue;
      if (has_coordinates_) {
        pick.coordinate = to_tensor(*pick.position, std::in_range<int32_t>(*pick.position) ? i32 : i64);
      } else {
        const int64_t at =
            rt::checked_index({rt::Op::slice, where_}, *pick.position, base_.partial_shape()[axis], origins_[axis]);
        pick.range = {at, at + 1};
      }
    }
  }

  rt::Window window() const {
    rt::Window window;
    for (const AxisPick& pick : picks_) window.ranges.push_back(pick.range);
    return window;
  }

  Tensor slice() const {
    const bool is_all = std::ranges::all_of(picks_, [](const AxisPick& p) { return p.coordinate || p.is_whole(); });
    return is_all ? base_ : apply(rt::Op::slice, {base_}, window(), where_);
  }

  rt::PerAxis<int> axes_where(auto&& holds) const {
    rt::PerAxis<int> axes;
    for (int axis = 0; axis < rank(); ++axis) {
      if (holds(axis)) axes.push_back(axis);
    }
    return axes;
  }

  Tensor keep_axes(const Tensor& tensor, const rt::PerAxis<int>& axes) const {
    return std::ssize(axes) == tensor.rank() ? tensor : with_axes(tensor, axes, where_);
  }

  Tensor drop_positions(const Tensor& part) const {
    return keep_axes(part, axes_where([&](int axis) { return !picks_[axis].position; }));
  }

  Tensor drop_new_axes(const Tensor& whole) const {
    return keep_axes(whole, axes_where([&](int axis) { return origins_[axis] != unit_axis; }));
  }

  // Lines an update up with the window, which still has the axes that positions drop.
  Tensor restore_positions(const Tensor& update) const {
    rt::PerAxis<int> axes;
    int left = update.rank();
    for (int axis = rank() - 1; axis >= 0 && left > 0; --axis) {
      axes.insert(axes.begin(), picks_[axis].position ? unit_axis : --left);
    }
    if (update.partial_shape().slice(0, left).elements() != 1) {
      fail<ShapeError>(fmt::format("an update of shape {} does not fit a part of shape {}", update.partial_shape(),
                                   get().partial_shape()));
    }
    return left == 0 ? keep_axes(update, axes) : with_axes(update, axes, where_);
  }

  Tensor gather() const {
    if (has_traced_slice_) return by_coordinates(rt::Op::gather, {base_});
    rt::PerAxis<int> axes = axes_where([&](int axis) { return picks_[axis].coordinate.has_value(); });
    absl::InlinedVector<Tensor, 4> operands = {slice()};
    for (const int axis : axes) operands.push_back(*picks_[axis].coordinate);
    if (!coordinates_lead_) return apply(rt::Op::gather, operands, rt::Indexing{axes.front()}, where_);

    for (const int axis : axes_where([&](int axis) { return !picks_[axis].coordinate; })) axes.push_back(axis);
    operands[0] = apply(rt::Op::transpose, {operands[0]}, rt::Permutation{axes}, where_);
    return apply(rt::Op::gather, operands, rt::Indexing{0}, where_);
  }

  Tensor positions_of_range(int axis) const {
    if (const std::optional<Slice>& slice = picks_[axis].traced) {
      return traced_positions(apply(rt::Op::dim, {base_}, rt::Axis{axis}, where_), end_of_slice(slice->start),
                              end_of_slice(slice->stop), slice->step, i64, where_);
    }
    const int64_t size = base_.partial_shape()[axis];
    const rt::NewType type{size != any_dim && std::in_range<int32_t>(size) ? i32 : i64, {{.operand = 0, .axis = axis}}};
    const Tensor all = apply(rt::Op::iota, {base_}, type, where_);
    return apply(rt::Op::slice, {all}, rt::Window{{picks_[axis].range}}, where_);
  }

  // As in NumPy, an update may have more axes than the part if those have size 1.
  Tensor without_leading_units(const Tensor& update, int part_rank) const {
    const int extra = update.rank() - part_rank;
    if (extra <= 0 || update.partial_shape().slice(0, extra).elements() != 1) return update;
    rt::PerAxis<int> axes;
    for (int axis = extra; axis < update.rank(); ++axis) axes.push_back(axis);
    return with_axes(update, axes, where_);
  }

  // Ranges become coordinates as well, so that the op touches nothing but the part. Each gets an axis of its own
  // in the broadcast, in the order in which gather() would give them.
  Tensor by_coordinates(rt::Op op, absl::InlinedVector<Tensor, 4> operands) const {
    const rt::PerAxis<int> partial = axes_where([&](int axis) { return !picks_[axis].is_whole(); });
    const int first = coordinates_lead_ ? 0 : partial.front();
    const int last = partial.back();
    const auto ranges_in = [&](int from) {
      return static_cast<int>(std::count_if(picks_.begin() + from, picks_.begin() + last + 1,
                                            [](const AxisPick& pick) { return !pick.coordinate; }));
    };
    int coordinate_rank = 0;
    for (const AxisPick& pick : picks_)
      coordinate_rank = std::max(coordinate_rank, pick.coordinate ? pick.coordinate->rank() : 0);

    bool is_past_coordinates = coordinates_lead_;
    for (int axis = first; axis <= last; ++axis) {
      if (const std::optional<Tensor>& coordinate = picks_[axis].coordinate) {
        operands.push_back(with_trailing_axes(*coordinate, ranges_in(coordinates_lead_ ? first : axis), where_));
        is_past_coordinates = true;
      } else {
        const int later = ranges_in(axis + 1) + (is_past_coordinates ? 0 : coordinate_rank);
        operands.push_back(with_trailing_axes(positions_of_range(axis), later, where_));
      }
    }
    const int part_rank = rank() - (last + 1 - first) + coordinate_rank + ranges_in(first);
    if (op != rt::Op::gather) operands[1] = without_leading_units(operands[1], part_rank);
    return apply(op, operands, rt::Indexing{first}, where_);
  }

  Tensor base_;
  rt::Location where_;
  rt::PerAxis<AxisPick> picks_;
  rt::PerAxis<int> origins_;  // for each axis of the base, the indexed tensor's or unit_axis
  bool has_coordinates_ = false;
  bool has_traced_slice_ = false;
  bool coordinates_lead_ = false;  // they are not adjacent, so their axes come first in the result
};

Tensor update_part(const Tensor& base, std::span<const Index> indices, const Operand& update, bool adds) {
  if (!has_mask(indices)) return Subscript(base, indices).update(update, adds);
  const Unmasked plain = without_masks(base, indices);
  const Tensor updated = Subscript(plain.base, plain.indices).update(update, adds);
  return plain.merges_axes ? Sizes(base).reshape(updated, indices.front().where()) : updated;
}

}  // namespace
}  // namespace frontend

Tensor Tensor::operator[](const Index& index) const { return (*this)(std::span(&index, 1)); }

Tensor Tensor::operator()(std::span<const Index> indices) const {
  if (!frontend::has_mask(indices)) return frontend::Subscript(*this, indices).get();
  const frontend::Unmasked plain = frontend::without_masks(*this, indices);
  return frontend::Subscript(plain.base, plain.indices).get();
}

Selection Tensor::at(std::span<const Index> indices) const { return {*this, indices}; }

Tensor Selection::set(const Operand& update) const { return frontend::update_part(base_, indices_, update, false); }

Tensor Selection::add(const Operand& update) const { return frontend::update_part(base_, indices_, update, true); }

}  // namespace gyre
