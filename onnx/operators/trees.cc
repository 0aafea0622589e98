// Tree ensembles. A block of rows goes down a group of trees in step, so each level is a few vector gathers, and no
// branch depends on data.
#include <algorithm>
#include <cmath>

#include "onnx/forest.h"
#include "onnx/operators.h"

namespace gyre::onnx {
namespace {

// The rows of a block, and their walks in a group of trees. These stay in the first-level cache.
constexpr int64_t block_rows = 256;
constexpr int64_t block_walks = 256;

class Walk {
 public:
  Walk(const Forest& forest, const Tensor& x) : forest_(forest), x_(x.dtype() == f32 ? x : astype(x, f64)) {
    if (x.rank() != 2) refuse<ShapeError>("its input is {}, and must be [rows, features]", x.spec());
    require(dim(x, 1) >= std::max<int64_t>(forest.features_read, 1),
            fmt::format("{} lacks some of the {} features that the trees read", x.spec(), forest.features_read));
  }

  // [rows, targets]
  Tensor scores() const {
    const int64_t rows = size_along(x_, 0).number;
    if (rows != any_dim && rows <= block_rows) return scores_of(x_);
    const Tensor firsts = positions(size_from(floor_divide(dim(x_, 0) + (block_rows - 1), block_rows))) * block_rows;
    const auto block = [&](const Tensor& first) {
      return scores_of(take(x_, first + arange(block_rows, i64), 0, OutOfRange::clamp));
    };
    return merge_axes(vmap(block)(firsts), 0)[Slice{0, dim(x_, 0)}];
  }

 private:
  static Tensor at(const Tensor& table, const Tensor& places) {
    return take(bridge::constant(table), places, 0, OutOfRange::clamp);
  }

  // `places` is [trees, rows].
  Tensor descend(const Tensor& rows, const Tensor& places) const {
    Tensor feature, first_child;
    if (forest_.packed.is_defined()) {
      const Tensor both = at(forest_.packed, places);
      feature = both & ((1 << forest_.feature_bits) - 1);
      first_child = both >> forest_.feature_bits;
    } else {
      feature = at(forest_.features, places);
      first_child = at(forest_.first_children, places);
    }
    const Tensor value =
        take(flatten(rows), arange_like(rows, 0) * astype(dim(rows, 1), i32) + feature, 0, OutOfRange::clamp);
    Tensor goes_first = value <= at(x_.dtype() == f32 ? forest_.float_thresholds : forest_.thresholds, places);
    if (forest_.nan_goes_first.is_defined()) goes_first |= isnan(value) & at(forest_.nan_goes_first, places);
    return where(goes_first, first_child, first_child + 1);
  }

  Tensor scores_of(const Tensor& rows) const {
    const int64_t count = size_along(rows, 0).number, trees = std::ssize(forest_.roots);
    const int64_t most = std::clamp<int64_t>(block_walks / std::max<int64_t>(count, 1), 1, trees);
    const int64_t groups = (trees + most - 1) / most, each = (trees + groups - 1) / groups;
    std::vector<int32_t> roots = forest_.roots, depths;
    roots.resize(groups * each, forest_.idle_root);
    for (int64_t group = 0; group < groups; ++group)
      depths.push_back(forest_.depths[std::min(group * each, trees - 1)]);

    const bool is_min = forest_.aggregate == "MIN", is_max = forest_.aggregate == "MAX";
    const auto add_group = [&](const Tensor& total, const std::pair<Tensor, Tensor>& group) {
      const auto level = [&](const Tensor&, const Tensor& places) { return descend(rows, places); };
      const Tensor ends =
          for_loop(0, group.second, level, broadcast_to(group.first, {each, count}), {.name = "levels"});
      const Tensor votes = at(forest_.votes, at(forest_.leaves, ends));
      return std::pair{is_min   ? minimum(total, min(votes, 0))
                       : is_max ? maximum(total, max(votes, 0))
                                : total + sum(votes, 0),
                       Tensors()};
    };
    const Tensor none = broadcast_to(at(forest_.votes, -1), {count, forest_.votes.partial_shape()[1]});
    const Tensor total =
        scan(add_group, none, std::pair{tensor({groups, each, 1}, roots), tensor(depths)}, {.name = "trees"}).first;
    if (is_min || is_max) return where(total == none, 0, total);
    return forest_.aggregate == "AVERAGE" ? total / trees : total;
  }

