// Finds the nodes that block_rows should run on a block of rows at a time.
//
// All pairs of some points, or the scores of attention, are far larger than what they come from and what they become.
// Where such a tensor would need memory, and its rows do not depend on each other, it need never be whole. A large
// matrix that several products with vectors read can come from memory once, and from the cache for the other products.
// So can a large tensor that is read again after each row is reduced, as in a softmax.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "jit/analysis/queries.h"

namespace gyre::compiler {

inline constexpr int64_t min_row_blocks = 4;
inline constexpr int every_row = -1;

// The nodes that one loop computes.
struct RowPlan {
  enum class Purpose : uint8_t {
    expansion,  // the seed, far larger than its operands, is made in blocks
    sharing,    // the seed is a matrix that several products read
    revisit,    // the seed's rows are reduced and then read again
  };

  Purpose purpose;
  Value seed;
  int seed_axis;
  int64_t extent;                        // how many rows there are
  int64_t shared_rows = 0;               // in a block, for sharing
  int64_t largest = 0;                   // of the tensors that would have needed memory
  absl::flat_hash_map<Value, int> axes;  // of each member's rows; a reduction across the rows has none
  std::vector<Value> outputs;
};

// By the result of each plan's first node.
using RowPlans = absl::flat_hash_map<Value, RowPlan>;

// Also reorders the nodes so that each plan's lie together, behind what they need. `large_rows` are blocks of an
// earlier round that had better be cut again.
RowPlans plan_rows(rt::Graph& graph, int64_t cache_bytes, const absl::flat_hash_set<Value>& large_rows);

// The fewest elements in an expansion.
inline int64_t wide_elements(int64_t cache_bytes) { return std::max<int64_t>(4 * cache_bytes, 1); }

inline bool outgrows_cache(const rt::Type& type, int64_t cache_bytes) {
  return type.shape.elements() >= 4 * cache_bytes / static_cast<int64_t>(size_of(type.dtype));
}

// The axis of operand i that runs along this axis of the result, or every_row if each position needs all of it.
std::optional<int> axis_in_operand(const rt::Graph& graph, const Node& node, size_t i, int axis);

// The axis of operand i that a product sums over.
inline int summed_axis(const rt::Graph& graph, const Node& product, size_t i) {
  return graph.shape(product.operands[i]).rank() - 1 - static_cast<int>(i);
}

}  // namespace gyre::compiler
