// The builder's loops, branches, failures, calls and parallel sections.
#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "jit/kernel/builder.h"
#include "jit/kernel/placement.h"
#include "runtime/log.h"
#include "runtime/threads/parallel.h"

namespace gyre::kir {
namespace {

using ScopeKind = Placement::Kind;

constexpr Type word_type = {Elem::i64};
constexpr Type truth_type = {Elem::mask32};
// How many times over a condition may be split into separate branches.
constexpr int split_budget = 2;

static_assert(fault_payload_bytes == sizeof(rt::TaskRange::payload));

void append_values(std::vector<Value>& to, const std::vector<Value>& values) {
  to.insert(to.end(), values.begin(), values.end());
}

}  // namespace

int Builder::depth() const { return placement_->depth(); }
void Builder::at_depth(int depth, absl::FunctionRef<void()> emit) { placement_->at_depth(depth, emit); }

// Visits scalar masks whose union is `mask`: two predicted branches cost less than combining their conditions.
void Builder::for_each_alternative(Value mask, int budget, absl::FunctionRef<void(Value)> visit) {
  if (integer_of(mask) == 0) return;
  const Value opposite = complement_of(mask);
  const Instruction made = definition(opposite != Value::none ? opposite : mask);
  const bool splits =
      opposite == Value::none ? made.op == Op::bit_or : made.op == Op::bit_and || made.op == Op::and_not;
  if (!splits || budget == 0 || placement_->is_invariant(mask)) return visit(mask);
  const Value a = made.operands[0], b = made.operands[1];
  const Value first = made.op == Op::bit_or ? a : unary(Unary::bit_not, a);
  const Value second = made.op == Op::bit_and ? unary(Unary::bit_not, b) : b;
  for_each_alternative(first, budget - 1, visit);
  for_each_alternative(second, budget - 1, visit);
}

void Builder::fail_if(Value mask, int32_t status, Value payload) {
  for_each_alternative(any(mask), split_budget, [&](Value condition) {
    placement_->pinned({.op = Op::fail_if,
                        .type = payload == Value::none ? word_type : type(payload),
                        .operands = operands_of(condition, payload),
                        .number = status});
  });
}

Value Builder::wrap_index(Value index, int64_t size, int32_t status) {
  index = convert(index, Elem::i64);
  rt::ensure(type(index) == word_type && size >= 0, "kernel IR: wrap_index takes a scalar and a size");
  if (const std::optional<int64_t> known = integer_of(index); known && *known >= -size && *known < size) {
    return integer(word_type, *known < 0 ? *known + size : *known);
  }
  return placement_->pinned({.op = Op::wrap_index,
                             .type = word_type,
                             .operands = operands_of(index, integer(word_type, size)),
                             .number = status});
}

Value Builder::call(HostFunction function, absl::Span<const Value> arguments) {
  rt::ensure(arguments.size() <= 3, "kernel IR: a call takes up to three arguments");
  Instruction instruction{.op = Op::call, .type = word_type, .number = reinterpret_cast<int64_t>(function)};
  for (size_t i = 0; i < arguments.size(); ++i) instruction.operands[i] = conform(arguments[i], word_type);
  return placement_->pinned(instruction);
}

void Builder::begin_loop() { placement_->open(ScopeKind::loop); }

Value Builder::carry(Value initial) {
  const int loop = placement_->innermost().loop;
  rt::ensure(placement_->level(initial) < loop, "kernel IR: a carry's initial value must come from outside its loop");
  const Value value =
      placement_->create({.op = Op::carry, .type = type(initial), .operands = operands_of(initial)}, loop);
  placement_->function()[value].operands[1] = value;
  placement_->scope(loop).carries.push_back(value);
  return value;
}

void Builder::reduce_strides(Value counter) {
  placement_->innermost().strides.push_back({counter, (*placement_)[counter].operands[0], integer(word_type, 1)});
}

// None unless `moving` steps and `fixed` does not. Addresses absorb a constant, and what is added to the counter
// itself.
Value Builder::stepped(Binary op, Value moving, Value fixed) {
  constexpr size_t max_strides = 12;  // most are only on the way to another, and are dropped
  const int loop = placement_->innermost().loop;
  const auto strides = [&]() -> auto& { return placement_->scope(loop).strides; };
  const auto from = std::ranges::find(strides(), moving, &Placement::Stride::carry);
  if (from == strides().end() || !placement_->is_invariant(fixed)) return Value::none;
  if (op == Binary::add && (from == strides().begin() || is_constant(fixed))) return Value::none;
  Placement::Stride stride = *from;
  at_depth(loop - 1, [&] {
    stride.first = binary(op, stride.first, fixed);
    if (op == Binary::mul) stride.step = binary(op, stride.step, fixed);
  });
  for (const Placement::Stride& known : strides()) {
    if (known.first == stride.first && known.step == stride.step) return known.carry;
  }
  if (strides().size() == max_strides) return Value::none;
  stride.carry = carry(stride.first);
  strides().push_back(stride);
  return stride.carry;
}

void Builder::set_next(Value carry, Value next) {
  const int loop = placement_->innermost().loop;
  rt::ensure((*placement_)[carry].op == Op::carry && placement_->is_open(carry) && placement_->level(carry) == loop,
             "kernel IR: set_next takes a carry of the innermost loop");
  at_depth(loop, [&] { next = conform(next, type(carry)); });
  rt::ensure(placement_->level(next) <= loop, "kernel IR: a carry's next value comes from inside a branch");
  placement_->function()[carry].operands[1] = next;
}

void Builder::exit_if(Value mask) {
  rt::ensure(placement_->innermost().kind == ScopeKind::loop, "kernel IR: an exit must stand directly in its loop");
  for_each_alternative(conform(mask, truth_type), split_budget, [&](Value condition) {
    placement_->note_exit(placement_->pinned({.op = Op::exit_if, .operands = operands_of(condition)}));
  });
}

void Builder::end_loop() {
  rt::ensure(placement_->innermost().kind == ScopeKind::loop, "kernel IR: end_loop without its loop");
  const std::vector<Placement::Stride> strides = std::exchange(placement_->innermost().strides, {});
  for (size_t i = 1; i < strides.size(); ++i) {
    set_next(strides[i].carry, binary(Binary::add, strides[i].carry, strides[i].step));
  }
  // Later stages count on an exit, even from a loop that only a failure ends.
  if (std::ranges::none_of(placement_->innermost().body,
                           [&](Value value) { return (*placement_)[value].op == Op::exit_if; })) {
    placement_->note_exit(placement_->pinned({.op = Op::exit_if, .operands = operands_of(integer(truth_type, 0))}));
  }
  const Placement::Scope loop = placement_->close();
  placement_->pinned({.op = Op::begin_loop});
  append_values(placement_->innermost().body, loop.carries);
  append_values(placement_->innermost().body, loop.body);
  placement_->pinned({.op = Op::end_loop});
}

void Builder::begin_if(Value mask, bool rare) {
  mask = conform(mask, truth_type);
  const Value head = placement_->create({.op = Op::begin_if, .variant = rare, .operands = operands_of(mask)}, depth());
  placement_->level(mask);
  placement_->open(ScopeKind::branch).head = head;
}

void Builder::begin_else(absl::Span<const Value> then_results) {
  rt::ensure(placement_->innermost().head != Value::none, "kernel IR: begin_else without its branch");
  for (Value result : then_results) placement_->level(result);
  Placement::Scope first = placement_->close();
  first.results.assign(then_results.begin(), then_results.end());
  placement_->open(ScopeKind::branch).first_arm.push_back(std::move(first));
}

Values Builder::end_if(absl::Span<const Value> else_results) {
  if (placement_->innermost().head != Value::none) begin_else({});
  rt::ensure(!placement_->innermost().first_arm.empty(), "kernel IR: end_if without its branch");
  Placement::Scope first = std::move(placement_->innermost().first_arm.front());
  rt::ensure(first.results.size() == else_results.size(), "kernel IR: the arms of a branch differ in their results");

  Values from_first = first.results, from_second;
  for (size_t i = 0; i < else_results.size(); ++i) {
    placement_->level(else_results[i]);
    from_second.push_back(conform(else_results[i], common_type(from_first[i], else_results[i])));
  }
  const Placement::Scope second = placement_->close();
  placement_->reopen(std::move(first));
  for (size_t i = 0; i < from_first.size(); ++i) from_first[i] = conform(from_first[i], type(from_second[i]));
  first = placement_->close();

  placement_->innermost().body.push_back(first.head);
  append_values(placement_->innermost().body, first.body);
  placement_->pinned({.op = Op::begin_else});
  append_values(placement_->innermost().body, second.body);
  placement_->pinned({.op = Op::end_if});
  Values results = from_first;
  for (size_t i = 0; i < results.size(); ++i) {
    if (from_first[i] == from_second[i]) continue;
    results[i] = placement_->create(
        {.op = Op::phi, .type = type(from_first[i]), .operands = operands_of(from_first[i], from_second[i])}, depth());
    placement_->innermost().body.push_back(results[i]);
  }
  return results;
}

Builder::Tasks Builder::begin_parallel(int64_t count) {
  rt::ensure(placement_->innermost_routine().id == 0, "kernel IR: parallel sections do not nest");
  Placement::Scope& section = placement_->open(ScopeKind::routine);
  section.tasks = count;
  const Value range = section.body.front();
  auto field = [&](size_t offset) { return load_fixed(word_type, {range, static_cast<int64_t>(offset)}); };
  return {field(offsetof(rt::TaskRange, first)), field(offsetof(rt::TaskRange, last)),
          field(offsetof(rt::TaskRange, scratch))};
}

// The section becomes a routine of its own. The outer values that it uses travel behind the job, in this frame.
void Builder::end_parallel(int64_t scratch_bytes) {
  rt::ensure(depth() > 0 && placement_->innermost().kind == ScopeKind::routine,
             "kernel IR: end_parallel without its section");
  Function& function = placement_->function();
  const std::vector<Value> work = std::exchange(placement_->innermost().body, {});
  const Value range = work.front();
  placement_->innermost().body.push_back(range);
  const Value job_inside = load({Elem::i64}, {range, offsetof(rt::TaskRange, job)});

  std::vector<std::pair<Value, int64_t>> captures;
  absl::flat_hash_map<Value, Value> copies;
  int64_t job_bytes = sizeof(rt::ParallelJob);
  for (Value user : work) {
    for (int i = 0; i < operand_count; ++i) {
      const Value outer = function[user].operands[i];
      if (outer == Value::none || is_constant(outer) || placement_->is_in_routine(outer, placement_->innermost()))
        continue;
      auto [copy, is_new] = copies.try_emplace(outer);
      if (is_new) {
        const int bytes = bytes_of(type(outer));
        const int64_t offset = (job_bytes + bytes - 1) / bytes * bytes;
        copy->second = placement_->pinned(access(Op::load, type(outer), {job_inside, offset}, Packing::whole));
        captures.emplace_back(outer, offset);
        job_bytes = offset + bytes;
      }
      function[user].operands[i] = copy->second;
    }
  }
  Placement::Scope section = placement_->close();
  section.body.insert(section.body.end(), work.begin() + 1, work.end());
  const auto number = static_cast<int64_t>(function.bodies.size());
  function.bodies.push_back({std::move(section.body), section.stack_bytes});

  const Address job = stack_slot(static_cast<int>(job_bytes));
  captures.emplace_back(placement_->pinned({.op = Op::routine, .type = word_type, .number = number}),
                        offsetof(rt::ParallelJob, run));
  captures.emplace_back(integer(word_type, section.tasks), offsetof(rt::ParallelJob, count));
  captures.emplace_back(integer(word_type, scratch_bytes), offsetof(rt::ParallelJob, scratch_bytes));
  for (auto [value, offset] : captures) {
    Instruction save = access(Op::store, type(value), {job.base, job.offset + offset}, Packing::whole);
    save.operands[0] = value;
    placement_->pinned(save);
  }
  const Value status = call(
      [](int64_t job_address, int64_t payload, int64_t) noexcept -> int64_t {
        return rt::run_parallel(*reinterpret_cast<const rt::ParallelJob*>(job_address),
                                reinterpret_cast<void*>(payload));
      },
      {pointer(job), argument()});
  const Value failed = compare(Compare::not_equal, status, integer(word_type, 0));
  placement_->pinned({.op = Op::fail_if, .type = word_type, .operands = operands_of(failed, Value::none, status)});
}

}  // namespace gyre::kir
