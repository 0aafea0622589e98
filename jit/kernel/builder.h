// Builds one function of kernel IR: `int32_t f(void* argument)`, which returns 0 or the status of a failure.
//
// Pure instructions are folded, shared, and placed outside every loop that they do not depend on (but never outside
// a branch). Loads, stores and whatever may fail stay where they are put. What is never used is dropped later.
// The operands of an instruction have one type, except that a scalar beside a vector is splatted and masks are
// resized as needed.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/types/span.h>

#include <memory>
#include <optional>
#include <utility>

#include "jit/kernel/function.h"
#include "jit/kernel/types.h"
#include "jit/target/target.h"

namespace gyre::kir {

class Placement;

// A failure leaves its payload, of at most this size, at the very start of the function's argument.
inline constexpr int fault_payload_bytes = 64;

using HostFunction = int64_t (*)(int64_t, int64_t, int64_t) noexcept;

class Builder {
 public:
  explicit Builder(const compiler::Target& target);
  Builder(Builder&&) noexcept;
  Builder& operator=(Builder&&) noexcept;
  ~Builder();

  const compiler::Target& target() const;
  Type type(Value value) const;
  Value argument() const;

  // The same number in every lane. For a mask, any but 0 is true.
  Value integer(Type type, int64_t value);
  Value real(Type type, double value);
  Value bits(Type type, uint64_t bits);
  // One bit pattern for each lane.
  Value lanes(Type type, absl::Span<const uint64_t> bits);
  // The mask that lines up with `type`, and is true in the lanes that `is_true` picks.
  Value mask_where(Type type, absl::FunctionRef<bool(int lane)> is_true);
  // The number in every lane of an integer or mask constant (0 or 1).
  std::optional<int64_t> integer_of(Value value) const;
  std::optional<double> real_of(Value value) const;

  Value unary(Unary op, Value a);
  // Rounds once for each call.
  Value binary(Binary op, Value a, Value b);
  // a * b + c, rounded once. Negated operands cost nothing.
  Value fma(Value a, Value b, Value c);
  Value compare(Compare op, Value a, Value b);
  Value select(Value mask, Value if_true, Value if_false);
  // Keeps the lane count. Floats truncate to integers and must be in range; integers sign-extend or wrap; a mask
  // gives 0 or 1.
  Value convert(Value a, Elem to);
  // Truncates floats to the nearest i32 or i64 that there is, and NaN to 0.
  Value saturate(Value a, Elem to);
  // Between equally wide types. A vector mask is all ones where true.
  Value bitcast(Value a, Elem to);

  Value splat(Value scalar, int lanes);
  // One lane of a vector, in every lane of a result of any width.
  Value splat_lane(Value vector, int lane, int lanes);
  Value extract(Value vector, int lane);
  Value insert(Value vector, int lane, Value scalar);
  // The lanes of two vectors of one type and at least 16 bytes, end to end. Not for masks.
  Value join(Value low, Value high);
  // Lane i takes lane i ^ distance, for a power of two.
  Value swap_lanes(Value vector, int distance);
  // Lane i of the result takes lane sources[i], or holds anything if that is negative. Not for masks.
  Value permute(Value vector, absl::Span<const int> sources);
  // A scalar mask: whether any lane is true.
  Value any(Value mask);
  // The mask that lines up with `type`, and is true in the first `count` lanes. That is a scalar i64, from 0 to 2^31.
  Value first_lanes(Type type, Value count);
  // These two are for 64-byte vectors. The true lanes' values move down, in order, and zeros follow them.
  Value compress(Value mask, Value vector);
  // A scalar i64.
  Value count_true(Value mask);

  // The address as a pointer.
  Value pointer(const Address& address);
  // Memory in the function's own frame, aligned for any vector.
  Address stack_slot(int bytes);
  // Accesses touch exactly their lanes' bytes, and need no alignment. Masks are never in memory.
  Value load(Type type, const Address& from, Packing packing = Packing::whole);
  Value load_splat(Type type, const Address& from, Packing packing = Packing::whole);
  Value load_lane(Value vector, int lane, const Address& from, Packing packing = Packing::whole);
  // Lane i of result k is element k of the row at `from + i * row_bytes`. Gives the first 16 bytes of each row, for a
  // type of at least that size.
  Values load_columns(Type type, const Address& from, int64_t row_bytes);
  // Lane i comes from element indices[i] past `from`. Indices are i32 or i64, and not negative.
  Value gather(Elem elem, const Address& from, Value indices, Packing packing = Packing::whole);
  // The 4-byte elements at the indices and those just after them, with one load for each lane. Takes 4 lanes or more.
  std::pair<Value, Value> gather_pairs(Elem elem, const Address& from, Value indices);
  // A pure load of a scalar that stays the same for the whole call, such as a field of the argument.
  Value load_fixed(Type type, const Address& from);
  void store(const Address& to, Value value, Packing packing = Packing::whole);
  // For targets with mask registers: these touch only the first `count` lanes, at most all. The others load as `rest`.
  Value load_first(Value count, Value rest, const Address& from, Packing packing = Packing::whole);
  void store_first(Value count, const Address& to, Value value, Packing packing = Packing::whole);
  void prefetch(const Address& address);

