// Loop. Outside a trace it runs on the host. Inside one its body is first rehearsed, to learn which carried values
// change shape, what rows it gives, and whether it can end the loop. That decides what the loop becomes:
//
//   - a scan (or a vmap, if nothing is carried), when shapes alone decide how many rows there are;
//   - its trips one after another, when they are few and change a shape, or when they change a rank;
//   - otherwise a for_loop or a while_loop that pushes its rows to lists. The count is then only ever a bound.
#include <algorithm>

#include "onnx/evaluator.h"
#include "onnx/operators.h"

namespace gyre::onnx {
namespace {

constexpr int64_t max_unrolled_trips = 16;
// A larger count is an exporter's way to say "no limit".
constexpr int64_t max_stacked_trips = INT32_MAX - 1;

// Collects one row on each trip.
class RowList {
 public:
  explicit RowList(const Spec& row) : row_(row), items_(row.shape.is_known() ? row : Spec{{}, row.dtype}) {
    if (!row.shape.is_known()) shapes_.emplace(Spec{{row.shape.rank()}, i64});
  }

  void push_back(const Tensor& row) const {
    if (!shapes_) return items_.push_back(row);
    // A list's items have a known shape, so this row goes in element by element.
    for_each(flatten(row), [&](const Tensor& element) { items_.push_back(element); });
    Tensors sizes;
    for (int axis = 0; axis < row.rank(); ++axis) sizes.push_back(dim(row, axis));
    shapes_->push_back(gyre::stack(sizes));
  }

  Tensor stack() const {
    if (!shapes_) return items_.stack();
    const Tensor shapes = shapes_->stack(), first = shapes[Slice{0, 1}];
    check(shapes == first, "a scan output of a Loop must have one shape on every trip");
    Sizes sizes = {size_along(shapes, 0)};
    for (int axis = 0; axis < row_.shape.rank(); ++axis) {
      sizes.push_back(row_.shape[axis] != any_dim ? Size{row_.shape[axis]} : size_from(sum(first(Slice{}, axis))));
    }
    return bridge::reshape_to(items_.stack(), sizes);
  }

 private:
  Spec row_;
  TensorArray items_;
  std::optional<TensorArray> shapes_;
};

class Loop {
 public:
  explicit Loop(const Call& call)
      : call_(call),
        body_(call.graph("body")),
        count_(call.has(0) ? call.scalar(0) : Tensor(INT64_MAX)),
        starts_(call.has(1) ? call.scalar(1) : Tensor(true)),
        initial_(call.tensors(2, call.size())) {
    if (count_.dtype() != i64 || starts_.dtype() != boolean) {
      refuse<DTypeError>("its count and condition are {} and {}, not i64 and boolean", count_.dtype(), starts_.dtype());
    }
    if (body_.inputs.size() != 2 + initial_.size() || body_.outputs.size() < 1 + initial_.size()) {
      refuse("its body has {} inputs and {} outputs, which do not fit {} carried values", body_.inputs.size(),
             body_.outputs.size(), initial_.size());
    }
  }

  Tensors run() {
    if (!bridge::is_tracing()) return on_host();
    const Tensor runs = starts_ & (count_ > 0);
    if (!runs.is_traced() && !runs) return without_trips();
    if (const auto failure = failure_of([&] { rehearse(); })) {
      if (!runs.is_traced()) rehearse();  // to throw the same again
      check(!runs, *failure);
      return without_trips();
    }
    const bool is_counted = call_.has(0) && !can_end_ && !starts_.is_traced();
    if (changes_rank_) {
      if (is_counted && call_.settle(0)) return on_host();
      refuse<Unsupported>(
          "a carried value changes its rank or dtype, which only a loop with a known count may; run the model eagerly");
    }
    const bool grows = carries_ != specs_of(initial_);
    if (is_counted && grows && !count_.is_traced() && count_.item<int64_t>() <= max_unrolled_trips) return on_host();
    if (is_counted && !grows && !rows_.empty() && (!call_.settle(0) || count_.item<int64_t>() <= max_stacked_trips))
      return as_scan();
    return with_lists(is_counted);
  }

 private:
  struct Trip {
    Tensor goes_on;
    Tensors carries;
    Tensors rows;
  };

  Trip trip(const Tensor& index, const Tensors& carries) const {
    const auto as_declared = [&](const Tensor& scalar, size_t input) {
      return body_.inputs[input].shape.value_or(Shape()).rank() == 1 ? reshape(scalar, {1}) : scalar;
    };
    Values inputs = {{as_declared(index, 0)}, {as_declared(true, 1)}};
    if (index.is_traced() && !count_.is_traced()) inputs[0].terms = {Term::of({.below = count_.item<int64_t>()})};
    for (const Tensor& carry : carries) inputs.push_back({carry});
    const auto [condition, rest] = cut(tensors_of(call_.evaluator.run(body_, inputs)), 1);
    auto [next, rows] = cut(rest, carries.size());
    if (condition[0].dtype() != boolean) refuse<DTypeError>("its body's condition is {}", condition[0].spec());
    // Without a condition input, the specification ignores the one that the body gives.
    return {call_.has(1) ? reshape(condition[0], {}) : Tensor(true), std::move(next), std::move(rows)};
  }

