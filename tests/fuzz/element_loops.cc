// All arithmetic is on integers, which wrap alike in any order. Floats only hold and add small whole numbers.
//
// Function arguments are evaluated in an order that depends on the compiler, so a call has at most one that draws
// random numbers. Braced lists are ordered.
#include "tests/fuzz/element_loops.h"

#include <absl/functional/function_ref.h>

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "runtime/graph/builder.h"
#include "tests/compiler/random_data.h"

namespace gyre::test {
namespace {

class LoopWriter {
  using Op = rt::Op;
  using Value = rt::Value;
  using Values = rt::Values;

 public:
  LoopWriter(uint64_t seed, int64_t longest_axis)
      : random_(seed),
        data_(~seed),
        trips_(std::min<int64_t>(random_.one_of({1, 4, 7, 8, 9, 16, 17, 25, 31, 33, 40, 70, 150}), longest_axis)),
        index_(random_.one_of({i32, i64})),
        integer_(random_.one_of({i32, i32, i64})),
        wild_percent_(random_.one_of({0, 0, 5, 25})),
        plain_percent_(random_.one_of({0, 0, 50, 85, 95})) {}

  Program run() && {
    for (int count = random_.one_of({1, 2, 2, 3, 4}); count > 0; --count) add_array();
    for (int count = random_.below(3); count > 0; --count) {
      const DType dtype = random_.one_of({integer_, integer_, f32, f64});
      const Op op = is_float(dtype)
                        ? random_.one_of({Op::add, Op::sub, Op::max, Op::select})
                        : random_.one_of({Op::add, Op::sub, Op::mul, Op::min, Op::bit_xor, Op::bit_or, Op::select});
      accumulators_.push_back({state_.size(), op});
      state_.push_back(input({{}, dtype}, -9, 9));
    }
    if (random_.percent(20)) {
      contest_ = state_.size();
      for (const DType dtype : {random_.one_of({integer_, f32, f64}), index_, integer_})
        state_.push_back(input({{}, dtype}, -9, 9));
    }
    for (int count = 0; count < 2; ++count) offsets_.push_back(input({{}, index_}, -1, 9));
    limit_ = input({{}, index_}, random_.percent(70) ? trips_ : -1, trips_);
    loop();
    program_.call.graph = std::move(builder_).finish(state_);
    program_.facts.assign(program_.call.graph.types.size(), Facts{.unsigned_zeros = true});
    program_.placement = random_.one_of({Placement::against_end, Placement::against_start});
    // With one trip, x * i and x % size do not use x.
    program_.uses_every_result = !may_overwrite_ && trips_ > 1;
    return std::move(program_);
  }

 private:
  struct Array {
    Spec type;
    bool is_written;
    std::optional<rt::Slot> variable;
    size_t position = 0;  // in the state, unless it is a variable
  };
  struct Accumulator {
    size_t position;
    Op op;  // a select keeps the greater
  };

  Value input(const Spec& type, int64_t low, int64_t high) {
    program_.call.inputs.push_back(whole_numbers(data_, type, low, high));
    return builder_.parameter(type);
  }

  void add_array() {
    const auto size = [&] {
      return random_.one_of({trips_, trips_ + 10, trips_ + 10, 2 * trips_ + 20, 2 * trips_ + 20});
    };
    const Shape shape =
        trips_ <= 40 && random_.percent(35 + plain_percent_ / 2) ? Shape{size(), size()} : Shape{size()};
    Array array{
        {shape, random_.one_of({integer_, integer_, f32, f64, u8})}, arrays_.empty() || random_.percent(50), {}};
    if (array.is_written && random_.percent(30)) {
      array.variable = builder_.add_variable(array.type);
      program_.call.variables.push_back(whole_numbers(data_, array.type, 0, 60));
    } else {
      array.position = state_.size();
      state_.push_back(input(array.type, 0, 60));
    }
    arrays_.push_back(array);
  }

  Value number(DType dtype, int64_t number) { return builder_.constant(converted(rt::Array::scalar(number), dtype)); }
  bool keeps_plain() { return random_.percent(plain_percent_); }
  DType dtype(Value value) const { return builder_.type(value).dtype; }
  Value emit(Op op, rt::ValueSpan operands) { return builder_.add(op, operands); }
  Value with(Op op, Value x, int64_t y) { return emit(op, {x, number(dtype(x), y)}); }
  Value cast(Value x, DType to) { return dtype(x) == to ? x : builder_.add(Op::cast, {x}, rt::NewType::of(to, {})); }
  Value stored(Value x, DType to) { return cast(is_float(to) ? with(Op::bit_and, x, 15) : x, to); }