  // Returns `status` from the function if any lane of the mask is true.
  void fail_if(Value mask, int32_t status, Value payload = Value::none);
  // A scalar i32 or i64 index as an i64 in [0, size): one compare and branch, with negative indices wrapped out of
  // line. Fails with the index, as an i64, for payload.
  Value wrap_index(Value index, int64_t size, int32_t status);
  // For rare work: it saves every register, so that the code around it pays nothing. Takes up to three scalar i64.
  Value call(HostFunction function, absl::Span<const Value> arguments);

  // A loop repeats until one of its exits is taken. Its carries, and the values that it defines ahead of its first
  // exit, remain usable after it.
  void begin_loop();
  // Adds a carry to the innermost loop, at any time before its end. The initial value is defined outside the loop.
  Value carry(Value initial);
  // Says that an i64 carry of the innermost loop goes up by one on every trip. Its products with what the loop leaves
  // alone, such as the start of a row, then become carries that step by additions.
  void reduce_strides(Value counter);
  // Sets what a carry of the innermost loop holds in the next trip. One that is never set keeps its value.
  void set_next(Value carry, Value next);
  // Takes a scalar mask. Exits stand directly in their loop, not in a branch inside it.
  void exit_if(Value mask);
  void end_loop();

  // A rare branch is laid out of line, and registers are allocated in favour of the other path.
  void begin_if(Value mask, bool rare = false);
  void begin_else(absl::Span<const Value> then_results);
  Values end_if(absl::Span<const Value> else_results);

  // The code up to end_parallel handles the tasks [first, last), never none, and is run for ranges that together
  // cover [0, count), perhaps on several threads, each with scratch memory of its own. It may use outer values; its
  // own end with it. The failure of the lowest failing range is the function's, and scratch memory that cannot be had
  // fails with rt::out_of_scratch_status. These do not nest.
  struct Tasks {
    Value first, last, scratch;
  };
  Tasks begin_parallel(int64_t count);
  void end_parallel(int64_t scratch_bytes);

  // How many loops, branches and parallel sections are open.
  int depth() const;
  // Runs `emit` as if only the outermost `depth` of them were: its code goes ahead of the next one in.
  void at_depth(int depth, absl::FunctionRef<void()> emit);

  Function finish() &&;

  // For legalisers, which must name instructions exactly.
  Placement& placement() { return *placement_; }
  Value pure(Op op, Type type, Value a, Value b = Value::none, Value c = Value::none);
  // The instruction that made a value, for folds to look through.
  Instruction definition(Value value) const;
  bool is_constant(Value value) const;
  LaneBits bits_of(Value constant) const;

 private:
  const Legaliser& legaliser() const { return *target().legaliser; }
  Value integer_for(Value like, int64_t value);
  Value conform(Value value, Type to);
  Type common_type(Value a, Value b) const;

  // arithmetic.cc
  Value simplify_bitwise(Binary op, Value a, Value b);
  Value simplify_integer(Binary op, Value a, Value b);
  Value simplify_sum(Value a, Value b);
  Value complement_of(Value value) const;
  Value negation_of(Value value) const;

  // lanes.cc
  Value splat_mask(Value scalar, Type to);
  Value join_parts(Type type, int first, absl::FunctionRef<Value(int first_lane)> make_part);
  Value lane_op(Op op, Type type, int lane, Value a, Value b = Value::none);

  // memory.cc
  Address simplify_address(Address address);
  Value gather_lanes(Type type, Address from, Value indices, int first, int step, Packing packing);
  Value access_mask(Type type, Value count);
  void store_under(Value mask, const Address& to, Value value, Packing packing);
  Instruction access(Op op, Type type, const Address& address, Packing packing);

  // control.cc
  Value stepped(Binary op, Value moving, Value fixed);
  void for_each_alternative(Value mask, int budget, absl::FunctionRef<void(Value)> visit);

  std::unique_ptr<Placement> placement_;
};

}  // namespace gyre::kir
