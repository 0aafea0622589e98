// Copies a graph through a builder, so that a pass only says what it replaces.
#pragma once

#include <absl/functional/function_ref.h>

#include "jit/analysis/affine.h"
#include "jit/analysis/axis_orders.h"
#include "jit/analysis/boxes.h"
#include "jit/analysis/queries.h"
#include "runtime/graph/builder.h"
#include "runtime/location.h"

namespace gyre::compiler {

// "Old" values belong to the source graph and "new" ones to the graph being built.
class Rewriter {
 public:
  explicit Rewriter(const rt::Graph& graph);
  virtual ~Rewriter() = default;

  rt::Graph run() &&;

 protected:
  // The new values for an old node's results.
  virtual rt::Values rewrite(const rt::Node& node) = 0;

  rt::Value mapped(rt::Value old) const { return mapping_[old]; }
  rt::Values mapped(rt::ValueSpan old) const;
  void remap(rt::Value old, rt::Value value) { mapping_[old] = value; }

  // The node as it is, with its regions rewritten.
  rt::Values copy(const rt::Node& node);
  // Rewrites the region's nodes into the open one, with new values for its parameters. Returns its new results.
  rt::Values inline_region(const rt::Region& region, rt::ValueSpan arguments = {});
  rt::Region make_region(absl::Span<const rt::Type> parameters, absl::FunctionRef<rt::Values(rt::ValueSpan)> fill);
  rt::Values add_control(rt::Op op, rt::Values operands, rt::Attributes attributes, std::vector<rt::Region> regions);

  // Takes the trip and the carries. Gives the next carries, and then any rows to stack.
  using TripBody = absl::FunctionRef<rt::Values(rt::Value, rt::Values)>;
  rt::Values counted_loop(rt::Value trips, const rt::Values& initial, TripBody body, rt::Loop attributes = {});
  // One with the name and the direction of another.
  rt::Values loop_like(const rt::Node& model, rt::Value trips, const rt::Values& initial, TripBody body);
  // Some of the trips of a loop with no condition or stacks, from `first` on.
  rt::Values some_trips(const LoopParts& loop, rt::Value first, rt::Value count, const rt::Values& initial);
  // An index over old values and the axes of `shape`, as a new i64 value that broadcasts to that shape.
  rt::Value evaluate(const Index& index, const Shape& shape = {});

  // These take and give new values. New nodes point at the source line of the node being rewritten.
  rt::Value add(rt::Op op, rt::ValueSpan operands, rt::Attributes attributes = {});
  rt::Value integer(int64_t number, DType dtype);
  rt::Value filled(int64_t number, const rt::Type& type);
  rt::Value uninitialized(const rt::Type& type);
  rt::Value cast(rt::Value value, DType dtype);
  rt::Value reshape(rt::Value value, const Shape& shape);
  rt::Value broadcast(rt::Value value, const Shape& shape);
  rt::Value slice(rt::Value value, const Box& box);
  rt::Value transpose(rt::Value value, const rt::PerAxis<int>& order);
  rt::Value move_axis(rt::Value value, int from, int to);
  rt::Value clamp(rt::Value index, int64_t size);
  // With a negative index counted from the end.
  rt::Value wrap(rt::Value index, int64_t size);
  // value[index] along axis 0, for an index that is known to be in range.
  rt::Value row(rt::Value value, rt::Value index);
  rt::Value join_rows(rt::Value front, rt::Value back);
  // The `count` rows in a stack of blocks, of which the last has stepped back so as to be full.
  rt::Value rows_of_blocks(rt::Value stack, int64_t count);
  // By value, because the builder's types move as it grows.
  rt::Type type_of(rt::Value value) const { return builder.type(value); }
  Shape shape_of(rt::Value value) const { return builder.type(value).shape; }

  const rt::Graph& source;
  rt::GraphBuilder builder;

 private:
  ValueMap<rt::Value> mapping_;
  rt::Location where_;
};

}  // namespace gyre::compiler