  const Forest& forest_;
  Tensor x_;
};

std::string_view post_transform(const Node& node) {
  const std::initializer_list<std::string_view> names = {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"};
  return node.op.ends_with("Ensemble") ? node.numbered_choice("post_transform", 0, names)
                                       : node.choice("post_transform", names);
}

Tensor transformed(const Call& call, const Tensor& scores) {
  const std::string_view kind = post_transform(call.node);
  if (kind == "SOFTMAX_ZERO") return where(scores == 0, 0, softmax(where(scores == 0, -INFINITY, scores)));
  return kind == "SOFTMAX" ? softmax(scores) : kind == "LOGISTIC" ? sigmoid(scores) : scores;
}

const Forest& forest_of(const Call& call) { return std::any_cast<const Forest&>(call.node.prepared); }

Tensor with_base_values(const Call& call, const Tensor& scores) {
  const std::vector<double> bases = reals_of(call.node, "base_values");
  return bases.empty() ? scores : scores + broadcast_like(astype(tensor(bases), scores.dtype()), scores);
}

Outputs run_tree_ensemble(const Call& call) {
  return astype(transformed(call, Walk(forest_of(call), call[0]).scores()), call[0].dtype());
}

Outputs run_tree_regressor(const Call& call) {
  const Tensor rows = call[0].rank() == 1 ? expand_dims(call[0], 0) : call[0];
  return astype(transformed(call, with_base_values(call, Walk(forest_of(call), rows).scores())), f32);
}

Outputs run_tree_classifier(const Call& call) {
  const Forest& forest = forest_of(call);
  const auto& labels = call.get<Integers>("classlabels_int64s");
  Tensor scores = Walk(forest, call[0].rank() == 1 ? expand_dims(call[0], 0) : call[0]).scores();
  // Exporters give two classes one score, which is that of the second: a probability, or a margin.
  if (labels.size() == 2 && forest.votes_for_one_target && reals_of(call.node, "base_values").size() < 2) {
    const Tensor second = with_base_values(call, sum(scores, 1));
    const bool is_probability = !forest.has_negative_vote && post_transform(call.node) == "NONE";
    scores = stack({is_probability ? 1 - second : -second, second}, 1);
  } else {
    scores = with_base_values(call, scores);
  }
  return Tensors{take(tensor(labels), argmax(scores, 1)), astype(transformed(call, scores), f32)};
}

std::string ensemble_lacks(const Node& node) {
  if (node.has("classlabels_strings")) return "string tensors";
  return post_transform(node) == "PROBIT" ? "the PROBIT transform" : "";
}

std::any prepare_forest(const Node& node) { return read_forest(node); }

#define GYRE_TREE_ATTRIBUTES                                                                                          \
  "nodes_falsenodeids nodes_featureids nodes_hitrates nodes_missing_value_tracks_true nodes_modes nodes_truenodeids " \
  "post_transform "
#define GYRE_OLD_TREE_ATTRIBUTES                                                                         \
  GYRE_TREE_ATTRIBUTES                                                                                   \
  "base_values base_values_as_tensor nodes_hitrates_as_tensor nodes_nodeids nodes_treeids nodes_values " \
  "nodes_values_as_tensor "
// clang-format off
constexpr Operator tree_table[] = {
    {"ai.onnx.ml.TreeEnsemble", 5, {1},
     GYRE_TREE_ATTRIBUTES "aggregate_function leaf_targetids leaf_weights membership_values n_targets nodes_falseleafs nodes_splits nodes_trueleafs tree_roots",
     Role::any_type, run_tree_ensemble, ensemble_lacks, prepare_forest},
    {"ai.onnx.ml.TreeEnsembleClassifier", 1, {1},
     GYRE_OLD_TREE_ATTRIBUTES "class_ids class_nodeids class_treeids class_weights class_weights_as_tensor classlabels_int64s classlabels_strings",
     Role::any_type, run_tree_classifier, ensemble_lacks, prepare_forest},
    {"ai.onnx.ml.TreeEnsembleRegressor", 1, {1},
     GYRE_OLD_TREE_ATTRIBUTES "aggregate_function n_targets target_ids target_nodeids target_treeids target_weights target_weights_as_tensor",
     Role::any_type, run_tree_regressor, ensemble_lacks, prepare_forest},
};
// clang-format on
#undef GYRE_OLD_TREE_ATTRIBUTES
#undef GYRE_TREE_ATTRIBUTES

}  // namespace

std::span<const Operator> tree_operators() { return tree_table; }

}  // namespace gyre::onnx
