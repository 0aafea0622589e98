// The trees of an ensemble, as tables that a loop of gathers can walk for many rows and trees at once.
//
// Every test has one form: a row moves from position p to first_child[p] if its feature is at most threshold[p], and
// else to the position after that. Other comparisons and sets are rewritten into it. A leaf's threshold is NaN and its
// second child is itself, so a row that has arrived stays, and no branch is needed.
#pragma once

#include "onnx/document.h"

namespace gyre::onnx {

struct Forest {
  // By position.
  Tensor features, first_children;  // i32
  Tensor packed;                    // both, with the feature in the low `feature_bits`; undefined if they do not fit
  Tensor thresholds;                // f64
  Tensor float_thresholds;          // rounded down to f32, which orders every f32 as they do
  Tensor nan_goes_first;            // undefined if it never does
  Tensor leaves;                    // i32: a leaf's row of `votes`

  Tensor votes;  // [leaves, targets]; where a leaf has none, what changes no aggregate. The last row has none at all.

  // By tree, the deepest first.
  std::vector<int32_t> roots, depths;

  int32_t idle_root = 0;  // of a tree without votes, to fill a group with
  int64_t features_read = 0;
  int feature_bits = 0;
  std::string aggregate;  // "SUM", "AVERAGE", "MIN" or "MAX"
  bool has_negative_vote = false;
  bool votes_for_one_target = true;
};

// From the attributes of a TreeEnsemble, a TreeEnsembleRegressor or a TreeEnsembleClassifier.
Forest read_forest(const Node& node);

// A list of numbers, from the attribute `name` or from the tensor `name`_as_tensor. Empty if there is neither.
std::vector<double> reals_of(const Node& node, const std::string& name);

}  // namespace gyre::onnx