  // Mostly in range on an axis of twice the trips.
  Value linear_index(size_t from_innermost) {
    Value index = counters_[counters_.size() - 1 - std::min(from_innermost, counters_.size() - 1)];
    if (random_.percent(8)) index = with(Op::mul, index, 2);
    if (random_.percent(8)) index = emit(Op::sub, {number(index_, trips_ - 1), index});
    if (random_.percent(8)) index = emit(Op::add, {index, random_.among(counters_)});
    if (random_.percent(15)) index = emit(Op::add, {index, random_.among(offsets_)});
    return random_.percent(55) ? index : with(Op::add, index, random_.one_of({-2, -1, 1, 1, 2, 3, 4, 7, 8, 9, 16, 17}));
  }

  Value index(int64_t size, size_t from_innermost) {
    if (keeps_plain())
      return random_.percent(70) ? counters_[counters_.size() - 1 - from_innermost % counters_.size()]
                                 : random_.among(counters_);
    if (random_.percent(8)) return random_.percent(50) ? random_.among(offsets_) : number(index_, random_.below(size));
    if (random_.percent(6) && depth_ < 3)
      return with(random_.percent(wild_percent_) ? Op::bit_and : Op::mod, term(), size);
    const Value linear = linear_index(random_.percent(12) ? random_.below(3) : from_innermost);
    // Where it may leave a short axis, it is usually brought back.
    if (!random_.percent(
            size < 2 * trips_ + 20 && !random_.percent(4 * wild_percent_) && linear != counters_.back() ? 60 : 6))
      return linear;
    return random_.percent(50) ? with(Op::mod, linear, size) : with(Op::min, with(Op::max, linear, 0), size - 1);
  }

  Values place_in(const Array& array) {
    const Shape& shape = array.type.shape;
    if (last_place_.size() == static_cast<size_t>(shape.rank()) && last_shape_ == shape && random_.percent(45))
      return last_place_;
    Values indices;
    for (int axis = 0; axis < shape.rank(); ++axis) indices.push_back(index(shape[axis], shape.rank() - 1 - axis));
    last_shape_ = shape;
    return last_place_ = indices;
  }

  Value contents(const Array& array) {
    return array.variable ? builder_.add(Op::read_variable, {}, *array.variable) : state_[array.position];
  }

  Value load(const Array& array, Values operands) {
    operands.insert(operands.begin(), contents(array));
    return builder_.add(Op::gather, operands, rt::Indexing{});
  }

  Value term() {
    ++depth_;
    Value value = Value::none;
    if (depth_ < 3 && random_.percent(40)) {
      Values pair = {term(), term()};
      const Op op = random_.percent(8) ? Op::floor_div : random_.one_of({Op::add, Op::sub, Op::mul, Op::bit_xor});
      if (op == Op::floor_div) pair[1] = with(random_.percent(wild_percent_) ? Op::sub : Op::bit_or, pair[1], 7);
      // A counter of zero, in a trip that runs apart, would leave the other factor unused.
      if (op == Op::mul) pair = {with(Op::bit_or, pair[0], 1), with(Op::bit_or, pair[1], 1)};
      value = emit(op, pair);
    } else if (random_.percent(15)) {
      value = cast(cast(random_.among(counters_), random_.one_of({index_, f64})), integer_);
    } else if (!accumulators_.empty() && random_.percent(3)) {
      value = cast(state_[random_.among(accumulators_).position], integer_);
    } else {
      const Array array = keeps_plain() ? arrays_.back() : random_.among(arrays_);
      value = cast(load(array, place_in(array)), integer_);
    }
    --depth_;
    return value;
  }

  void store() {
    Array array = random_.among(arrays_);
    if (!array.is_written || keeps_plain()) array = arrays_.front();
    store(array, place_in(array));
  }

  void store(const Array& array, Values operands) {
    const DType type = array.type.dtype;
    Value value = stored(term(), type);
    const bool adds = type != u8 && random_.percent(35), by_hand = adds && random_.percent(50);
    if (by_hand) value = emit(random_.one_of({Op::add, Op::sub}), {load(array, operands), value});
    // A value that the same trip overwrites is unused, and so its fault may go.
    const int name = array.variable ? -1 - array.variable->index : static_cast<int>(array.position);
    may_overwrite_ |= !adds && std::ranges::count(written_, name) != 0;
    written_.push_back(name);
    operands.insert(operands.begin(), {contents(array), value});
    const Value after = builder_.add(adds && !by_hand ? Op::scatter_add : Op::scatter, operands, rt::Indexing{});
    if (array.variable) {
      builder_.add(Op::assign_variable, {after}, *array.variable);
    } else {
      state_[array.position] = after;
    }
  }

