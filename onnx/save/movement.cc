// The primitives that make tensors or rearrange elements, as ONNX operators.
#include <algorithm>
#include <numeric>

#include "onnx/save/writer.h"

namespace gyre::onnx {
namespace {

using rt::Op;

class Movement {
 public:
  Movement(Writer& out, const Primitive& primitive) : out_(out), primitive_(primitive), node_(primitive.node) {}

  Name spell() const {
    const DType dtype = primitive_.result().dtype;
    switch (node_.op) {
      case Op::constant: {
        const rt::Array& array = node_.get<rt::Literal>().array;
        return out_.constant(borrow(array.data(), array.shape(), dtype));
      }
      case Op::uninitialized:
        return expand(out_.number(0, dtype), dtype, result_shape());
      case Op::iota:
        return out_.cast(range(out_.op("Squeeze", {result_shape()})), i64, dtype);
      case Op::dim:
        return out_.size_along(operand(0), node_.get<rt::Axis>().axis);
      case Op::range:
        return out_.cast(positions(), i64, dtype);
      case Op::nonzero:
        return out_.flatten(out_.op("NonZero", {operand(0)}));
      case Op::broadcast:
        return expand(operand(0), dtype, result_shape());
      case Op::reshape:
        return out_.reshape(operand(0), result_shape());
      case Op::transpose: {
        const auto& axes = node_.get<rt::Permutation>().axes;
        return transpose(operand(0), Integers(axes.begin(), axes.end()));
      }
      case Op::slice:
        return window(operand(0));
      case Op::update_slice:
        return scatter(window(places()));
      case Op::pad: {
        const auto& [before, after] = node_.get<rt::Padding>();
        Integers amounts(before.begin(), before.end());
        amounts.insert(amounts.end(), after.begin(), after.end());
        return pad(operand(0), dtype, amounts, operand(1));
      }
      case Op::concatenate:
        return out_.concatenate(primitive_.operands, node_.get<rt::Axis>().axis);
      case Op::gather:
        return gather(operand(0), dtype, out_.number(0, dtype));
      case Op::scatter:
      case Op::scatter_add:
        return writes_one_part() ? scatter_one_part() : scatter(gather(places(), i64, out_.op("Size", {operand(0)})));
      case Op::sort:
        return spell_sort(out_, primitive_);
      default:
        return spell_arithmetic(out_, primitive_);
    }
  }

 private:
  const Name& operand(size_t i) const { return primitive_.operands[i]; }
  int rank() const { return primitive_.type(0).shape.rank(); }
  Name shape_of(const Name& x) const { return out_.op("Shape", {x}); }
  Name range(const Name& count) const { return out_.op("Range", {out_.number(0), count, out_.number(1)}); }

  Name result_shape() const {
    const Shape& shape = primitive_.result().shape;
    if (shape.is_known()) return out_.integers({shape.begin(), shape.end()});
    Names sizes;
    for (const rt::Extent& extent : node_.get<rt::NewType>().extents) {
      sizes.push_back(extent.operand < 0
                          ? out_.integers({extent.size})
                          : out_.slice(shape_of(operand(extent.operand)), 0, extent.axis, extent.axis + 1));
    }
    return out_.concatenate(sizes, 0);
  }

  Name transpose(const Name& x, const Integers& axes) const {
    return std::ranges::is_sorted(axes) ? x : out_.op("Transpose", {x}, {{"perm", axes}});
  }

  // Moves the `count` axes at `from` to the front, of `rank` in all.
  Name rotate(const Name& x, int64_t from, int64_t count, int rank) const {
    Integers axes(rank);
    std::iota(axes.begin(), axes.end(), 0);
    std::rotate(axes.begin(), axes.begin() + from, axes.begin() + from + count);
    return transpose(x, axes);
  }

  Name expand(const Name& x, DType dtype, const Name& shape) const {
    const DType wide = dtype == bf16 ? f32 : dtype;
    return out_.cast(out_.op("Expand", {out_.cast(x, dtype, wide), shape}), wide, dtype);
  }

  Name pad(const Name& x, DType dtype, const Integers& amounts, const Name& fill) const {
    if (amounts.empty()) return x;
    const DType wide = widely_supported(dtype);
    const Names inputs = {out_.cast(x, dtype, wide), out_.integers(amounts), out_.cast(fill, dtype, wide)};
    return out_.cast(out_.op("Pad", inputs), wide, dtype);
  }

  // ONNX clamps the start of a backward slice as Python does not, so that is a forward slice of the flipped axis.
  Name window(Name x) const {
    int axis = 0;
    for (rt::Range range : node_.get<rt::Window>().ranges) {
      if (range.step < 0) {
        x = out_.flip(x, axis);
        range = {~range.start.value_or(-1), ~range.stop.value_or(INT64_MIN), -std::max(range.step, -INT64_MAX)};
      }
      if (range != rt::Range{})
        x = out_.slice(x, axis, range.start.value_or(0), range.stop.value_or(INT64_MAX), range.step);
      ++axis;
    }
    return x;
  }

