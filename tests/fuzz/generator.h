// Writes one random program, a statement at a time. A statement takes its operands from the values in scope, bends
// them to the types and Facts that it needs, and offers its results to later statements.
//
// Function arguments are evaluated in an order that depends on the compiler, so a call has at most one that draws
// random numbers. Braced lists are ordered.
#pragma once

#include <absl/functional/function_ref.h>

#include <optional>
#include <vector>

#include "runtime/graph/builder.h"
#include "tests/compiler/random_data.h"
#include "tests/fuzz/program.h"

namespace gyre::test {

class Generator {
 public:
  Generator(uint64_t seed, int64_t longest_axis);
  Program run() &&;

 private:
  using Op = rt::Op;
  using Value = rt::Value;
  using Values = rt::Values;

  // What small() can always reach, and what state and loop carries keep to.
  static constexpr double least_bound = 8, state_bound = 64;

  // generator.cc: choices, and the values in scope.
  void statements(int count);
  int64_t any_size();
  Shape any_shape();
  DType any_dtype(rt::Domain domain);
  // Whether a value of this shape is cheap enough to compute here.
  bool affordable(const Shape& shape) const;
  Value offer(Value value);
  std::optional<Value> find(absl::FunctionRef<bool(Value)> suits);
  Value pick(int least_rank = 0);
  Value pick(rt::Domain domain, int least_rank = 0);
  Value operand(const Spec& type);
  // An operand that broadcasts to the type.
  Value partner(const Spec& type);
  Value input(const rt::Array& array, const Facts& facts);
  Value fresh(const Spec& type);
  Value number(DType dtype, double number);

  // facts.cc: emitting nodes, and bending values.
  Spec type(Value value) const { return builder_.type(value); }
  Shape shape(Value value) const { return type(value).shape; }
  DType dtype(Value value) const { return type(value).dtype; }
  Facts& facts(Value value);
  Value emit(Op op, rt::ValueSpan operands, const rt::Attributes& attributes = {}, rt::Location where = {});
  Value with_number(Op op, Value x, double y) { return emit(op, {x, number(dtype(x), y)}); }
  Facts infer(Op op, rt::ValueSpan operands, Value result);
  Value cast(Value x, DType to);
  Value reshape(Value x, const Shape& to);
  Value fit(Value x, const Shape& to);
  Value clamp(Value x, double low, double high);
  // x if it keeps to the bound, and else something made from it that does.
  Value small(Value x, double bound = least_bound);
  // Bounds a float so that any `terms` of them add up exactly.
  Value summable(Value x, int64_t terms);
  Value with_plain_zeros(Value x);

  // arithmetic.cc
  void source();
  void conversion();
  void unary();
  void binary();
  void elementary();
  void selection();
  Value sorted(Value x);
  void reduction();
  void product();
  Value combine(Op op, Value a, Value b);
  Value reduce(Op op, Value x, uint32_t axes);
  Value condition();

  // movement.cc
  void view();
  void stencil();
  void periodic_stencil();
  void assembly();
  void gather();
  void taps();
  void update();
  Value updated(Value base);
  rt::Window any_window(const Shape& shape);
  rt::Window window_of(const Shape& whole, const Shape& part);
  Value ramp(const Spec& type, int64_t size);
  Value index(const Shape& shape, int64_t size, bool in_range);
  struct Lookup {
    rt::Indexing indexing;
    Values indices;
    Shape selected;
    bool may_fault;
  };
  std::optional<Lookup> any_lookup(const Shape& data);
  Value loosely_bounded(const Spec& type, int64_t size);
  Value swapped(Value base);
  // Puts a value where it surely counts as used.
  void sink(Value value);
  Value emit_faulting(Op op, rt::ValueSpan operands, const rt::Attributes& attributes = {});

  // control.cc
  rt::Region region(int64_t repeats, absl::FunctionRef<Values()> body);
  Value parameter(const Spec& type, const Facts& facts);
  Values add_control(Op op, Values operands, rt::Attributes attributes, std::vector<rt::Region> regions);
  int64_t any_trips();
  struct Carry;
  Carry any_carry(const std::vector<Carry>& earlier, int64_t trips);
  Value next_of(const Carry& carry, Value current, rt::ValueSpan all);
  void loop();
  void walk();
  void branch();
  void trade();
  void guarded_fault();
  void map();
  void lanes();
  void variable();
  void list();
  void check();
  rt::Slot add_variable(const Spec& type);

  struct Offered {
    Value value;
    bool used = false;
  };

  // The innermost open map that is meant to be batched.
  struct Batch {
    Value lane;
    int64_t lanes;
    int depth;  // of its body
    Values sunk;
  };

  Random random_;
  Random data_;  // for array contents, whose number depends on the sizes
  rt::GraphBuilder builder_{"fuzz"};
  Program program_;
  std::vector<Offered> scope_;
  Values placeholders_;  // of the inputs
  Values outputs_;
  std::vector<rt::Slot> shared_variables_;

  // Each program has its own taste, so that shapes and dtypes meet often and rare ops get to crowd together.
  std::vector<int64_t> sizes_;
  std::vector<DType> dtypes_;
  std::vector<void (Generator::*)()> menu_;
  int64_t budget_ = 0;  // elements, over all repeats of one node
  int special_percent_ = 0;
  bool faulty_ = false;
  std::optional<Shape> usual_shape_;

  std::optional<Batch> batch_;
  int64_t repeats_ = 1;  // how often the open region runs, at most
};

}  // namespace gyre::test