  void accumulate() {
    const auto [position, op] = random_.among(accumulators_);
    const Value next = stored(term(), dtype(state_[position])), old = state_[position];
    state_[position] = op == Op::select ? emit(op, {emit(Op::less, {old, next}), next, old}) : emit(op, {old, next});
  }

  // Keeps the best term, and mostly its position and something else. Terms often tie.
  void compete() {
    Value* kept = &state_[*contest_];
    const Value entry = cast(with(Op::sub, with(Op::bit_and, term(), 15), 8), dtype(kept[0]));
    const Op compares = random_.percent(90) ? Op::less : Op::less_equal;
    Value wins = random_.percent(50) ? emit(compares, {entry, kept[0]}) : emit(compares, {kept[0], entry});
    if (random_.percent(30)) wins = emit(Op::bit_and, {with(Op::less, with(Op::bit_and, term(), 7), 5), wins});
    const Value position =
        random_.percent(70) ? counters_.back() : emit(Op::sub, {number(index_, 40), counters_.back()});
    const Values prizes = {entry, position, random_.percent(90) ? term() : cast(kept[0], integer_)};
    for (size_t i = 0; i < prizes.size(); ++i) {
      if (i == 0 || random_.percent(80)) kept[i] = emit(Op::select, {wins, prizes[i], kept[i]});
    }
    may_overwrite_ = true;
  }

  // What the body leaves in the state, with whatever it defined forgotten.
  rt::Region region(absl::FunctionRef<void()> body) {
    const Values before = state_;
    const size_t counters = counters_.size();
    builder_.open_region();
    ++nesting_;
    const std::vector<int> written = std::exchange(written_, {});
    body();
    written_ = written;
    --nesting_;
    counters_.resize(counters);
    last_place_.clear();
    return builder_.close_region(std::exchange(state_, before));
  }

  void branch() {
    Value condition = Value::none;
    Values guarded;
    const Array array = arrays_.front();
    if (random_.percent(50)) {
      condition = with(Op::less, with(Op::bit_and, term(), 7), random_.between(1, 7));
    } else if (array.type.shape.rank() == 1 && random_.percent(50)) {
      guarded = {with(Op::add, linear_index(0), random_.one_of({-3, 0, 12}))};
      const Values sides = {emit(Op::less_equal, {number(index_, 0), guarded[0]}),
                            with(Op::less, guarded[0], array.type.shape[0])};
      condition = emit(Op::bit_and, sides);
    } else {
      const Values sides = {linear_index(0), random_.percent(50)
                                                 ? random_.among(counters_)
                                                 : number(index_, random_.one_of<int64_t>({0, 2, trips_ - 1}))};
      condition = emit(random_.one_of({Op::less, Op::less_equal, Op::equal, Op::not_equal}), sides);
    }
    // Both arms may write one element.
    if (guarded.empty() && random_.percent(30)) {
      const Values place = place_in(array);
      const auto arm = [&] { return region([&] { store(array, place); }); };
      state_ = builder_.add({Op::switch_case, {condition}, rt::Label{}, {}, {arm(), arm()}});
      return;
    }
    std::vector<rt::Region> arms = {region([&] { statements(random_.below(2)); }), region([&] {
                                      if (!guarded.empty()) last_place_ = guarded, last_shape_ = array.type.shape;
                                      statements(1);
                                    })};
    state_ = builder_.add({Op::switch_case, {condition}, rt::Label{}, {}, std::move(arms)});
  }

  Value any_limit() {
    const int64_t most = counters_.size() >= 2 || (!counters_.empty() && trips_ > 40)
                             ? std::min<int64_t>(trips_, plain_percent_ > 0 && trips_ < 30 ? 17 : 5)
                             : trips_;
    if (keeps_plain()) return number(index_, most);
    if (!counters_.empty() && random_.percent(15))
      return with(Op::mod, cast(term(), index_), std::min<int64_t>(most, 7));
    if (most == trips_ && !counters_.empty() && random_.percent(25)) return counters_.front();
    return most == trips_ && random_.percent(30) ? limit_ : number(index_, most);
  }

