// The words in which the rules of derivatives are written. Sizes may be unknown throughout.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <optional>
#include <vector>

#include "runtime/graph/builder.h"
#include "runtime/graph/type_rules.h"

namespace gyre::rt {

// A shape, each of whose sizes is a number or that of an axis of a value.
struct Form {
  struct Size {
    int64_t number = any_dim;
    Value lender = Value::none;
    int axis = 0;
    bool operator==(const Size&) const = default;
  };
  PerAxis<Size> sizes;

  static Form of(const Shape& known);
};

inline uint32_t first_axes(int count) { return (1U << count) - 1; }

class Algebra {
 public:
  using Fill = absl::FunctionRef<Values(ValueSpan parameters)>;

  explicit Algebra(GraphBuilder& target) : builder(target) {}

  Value operator()(Op op, ValueSpan operands, Attributes attributes = {});
  Values control(Op op, Values operands, Attributes attributes, std::vector<Region> regions);
  Region region(absl::Span<const Type> parameters, Fill fill);
  void repeat(Value count, absl::FunctionRef<void(Value index)> body);
  // A value that nothing defines yet.
  Value fresh(const Type& type);

  // By value, because the builder's types move as it grows.
  Type type(Value x) const { return builder.type(x); }
  Shape shape(Value x) const { return builder.type(x).shape; }
  int rank(Value x) const { return builder.type(x).shape.rank(); }
  DType dtype(Value x) const { return builder.type(x).dtype; }
  Form form(Value x) const;
  // Of a constant with one element, of f32 or f64.
  std::optional<double> known_number(Value x) const;

  Value integer(int64_t number);
  // A scalar of the dtype of `like`.
  Value number(double number, Value like);
  Value zeros(const Form& form, DType dtype);
  Value uninitialized(const Form& form, DType dtype);
  Value count(const Form::Size& size);
  // 0, 1, ... as i64.
  Value positions(const Form::Size& size);
  Value positions(Value count) { return (*this)(Op::range, {count, integer(0), count}, Progression{i64}); }

  Value cast(Value x, DType dtype);
  Value reshape(Value x, const Form& form);
  Value flatten(Value x) { return reshape(x, {{Form::Size{}}}); }
  Value broadcast(Value x, const Form& form);
  // With an axis of size 1 at each of the result's that the mask names.
  Value with_unit_axes(Value x, uint32_t mask);
  Value swap_last_axes(Value x);
  // What swap_last_axes made `x` from, or else `x`.
  Value unswapped(Value x) const;
  Value slice(Value x, int axis, const Range& range);
  Value row(Value x, Value index) { return (*this)(Op::gather, {x, index}, Indexing{}); }
  // The indices of every axis at which Op::sort finds the elements that it gives.
  Values sorted_places(Value x, Value first, Sorting sorting);
  Value sum(Value x, uint32_t axes) { return axes == 0 ? x : (*this)(Op::reduce_sum, {x}, Reduction{axes}); }
  // Either may be none, which stands for zero.
  Value plus(Value a, Value b);
  // These remember what they made, so that a sign or a constant factor need not become a tensor of its own.
  struct Multiple {
    Value base;
    double factor;
  };
  Value scaled(Value x, double factor);
  Value negative(Value x) { return scaled(x, -1); }
  Multiple as_multiple(Value x) const;

  Value is_zero(Value x) { return (*this)(Op::equal, {x, number(0, x)}); }
  Value zero_where(Value condition, Value x) { return (*this)(Op::select, {condition, number(0, x), x}); }
  Value zero_unless(Value condition, Value x) { return (*this)(Op::select, {condition, x, number(0, x)}); }

  GraphBuilder& builder;
  Location where;            // of the nodes that are added
  std::optional<int> depth;  // of the open region that they go to, if that is not the innermost

 private:
  Values add(Node node) { return builder.add_at(depth.value_or(builder.depth()), std::move(node)); }
  Value shaped(Op op, Values operands, const Form& form, DType dtype);
  bool has_form(Value x, const Form& form) const;

  absl::flat_hash_map<Value, Multiple> multiples_;
  absl::flat_hash_map<Value, Value> swapped_from_;
};

}  // namespace gyre::rt
