// Statements that loop, branch and have effects.
#include <algorithm>
#include <tuple>

#include "tests/fuzz/generator.h"

namespace gyre::test {
namespace {

using rt::Domain;

constexpr int deepest_region = 3;
constexpr int64_t most_repeats = 400;

Facts either(const Facts& a, const Facts& b) {
  return {std::max(a.bound, b.bound), a.rounded || b.rounded, a.unsigned_zeros || b.unsigned_zeros};
}

}  // namespace

rt::Region Generator::region(int64_t repeats, absl::FunctionRef<Values()> body) {
  const size_t outer_values = scope_.size();
  const int64_t outer_repeats = std::exchange(repeats_, repeats_ * std::max<int64_t>(repeats, 1));
  builder_.open_region();
  Values results = body();
  scope_.resize(outer_values);
  repeats_ = outer_repeats;
  return builder_.close_region(std::move(results));
}

rt::Value Generator::parameter(const Spec& type, const Facts& known) {
  const Facts copy = known;  // which may lie in the table that grows here
  const Value value = builder_.parameter(type);
  facts(value) = copy;
  return offer(value);
}

// Each result has the Facts of a carry's parameter, or else of what the regions give for it.
rt::Values Generator::add_control(Op op, Values operands, rt::Attributes attributes, std::vector<rt::Region> regions) {
  std::vector<Facts> known(regions[0].results.size(), Facts{0});
  for (size_t i = 0; i < known.size(); ++i) {
    if (op == Op::while_loop) {
      known[i] = facts(i + 1 < operands.size() ? regions[0].parameters[i + 1] : regions[0].results[i]);
    } else {
      for (const rt::Region& region : regions) known[i] = either(known[i], facts(region.results[i]));
    }
  }
  Values results = builder_.add({op, std::move(operands), std::move(attributes), {}, std::move(regions)});
  for (size_t i = 0; i < known.size(); ++i) facts(offer(results[i])) = known[i];
  return results;
}

int64_t Generator::any_trips() {
  const int64_t trips = random_.percent(50) ? any_size() : random_.one_of({0, 1, 2, 2, 3, 3, 4, 5, 9, 20});
  return trips * repeats_ <= most_repeats ? trips : std::min<int64_t>(trips, 2);
}

struct Generator::Carry {
  enum Kind : uint8_t { recomputed, accumulated, patched, traded } kind;
  Value initial;
  Facts facts;  // on every trip
};

Generator::Carry Generator::any_carry(const std::vector<Carry>& earlier, int64_t trips) {
  using enum Carry::Kind;
  if (!earlier.empty() && random_.percent(35)) {
    // A twin can swap with its model, and may even start as the same value.
    Carry twin = random_.among(earlier);
    twin.kind = random_.one_of({traded, traded, recomputed});
    if (random_.percent(65)) twin.initial = small(operand(type(twin.initial)), state_bound);
    return twin;
  }
  Carry carry{random_.one_of({recomputed, recomputed, accumulated, accumulated, patched, patched, traded}), pick(), {}};
  const DType own = dtype(carry.initial);
  if (carry.kind == accumulated && !in_domain(own, Domain::numbers)) carry.kind = patched;
  if (carry.kind == accumulated || random_.percent(is_float(own) ? 80 : 20)) {
    carry.facts.bound = state_bound * static_cast<double>(carry.kind == accumulated ? trips + 1 : 1);
    carry.initial = small(carry.initial, state_bound);
  }
  carry.facts.unsigned_zeros = is_float(own);
  carry.facts.rounded = is_float(own) && std::isinf(carry.facts.bound);
  return carry;
}

rt::Value Generator::next_of(const Carry& carry, Value current, rt::ValueSpan all) {
  Value next = current;
  switch (carry.kind) {
    case Carry::accumulated: {
      const Value step = small(partner(type(current)), state_bound);
      if (random_.percent(30)) next = combine(Op::mul, current, clamp(partner(type(current)), -1, 1));
      return combine(random_.one_of({Op::add, Op::add, Op::sub, Op::max}), next, step);
    }
    case Carry::recomputed:
      next = operand(type(current));
      break;
    case Carry::traded:
      for (const Value other : all) {
        if (other != current && type(other) == type(current) && random_.percent(70)) next = other;
      }
      break;
    case Carry::patched:
      if (random_.percent(70)) {
        next = updated(current);
        break;
      }
      const Value selector = condition();
      next = add_control(
          Op::switch_case, {selector}, rt::Label{},
          {region(1, [&] { return Values{current}; }), region(1, [&] { return Values{updated(current)}; })})[0];
  }
  return small(next, carry.facts.bound);
}

void Generator::loop() {
  if (builder_.depth() >= deepest_region) return;
  // A scan reads a row of its sequence on each trip.
  std::optional<Value> sequence = random_.percent(45) ? std::optional(pick(1)) : std::nullopt;
  if (sequence && shape(*sequence)[0] * repeats_ > 4 * most_repeats) sequence.reset();
  const int64_t trips = sequence ? shape(*sequence)[0] : any_trips();
  const bool has_condition = random_.percent(30);
  const bool has_fixed_limit = random_.percent(75);
  const auto most = static_cast<double>(trips);

  Values operands = {has_fixed_limit ? number(i64, most) : clamp(operand({{}, i64}), -1, most)};
  std::vector<Carry> carries;
  for (int count = random_.one_of({0, 1, 1, 1, 2, 2, 3, 5}); count > 0; --count) {
    carries.push_back(any_carry(carries, trips));
    operands.push_back(carries.back().initial);
  }
  const auto parameters = [&] {
    Values values = {parameter({{}, i64}, {std::max(most - 1, 0.0)})};
    for (const Carry& carry : carries) values.push_back(parameter(type(carry.initial), carry.facts));
    return values;
  };

  std::vector<rt::Region> regions = {region(trips, [&] {
    const Values own = parameters();
    if (sequence) offer(emit(Op::gather, {*sequence, own[0]}, rt::Indexing{}));
    statements(random_.below(5));
    Values results;
    for (size_t i = 0; i < carries.size(); ++i)
      results.push_back(next_of(carries[i], own[i + 1], rt::ValueSpan(own).subspan(1)));
    for (int rows = has_fixed_limit && !has_condition ? random_.below(3) : 0; rows > 0; --rows) {
      const Value row = !results.empty() && random_.percent(35) ? random_.among(results) : pick();
      if (shape(row).rank() < 6) results.push_back(row);
    }
    return results;
  })};
  if (has_condition) {
    regions.push_back(region(trips, [&] {
      const Value index = parameters()[0];
      statements(random_.below(2));
      const Value goes_on = condition();
      return Values{random_.percent(50) ? goes_on : emit(Op::bit_or, {goes_on, with_number(Op::less, index, 2)})};
    }));
  }
  add_control(Op::while_loop, operands, rt::Loop{"", random_.percent(25)}, std::move(regions));
}

// A loop with no limit, whose counter would leave a table on the trip after its last. Under a map, lanes end apart.
void Generator::walk() {
  const int64_t size = std::min<int64_t>(any_trips() + 1, 12);
  const DType counter = random_.one_of({i32, i64});
  const DType number_type = any_dtype(Domain::numbers);
  const Value table = small(operand({{size}, number_type}));
  const Values operands = {builder_.constant(rt::Array::scalar(INT64_MAX)),
                           clamp(operand({{}, counter}), 0, static_cast<double>(size)),
                           small(operand({{}, number_type}))};
  const auto parameters = [&] {
    builder_.parameter({{}, i64});
    return Values{parameter({{}, counter}, {static_cast<double>(size + 2)}),
                  parameter({{}, number_type}, {2 * least_bound * static_cast<double>(size + 1), false, true})};
  };
  const auto body = [&] {
    const Values own = parameters();
    const Value entry = offer(emit(Op::gather, {table, own[0]}, rt::Indexing{}));
    statements(builder_.depth() < deepest_region ? random_.below(3) : 0);
    const Value step = emit(Op::add, {entry, small(operand({{}, number_type}))});
    return Values{with_number(Op::add, own[0], random_.one_of({1, 1, 2})), emit(Op::add, {own[1], step})};
  };
  const auto goes_on = [&] { return Values{with_number(Op::less, parameters()[0], static_cast<double>(size))}; };
  add_control(Op::while_loop, operands, rt::Loop{}, {region(size, body), region(size, goes_on)});
}

void Generator::branch() {
  if (builder_.depth() >= deepest_region) return;
  const bool is_two_way = random_.percent(70);
  const Value selector = is_two_way ? condition() : index({}, 3, false);
  std::vector<Spec> types;
  std::vector<rt::Region> regions;
  for (int count = is_two_way ? 2 : random_.one_of({1, 2, 3, 4}); count > 0; --count) {
    regions.push_back(region(1, [&] {
      statements(random_.below(3));
      Values results;
      for (const Spec& type : types) results.push_back(operand(type));
      for (int more = regions.empty() ? random_.one_of({0, 1, 1, 1, 2, 3}) : 0; more > 0; --more) {
        types.push_back(type(results.emplace_back(pick())));
      }
      return results;
    }));
  }
  add_control(Op::switch_case, {selector}, rt::Label{}, std::move(regions));
}

// Branches that give the same values in different orders.
void Generator::trade() {
  Values values = {pick()};
  for (int more = random_.one_of({1, 1, 2}); more > 0; --more) values.push_back(operand(type(values[0])));
  for (Value& value : values) value = random_.percent(70) ? updated(value) : value;
  Values rotated = values;
  std::rotate(rotated.begin(), rotated.begin() + 1, rotated.end());
  const Value selector = condition();
  add_control(Op::switch_case, {selector}, rt::Label{},
              {region(1, [&] { return values; }), region(1, [&] { return rotated; })});
}

// Work that would fault, where a branch or a loop of no trips keeps it from running.
void Generator::guarded_fault() {
  const Value x = pick(Domain::integers, 1);
  const int64_t size = shape(x)[0];
  const Value key = operand({{}, dtype(x)});
  const bool divides = random_.percent(40);
  const Value safe =
      divides ? with_number(Op::not_equal, key, 0)
              : emit(Op::bit_and, {with_number(Op::less, key, static_cast<double>(size)),
                                   emit(Op::less_equal, {number(dtype(x), static_cast<double>(-size)), key})});
  const auto risk = [&](rt::Location where = {}) {
    return Values{divides ? emit(random_.one_of({Op::floor_div, Op::mod}), {x, key}, {}, where)
                          : emit(Op::gather, {x, key}, rt::Indexing{}, where)};
  };
  const Value fallback = operand({shape(x).slice(divides ? 0 : 1), dtype(x)});
  if (random_.percent(60)) {
    const bool leaks = faulty_ && random_.percent(50);
    const Value guard = leaks ? emit(Op::bit_or, {safe, condition()}) : safe;
    const rt::Location where = leaks ? std::source_location::current() : std::source_location();
    const Values results =
        add_control(Op::switch_case, {guard}, rt::Label{},
                    {region(1, [&] { return Values{fallback}; }), region(1, [&] { return risk(where); })});
    if (leaks) sink(results[0]);
    return;
  }
  const Value limit = with_number(Op::mul, cast(safe, i64), 2);
  add_control(Op::while_loop, {limit, fallback}, rt::Loop{}, {region(2, [&] {
                builder_.parameter({{}, i64});
                return Values{emit(Op::add, {parameter(type(fallback), {}), risk()[0]})};
              })});
}

void Generator::map() {
  if (builder_.depth() >= deepest_region) return;
  Values operands = {pick(1)};
  const int64_t length = shape(operands[0])[0];
  if (length * repeats_ > 8 * most_repeats) return;
  const bool on_scalars = random_.percent(40);
  if (on_scalars && length > 0 && shape(operands[0]).elements() > 0) operands[0] = fit(operands[0], {length});
  for (int more = random_.below(3); more > 0; --more) {
    const Shape rows = on_scalars || random_.percent(50) ? Shape{length} : shape(operands[0]);
    operands.push_back(operand({rows, any_dtype(Domain::any)}));
  }
  // A body of scalars alone may run one element to a lane.
  std::vector<Offered> outer_scope;
  const std::vector<int64_t> outer_sizes = sizes_;
  if (on_scalars) {
    outer_scope = scope_;
    std::erase_if(scope_, [&](const Offered& offered) { return shape(offered.value).rank() != 0; });
    for (int64_t& size : sizes_) size = std::min<int64_t>(size, 3);
  }
  rt::Region body = region(length, [&] {
    for (const Value x : operands) parameter({shape(x).slice(1), dtype(x)}, facts(x));
    if (random_.percent(35)) (this->*random_.one_of({&Generator::loop, &Generator::walk, &Generator::guarded_fault}))();
    statements(random_.below(4));
    Values results;
    for (int count = random_.one_of({1, 1, 2, 3}); count > 0; --count) {
      if (const Value row = pick(); shape(row).rank() < 6) results.push_back(row);
    }
    return results;
  });
  if (on_scalars) scope_ = outer_scope;
  sizes_ = outer_sizes;
  add_control(Op::map, operands, rt::Label{}, {std::move(body)});
}

// A map that can be batched: small tensors, no effects, and much that differs from lane to lane.
void Generator::lanes() {
  const int64_t length = random_.percent(50) ? any_size() : random_.one_of({2, 3, 8, 9, 17});
  if (builder_.depth() >= deepest_region || length == 0 || length * repeats_ > most_repeats) return;
  const Values operands = {emit(Op::iota, {}, rt::NewType::of(i32, {length})),
                           operand({{length}, any_dtype(Domain::any)})};
  const auto outer = std::tuple(scope_, sizes_, menu_, batch_, budget_);
  if (random_.percent(85)) {
    for (int64_t& size : sizes_) size = std::min(size, random_.between(2, 4));
    std::erase_if(scope_, [&](const Offered& offered) { return shape(offered.value).elements() > 16; });
    budget_ = 0;
  }
  using G = Generator;
  std::erase_if(menu_, [](auto statement) {
    return statement == &G::variable || statement == &G::list || statement == &G::check;
  });
  menu_.insert(menu_.end(), {&G::loop, &G::loop, &G::walk, &G::branch, &G::branch, &G::guarded_fault, &G::gather,
                             &G::update, &G::view, &G::product});
  size_t sunk = 0;
  rt::Region body = region(length, [&] {
    batch_ = {parameter({{}, i32}, facts(operands[0])), length, builder_.depth(), {}};
    parameter({{}, dtype(operands[1])}, facts(operands[1]));
    const size_t first_own = scope_.size();
    statements(random_.one_of({1, 2, 3, 4}));
    Values results = batch_->sunk;
    sunk = results.size();
    for (const auto [value, used] : absl::MakeSpan(scope_).subspan(first_own)) {
      if (!used && shape(value).rank() < 6) results.push_back(value);
    }
    return results;
  });
  std::tie(scope_, sizes_, menu_, batch_, budget_) = outer;
  const Values results = add_control(Op::map, operands, rt::Label{}, {std::move(body)});
  for (size_t i = 0; i < sunk; ++i) sink(results[i]);
}

rt::Slot Generator::add_variable(const Spec& type) {
  program_.call.variables.push_back(whole_numbers(data_, type, 0, 8));
  return builder_.add_variable(type);
}

void Generator::variable() {
  if (shared_variables_.empty() || random_.percent(15)) shared_variables_.push_back(add_variable(type(pick())));
  const rt::Slot slot = random_.among(shared_variables_);
  const Spec own = builder_.graph().variables[slot.index];
  const auto read = [&] {
    const Value value = emit(Op::read_variable, {}, slot);
    facts(value) = {state_bound, false, is_float(own.dtype)};
    return value;
  };
  if (!affordable(own.shape) || random_.percent(60)) offer(read());
  if (!affordable(own.shape) || random_.percent(25)) return;
  emit(Op::assign_variable, {small(random_.percent(50) ? updated(read()) : operand(own), state_bound)}, slot);
}

void Generator::list() {
  if (builder_.graph().lists.empty() || random_.percent(15)) {
    const Spec model = type(pick());
    builder_.add_list({model.shape.slice(model.shape.rank() / max_rank), model.dtype});  // its stack needs an axis
  }
  const rt::Slot slot{random_.below(std::ssize(builder_.graph().lists))};
  const Spec element = builder_.graph().lists[slot.index];
  if (!affordable(element.shape)) return;
  if (random_.percent(10)) emit(Op::list_clear, {}, slot);
  const bool pushes = !faulty_ || random_.percent(70);
  if (pushes) emit(Op::list_push, {small(operand(element), state_bound)}, slot);
  const auto position = [&] {
    const Value any = operand({{}, i64});
    if (!pushes) return any;
    return random_.percent(30) ? number(i64, -1) : emit(Op::mod, {any, emit(Op::list_size, {}, slot)});
  };
  if (random_.percent(30)) emit(Op::list_write, {position(), small(operand(element), state_bound)}, slot);
  if (random_.percent(20)) offer(emit(Op::list_size, {}, slot));
  if (random_.percent(50)) facts(offer(emit(Op::list_read, {position()}, slot))) = {state_bound, false, true};
}

void Generator::check() {
  Value holds = condition();
  // An input that is true keeps the check from failing, which the compiler cannot know.
  if (!faulty_) holds = emit(Op::bit_or, {holds, input(rt::Array::scalar(true), {1})});
  emit(Op::check, {holds}, rt::Label{"check " + std::to_string(index_of(holds))});
}

}  // namespace gyre::test