  // Loosens the carries' types until a trip keeps them.
  void rehearse() {
    carries_ = specs_of(initial_);
    std::vector<Spec> before;
    do {
      before = carries_;
      rehearse_trip();
    } while (before != carries_ && !changes_rank_);
  }

  void rehearse_trip() {
    std::vector<Spec> types = carries_;
    types.push_back({{}, i64});
    bridge::rehearse(types, [&](const Tensors& values) {
      const Trip result = trip(values.back(), cut(values, carries_.size()).first);
      can_end_ = result.goes_on.is_traced() || !result.goes_on;
      rows_ = specs_of(result.rows);
      for (size_t i = 0; i < carries_.size(); ++i) {
        const std::optional<Shape> shape = common_shape(carries_[i].shape, result.carries[i].partial_shape());
        changes_rank_ |= !shape || carries_[i].dtype != result.carries[i].dtype();
        carries_[i].shape = shape.value_or(Shape());
      }
    });
  }

  Tensors on_host() {
    Trip state{starts_, initial_};
    std::vector<Tensors> rows(body_.outputs.size() - 1 - initial_.size());
    int64_t index = 0;
    for (; index < count_.item<int64_t>() && state.goes_on; ++index) {
      call_.evaluator.spend_step();
      state = trip(index, state.carries);
      for (size_t i = 0; i < rows.size(); ++i) rows[i].push_back(state.rows[i]);
    }
    if (index == 0) return without_trips();
    for (const Tensors& each : rows) state.carries.push_back(stack(each));
    return state.carries;
  }

  Tensors without_trips() {
    Tensors outputs = initial_;
    const size_t first_row = 1 + initial_.size();
    if (body_.outputs.size() == first_row) return outputs;
    carries_ = specs_of(initial_);
    if (failure_of([&] { rehearse_trip(); })) {
      rows_.clear();
      for (const Port& port : std::span(body_.outputs).subspan(first_row)) {
        rows_.push_back({port.shape.value_or(Shape()), port.dtype.value_or(f32)});
      }
    }
    for (const Spec& row : rows_) {
      Shape shape = {0};
      for (const int64_t size : row.shape) shape.push_back(std::max<int64_t>(size, 0));
      outputs.push_back(zeros(shape, row.dtype));
    }
    return outputs;
  }

  Tensors as_scan() const {
    const Tensor indices = positions(size_from(call_.value(0), 0));
    if (initial_.empty()) {
      return vmap([&](const Tensor& index) { return trip(index, {}).rows; }, {.name = call_.node.name})(indices);
    }
    const auto step = [&](const Tensors& carries, const Tensor& index) {
      Trip result = trip(index, carries);
      return std::pair{std::move(result.carries), std::move(result.rows)};
    };
    auto [outputs, stacks] = scan(step, initial_, indices, {.name = call_.node.name});
    outputs.insert(outputs.end(), stacks.begin(), stacks.end());
    return outputs;
  }

  Tensors with_lists(bool is_counted) const {
    const std::vector<RowList> lists(rows_.begin(), rows_.end());
    const auto step = [&](const Tensor& index, const Tensors& carries) {
      Trip result = trip(index, carries);
      for (size_t i = 0; i < lists.size(); ++i) lists[i].push_back(result.rows[i]);
      return result;
    };
    StateLoopOptions options{.name = call_.node.name};
    for (const Spec& type : carries_)
      options.shape_invariants.push_back(type.shape.is_known() ? std::nullopt : std::optional(type.shape));
    Tensors outputs;
    if (is_counted) {
      outputs = for_loop(
          0, count_, [&](const Tensor& index, const Tensors& carries) { return step(index, carries).carries; },
          initial_, options);
    } else {
      struct State {
        Tensors carries;
        Tensor index, goes_on;
      };
      const auto advance = [&](const State& state) {
        const Trip result = step(state.index, state.carries);
        return State{result.carries, state.index + 1, result.goes_on};
      };
      options.max_iterations = count_;
      options.shape_invariants.resize(carries_.size() + 2);
      outputs = while_loop([](const State& state) { return state.goes_on; }, advance,
                           State{initial_, int64_t{0}, starts_}, options)
                    .carries;
    }
    for (const RowList& list : lists) outputs.push_back(list.stack());
    return outputs;
  }

  const Call& call_;
  const Graph& body_;
  Tensor count_;
  Tensor starts_;
  Tensors initial_;

  // What the rehearsal finds.
  std::vector<Spec> carries_;
  std::vector<Spec> rows_;
  bool can_end_ = false;
  bool changes_rank_ = false;
};

}  // namespace

Outputs run_loop(const Call& call) { return values_of(Loop(call).run()); }

}  // namespace gyre::onnx