  // for (i = start; i < stop; ++i), as a counted loop or with i as a carry.
  void loop() {
    const Value stop = any_limit();
    const Value start = keeps_plain()         ? number(index_, 0)
                        : random_.percent(70) ? number(index_, random_.one_of({0, 0, 0, 1, 2}))
                        : counters_.empty()   ? offsets_[0]
                                              : counters_.back();
    const bool has_condition = !keeps_plain() && random_.percent(20);
    const int step = random_.one_of({1, 1, 1, 2, 3});
    const Value first = cast(start, i64);
    Values operands = state_;
    if (has_condition) operands.push_back(start);
    const auto parameters = [&] {
      Values own = {builder_.parameter({{}, i64})};
      for (const Value operand : operands) own.push_back(builder_.parameter(builder_.type(operand)));
      return own;
    };
    std::vector<rt::Region> regions = {region([&] {
      const Values own = parameters();
      std::copy_n(own.begin() + 1, state_.size(), state_.begin());
      counters_.push_back(has_condition ? own.back() : cast(emit(Op::add, {own[0], first}), index_));
      if (counters_.size() < 3 &&
          random_.percent(counters_.size() == 1 ? 25 + plain_percent_ / 2 : plain_percent_ / 3)) {
        loop();
      } else {
        statements(random_.one_of({1, 1, 2, 2, 3}));
      }
      if (has_condition) state_.push_back(with(Op::add, own.back(), step));
    })};
    const auto goes_on = [&] {
      const Values own = parameters();
      state_ = {emit(Op::less, {own.back(), stop})};
      if (!random_.percent(35)) return;
      // A lazy "and", whose second operand may index with the counter.
      const Value counts = state_[0];
      state_ = {};
      const auto never = [&] { state_ = {number(boolean, 0)}; };
      const auto reads = [&] {
        state_.assign(own.begin() + 1, own.end() - 1);
        counters_.push_back(own.back());
        last_place_.clear();
        state_ = {with(Op::not_equal, with(Op::bit_and, term(), 31), 5)};
      };
      state_ = builder_.add({Op::switch_case, {counts}, rt::Label{}, {}, {region(never), region(reads)}});
    };
    if (has_condition) regions.push_back(region(goes_on));
    const Value trips =
        has_condition ? number(i64, INT64_MAX) : emit(Op::sub, {emit(Op::max, {cast(stop, i64), first}), first});
    operands.insert(operands.begin(), trips);
    state_ = builder_.add(
        {Op::while_loop, operands, rt::Loop{"", !has_condition && random_.percent(4)}, {}, std::move(regions)});
    if (has_condition) state_.pop_back();
  }

  void statements(int count) {
    for (; count > 0; --count) {
      if (nesting_ < 4 && random_.percent(18)) {
        branch();
      } else if (counters_.size() < 3 && nesting_ < 4 && random_.percent(10)) {
        loop();
      } else if (random_.percent(4)) {
        const Value holds = with(Op::not_equal, with(Op::bit_and, term(), 255), random_.between(0, 255));
        builder_.add(Op::check, {holds}, rt::Label{std::to_string(++checks_)});
      } else if (contest_ && random_.percent(50)) {
        compete();
      } else if (!accumulators_.empty() && random_.percent(40)) {
        accumulate();
      } else {
        store();
      }
    }
  }

  Random random_;
  Random data_;  // for array contents, whose number depends on the sizes
  int64_t trips_;
  DType index_, integer_;
  int wild_percent_;   // of what could fail, how much is left free to
  int plain_percent_;  // of the choices, how many are those of a nest that is one operation on tensors
  rt::GraphBuilder builder_{"fuzz"};
  Program program_;
  std::vector<Array> arrays_;
  std::vector<Accumulator> accumulators_;
  std::optional<size_t> contest_;  // the first of its three carries
  Values state_;                   // the carried arrays and the accumulators, as they now are
  Values offsets_;                 // small, and known only at run time
  Value limit_ = Value::none;      // likewise, and at most the trips
  Values counters_;                // of the open loops
  Values last_place_;              // which the next access may name again
  Shape last_shape_;
  int nesting_ = 0, depth_ = 0, checks_ = 0;
  std::vector<int> written_;  // the arrays, in the open region
  bool may_overwrite_ = false;
};

}  // namespace

Program generate_element_loops(uint64_t seed, int64_t longest_axis) { return LoopWriter(seed, longest_axis).run(); }

}  // namespace gyre::test