  // A backward range is a forward one of the flipped positions, as in window().
  Name positions() const {
    const int64_t step = node_.get<rt::Progression>().step;
    const auto end = [&](size_t i) {
      return out_.flatten(step > 0 ? operand(i) : out_.op("Sub", {out_.number(int64_t{-1}), operand(i)}));
    };
    const Name all = step > 0 ? range(operand(0)) : out_.flip(range(operand(0)), 0);
    const int64_t stride = step > 0 ? step : -std::max(step, -INT64_MAX);
    return out_.op("Slice", {all, end(1), end(2), out_.integers({0}), out_.integers({stride})});
  }

  size_t first_index() const { return node_.op == Op::gather ? 1 : 2; }
  int index_count() const { return static_cast<int>(node_.operands.size() - first_index()); }
  rt::Bounds bounds() const {
    return node_.op == Op::update_slice ? rt::Bounds::raise : node_.get<rt::Indexing>().bounds;
  }

  // Under Bounds::zero a bad index becomes the axis's size.
  Name index(int number) const {
    const size_t i = first_index() + number;
    Name given = out_.cast(operand(i), primitive_.type(i).dtype, i64);
    if (bounds() == rt::Bounds::raise || bounds() == rt::Bounds::proven) return given;
    const Name size = out_.size_along(operand(0), node_.get<rt::Indexing>().axis + number), zero = out_.number(0);
    const Name wrapped = out_.op("Where", {out_.op("Less", {given, zero}), out_.op("Add", {given, size}), given});
    const bool clamps = bounds() == rt::Bounds::clamp;
    const Name last = clamps ? out_.op("Sub", {size, out_.number(1)}) : size;
    const Name capped = out_.where(out_.op("Less", {wrapped, size}), wrapped, last);
    return out_.where(out_.op("Less", {wrapped, zero}), clamps ? zero : size, capped);
  }

  // The indices, broadcast together and stacked along a last axis.
  Name coordinates() const {
    Names indices;
    for (int i = 0; i < index_count(); ++i) indices.push_back(index(i));
    Name frame = indices[0];
    for (size_t i = 1; i < indices.size(); ++i) frame = out_.op("Add", {frame, indices[i]});
    for (Name& each : indices) each = out_.op("Unsqueeze", {expand(each, i64, shape_of(frame)), out_.integers({-1})});
    return out_.concatenate(indices, -1);
  }

  int index_rank() const {
    int most = 0;
    for (size_t i = first_index(); i < node_.operands.size(); ++i)
      most = std::max(most, primitive_.type(i).shape.rank());
    return most;
  }

  Name gather(Name data, DType dtype, const Name& outside) const {
    const int axis = node_.get<rt::Indexing>().axis, count = index_count();
    if (bounds() == rt::Bounds::zero) {
      Integers amounts(2 * rank());
      std::fill_n(amounts.begin() + rank() + axis, count, 1);
      data = pad(data, dtype, amounts, outside);
    }
    if (count == 1) return out_.op("Gather", {data, index(0)}, {{"axis", int64_t{axis}}});
    const Name gathered = out_.op("GatherND", {rotate(data, axis, count, rank()), coordinates()});
    return rotate(gathered, index_rank(), axis, rank() - count + index_rank());
  }

  // The position of each of the base's elements, in its shape.
  Name places() const { return out_.reshape(range(out_.op("Size", {operand(0)})), shape_of(operand(0))); }

  Name write(const char* op, const Name& base, const Name& indices, const Name& updates) const {
    return out_.op(op, {base, indices, updates}, {{"reduction", node_.op == Op::scatter_add ? "add" : "none"}});
  }

  // Of the scatters, only ScatterElements takes repeated places in order in ONNX Runtime.
  Name scatter(const Name& targets) const {
    const DType dtype = primitive_.result().dtype, wide = widely_supported(dtype);
    const bool has_spare = bounds() == rt::Bounds::zero;
    const Name updates = expand(out_.cast(operand(1), dtype, wide), wide, shape_of(targets));
    Name base = out_.flatten(out_.cast(operand(0), dtype, wide));
    if (has_spare) base = pad(base, wide, {0, 1}, out_.number(0, wide));
    const Names flat = {out_.flatten(targets), out_.flatten(updates)};
    const Name written = write("ScatterElements", base, flat[0], flat[1]);
    const Name kept = has_spare ? out_.slice(written, 0, 0, -1) : written;
    return out_.cast(out_.reshape(kept, shape_of(operand(0))), wide, dtype);
  }

  bool writes_one_part() const {
    const DType dtype = primitive_.result().dtype;
    return index_rank() == 0 && node_.get<rt::Indexing>().axis == 0 && bounds() != rt::Bounds::zero &&
           dtype == widely_supported(dtype);
  }

  Name scatter_one_part() const {
    const Name part = out_.op("Shape", {operand(0)}, {{"start", int64_t{index_count()}}});
    const Name update = expand(operand(1), primitive_.result().dtype, part);
    return write("ScatterND", operand(0), coordinates(), update);
  }

  Writer& out_;
  const Primitive& primitive_;
  const rt::Node& node_;
};

}  // namespace

Name spell_movement(Writer& out, const Primitive& primitive) { return Movement(out, primitive).spell(); }

}  // namespace gyre::onnx
