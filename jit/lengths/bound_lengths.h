// Makes every shape of a graph known, so that strides, buffers and the arena can be planned as for any other.
//
// An axis of unknown size gets a *bound*, which becomes its size in the new graph, and a *length*, which is a scalar.
// `resize` attaches the length. From there it passes through views and formulas to whatever reduces, scatters or stores
// them (jit/analysis/lengths.h), and that loop stops at the length. Elements past it are never computed. Updates, loops
// and branches hand on whole buffers, and their results are resized again.
//
// Lengths that must agree, and are not equal as formulas, meet in a `require`. Where one of them may be 1 and so
// broadcast, its `resize` says whether it stretches.
//
// A slice or a mask is bounded by what it selects from. Where nothing bounds a length, as in arange(n) or a carry that
// grows, the bound is a guess. Code that outgrows one fails with LengthOutgrown, and is compiled again.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <vector>

#include "jit/target/demands.h"
#include "runtime/graph/graph.h"

namespace gyre::compiler {

// Later stages drop, unroll or write out shorter axes.
inline constexpr int64_t min_bound = 8;

// For each axis of a tensor, the position of its length in a list, or `no_length` if its size is known.
using LengthSlots = rt::PerAxis<int>;
inline constexpr int no_length = -1;

// A length that the caller passes. Axes that share one must be equal.
struct InputLength {
  int64_t least;
  int64_t bound;
  int64_t typical;
};

struct LengthPlan {
  std::vector<LengthSlots> inputs;  // empty if all their shapes are known
  std::vector<InputLength> input_lengths;
  absl::flat_hash_map<int, int64_t> reached;  // by guess, the length that outgrew it
  // Guesses start at `tight_guess` and grow no more than they must. They stand in for any bound that is not small.
  bool is_tight = false;
  int64_t tight_guess = min_bound;
  Faults faults = Faults::any;
};

struct BoundedGraph {
  // Its inputs are followed by the plan's input lengths, and its results by their lengths, all i64 scalars.
  rt::Graph graph;
  std::vector<LengthSlots> results;
  bool has_guesses = false;
};

BoundedGraph bound_lengths(const rt::Graph& graph, const LengthPlan& plan = {});

}  // namespace gyre::compiler
