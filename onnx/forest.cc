#include "onnx/forest.h"

#include <absl/container/flat_hash_map.h>
#include <gyre/ops.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "onnx/value.h"

namespace gyre::onnx {
namespace {

constexpr int64_t max_votes = int64_t{1} << 28;

// In the order of TreeEnsemble's codes.
enum class Comparison : uint8_t { at_most, less, at_least, greater, equal, unequal, member, leaf };

// A node as the model gives it.
struct Decision {
  Comparison comparison = Comparison::leaf;
  int64_t feature = 0;
  std::vector<double> values = {};  // the threshold, or the members
  bool is_true_of_nan = false;
  int64_t if_true = 0, if_false = 0;  // among the decisions
  int32_t leaf = 0;
};

struct Vote {
  int64_t leaf, target;
  double weight;
};

struct Ensemble {
  std::vector<Decision> decisions;
  Integers roots;
  std::vector<Vote> votes;
  int32_t leaves = 0;
  int64_t targets = 0;
};

template <class T>
std::vector<T> of_length(std::vector<T> list, size_t length, std::string_view name) {
  if (list.size() != length) refuse("'{}' has {} entries, and needs {}", name, list.size(), length);
  return list;
}

Integers integers_of(const Node& node, const std::string& name, size_t length) {
  return of_length(node.get<Integers>(name), length, name);
}

// What both forms of the attributes share.
std::vector<Decision> read_decisions(const Node& node, const std::string& thresholds, size_t count) {
  const Integers features = integers_of(node, "nodes_featureids", count);
  const std::vector<double> values = of_length(reals_of(node, thresholds), count, thresholds);
  const std::string missing = "nodes_missing_value_tracks_true";
  const Integers tracks = node.get<Integers>(missing, {}).empty() ? Integers(count) : integers_of(node, missing, count);
  std::vector<Decision> decisions(count);
  for (size_t i = 0; i < count; ++i)
    decisions[i] = {.feature = features[i], .values = {values[i]}, .is_true_of_nan = tracks[i] != 0};
  return decisions;
}

// The older form: leaves are among the nodes, and a node is known by its tree's id and its own.
Ensemble read_by_ids(const Node& node, const std::string& voter, int64_t targets) {
  constexpr std::array names = {"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE",    "BRANCH_GT",
                                "BRANCH_EQ",  "BRANCH_NEQ", "BRANCH_MEMBER", "LEAF"};
  const auto& modes = node.get<std::vector<std::string>>("nodes_modes");
  const size_t count = modes.size();
  Ensemble ensemble{.decisions = read_decisions(node, "nodes_values", count), .targets = targets};
  const Integers trees = integers_of(node, "nodes_treeids", count), ids = integers_of(node, "nodes_nodeids", count);
  absl::flat_hash_map<std::pair<int64_t, int64_t>, int64_t> places;
  for (size_t i = 0; i < count; ++i) {
    if (!places.emplace(std::pair{trees[i], ids[i]}, i).second) refuse("tree {} has two nodes {}", trees[i], ids[i]);
  }
  const auto place_of = [&](int64_t tree, int64_t id) {
    const auto found = places.find(std::pair{tree, id});
    if (found == places.end()) refuse("tree {} has no node {}", tree, id);
    return found->second;
  };
  const Integers yes = integers_of(node, "nodes_truenodeids", count),
                 no = integers_of(node, "nodes_falsenodeids", count);
  absl::flat_hash_map<int64_t, size_t> first_nodes;
  for (size_t i = 0; i < count; ++i) {
    if (first_nodes.emplace(trees[i], i).second) ensemble.roots.push_back(static_cast<int64_t>(i));
    const auto* name = std::ranges::find(names, modes[i]);
    if (name == names.end()) refuse("it has the unknown mode {}", quoted_text(modes[i]));
    Decision& decision = ensemble.decisions[i];
    decision.comparison = static_cast<Comparison>(name - names.begin());
    if (decision.comparison == Comparison::leaf) {
      decision.leaf = ensemble.leaves++;
    } else {
      decision.if_true = place_of(trees[i], yes[i]);
      decision.if_false = place_of(trees[i], no[i]);
    }
  }
  const std::vector<double> weights = reals_of(node, voter + "_weights");
  const Integers of_trees = integers_of(node, voter + "_treeids", weights.size());
  const Integers of_nodes = integers_of(node, voter + "_nodeids", weights.size());
  const Integers for_targets = integers_of(node, voter + "_ids", weights.size());
  for (size_t i = 0; i < weights.size(); ++i) {
    const Decision& decision = ensemble.decisions[place_of(of_trees[i], of_nodes[i])];
    if (decision.comparison == Comparison::leaf) ensemble.votes.push_back({decision.leaf, for_targets[i], weights[i]});
  }
  return ensemble;
}

// The newer form: leaves are listed apart, and a node is known by its position.
Ensemble read_by_positions(const Node& node) {
  const Integers modes = to_integers(node.get<Tensor>("nodes_modes"));
  const std::vector<double> weights = reals_of(node, "leaf_weights"), members = reals_of(node, "membership_values");
  const auto count = std::ssize(modes);
  Ensemble ensemble{.decisions = read_decisions(node, "nodes_splits", count),
                    .roots = node.get<Integers>("tree_roots"),
                    .targets = node.get<int64_t>("n_targets")};
  const auto checked = [](int64_t position, int64_t size) {
    if (position < 0 || position >= size) refuse("it refers to entry {} of {}", position, size);
    return position;
  };
  for (const int64_t root : ensemble.roots) checked(root, count);
  const auto children = [&](const std::string& side) {
    Integers places = integers_of(node, "nodes_" + side + "nodeids", count);
    const Integers is_leaf = integers_of(node, "nodes_" + side + "leafs", count);
    for (int64_t i = 0; i < count; ++i)
      places[i] = is_leaf[i] != 0 ? count + checked(places[i], std::ssize(weights)) : checked(places[i], count);
    return places;
  };
  const Integers yes = children("true"), no = children("false");
  auto next_member = members.begin();
  for (int64_t i = 0; i < count; ++i) {
    Decision& decision = ensemble.decisions[i];
    decision.comparison = static_cast<Comparison>(checked(modes[i], static_cast<int64_t>(Comparison::leaf)));
    decision.if_true = yes[i];
    decision.if_false = no[i];
    if (decision.comparison != Comparison::member) continue;
    const auto end = std::find_if(next_member, members.end(), [](double each) { return std::isnan(each); });
    if (end == members.end()) refuse("'membership_values' has too few sets");
    decision.values.assign(std::exchange(next_member, end + 1), end);
  }
  for (const int64_t target : integers_of(node, "leaf_targetids", weights.size())) {
    ensemble.votes.push_back({ensemble.leaves, target, weights[ensemble.leaves]});
    ensemble.decisions.push_back({.leaf = ensemble.leaves++});
  }
  return ensemble;
}

// Writes the tables from the leaves up. A subtree is known by the row of its root, which its parents copy.
class ForestWriter {
 public:
  explicit ForestWriter(const Ensemble& ensemble) : ensemble_(ensemble), subtrees_(ensemble.decisions.size()) {}

  Forest write() {
    Forest forest;
    std::vector<Row> trees;
    for (const int64_t root : ensemble_.roots) trees.push_back(subtree(root));
    std::ranges::stable_sort(trees, std::greater(), &Row::depth);
    for (const Row& root : trees) {
      forest.roots.push_back(place(root));
      forest.depths.push_back(root.depth);
    }
    forest.idle_root = place({.leaf = ensemble_.leaves});
    const auto column = [&]<class T>(T Row::* field) {
      std::vector<T> values;
      values.reserve(rows_.size());
      for (const Row& row : rows_) values.push_back(row.*field);
      return tensor(values);
    };
    for (Row& row : rows_) {
      const auto nearest = static_cast<float>(row.threshold);
      row.float_threshold = nearest > row.threshold ? std::nextafter(nearest, -INFINITY) : nearest;
      forest.features_read = std::max<int64_t>(forest.features_read, row.depth > 0 ? row.feature + 1 : 0);
    }
    forest.features = column(&Row::feature);
    forest.first_children = column(&Row::first_child);
    forest.feature_bits = static_cast<int>(std::bit_width(static_cast<uint64_t>(forest.features_read)));
    if (rows_.size() << forest.feature_bits <= INT32_MAX)
      forest.packed = (forest.first_children << forest.feature_bits) | forest.features;
    forest.thresholds = column(&Row::threshold);
    forest.float_thresholds = column(&Row::float_threshold);
    forest.leaves = column(&Row::leaf);
    if (std::ranges::any_of(rows_, &Row::nan_goes_first)) forest.nan_goes_first = column(&Row::nan_goes_first);
    return forest;
  }

 private:
  struct Row {
    int32_t feature = 0, first_child = 0, leaf = 0, depth = 0;
    double threshold = NAN;
    float float_threshold = NAN;
    bool nan_goes_first = false;
  };

  static double just_below(double x) { return x == -INFINITY ? NAN : std::nextafter(x, -INFINITY); }

  int32_t place(Row row) {
    const auto position = static_cast<int32_t>(rows_.size());
    if (row.depth == 0) row.first_child = position - 1;
    rows_.push_back(row);
    return position;
  }

  Row test(const Decision& decision, double threshold, const Row& first, const Row& second, bool nan_goes_first) {
    const int32_t first_child = place(first);
    place(second);
    return {.feature = static_cast<int32_t>(decision.feature),
            .first_child = first_child,
            .depth = 1 + std::max(first.depth, second.depth),
            .threshold = threshold,
            .nan_goes_first = nan_goes_first};
  }

  // A binary search among sorted members, for a feature that is known to be at most the last of them.
  Row search(const Decision& decision, std::span<const double> members, const Row& found, const Row& absent) {
    if (members.size() == 1) return test(decision, just_below(members[0]), absent, found, false);
    const size_t half = members.size() / 2;
    const Row low = search(decision, members.first(half), found, absent);
    return test(decision, members[half - 1], low, search(decision, members.subspan(half), found, absent), false);
  }

  Row membership(const Decision& decision, const Row& found, const Row& absent, bool nan_is_found) {
    std::vector<double> members = decision.values;
    std::erase_if(members, [](double each) { return std::isnan(each); });
    std::ranges::sort(members);
    const Row of_numbers =
        members.empty() ? absent
                        : test(decision, members.back(), search(decision, members, found, absent), absent, false);
    return nan_is_found ? test(decision, INFINITY, of_numbers, found, false) : of_numbers;
  }

  Row rewritten(const Decision& decision, const Row& yes, const Row& no) {
    if (decision.feature < 0 || decision.feature >= INT32_MAX) refuse("it reads feature {}", decision.feature);
    const bool nan_is_true = decision.is_true_of_nan;
    switch (decision.comparison) {
      case Comparison::at_most:
        return test(decision, decision.values[0], yes, no, nan_is_true);
      case Comparison::less:
        return test(decision, just_below(decision.values[0]), yes, no, nan_is_true);
      case Comparison::at_least:
        return test(decision, std::isnan(decision.values[0]) ? INFINITY : just_below(decision.values[0]), no, yes,
                    !nan_is_true);
      case Comparison::greater:
        return test(decision, std::isnan(decision.values[0]) ? INFINITY : decision.values[0], no, yes, !nan_is_true);
      case Comparison::unequal:
        return membership(decision, no, yes, false);
      default:
        return membership(decision, yes, no, nan_is_true);
    }
  }

  // Without recursion, since a tree may be as deep as it has nodes. No path without a cycle is longer than that.
  Row subtree(int64_t root) {
    for (Integers path = {root}; !subtrees_[root];) {
      if (path.size() > subtrees_.size()) refuse("one of its trees has a cycle");
      const Decision& decision = ensemble_.decisions[path.back()];
      const bool is_leaf = decision.comparison == Comparison::leaf;
      if (!is_leaf && (!subtrees_[decision.if_true] || !subtrees_[decision.if_false])) {
        path.push_back(subtrees_[decision.if_true] ? decision.if_false : decision.if_true);
        continue;
      }
      subtrees_[path.back()] = is_leaf
                                   ? Row{.leaf = decision.leaf}
                                   : rewritten(decision, *subtrees_[decision.if_true], *subtrees_[decision.if_false]);
      path.pop_back();
    }
    return *subtrees_[root];
  }

  const Ensemble& ensemble_;
  std::vector<std::optional<Row>> subtrees_;  // by decision
  std::vector<Row> rows_;                     // by position
};

void tally_votes(const Ensemble& ensemble, Forest& forest) {
  if (ensemble.targets < 1) refuse("it has {} targets", ensemble.targets);
  if (ensemble.targets > max_votes / (ensemble.leaves + 1))
    refuse<LimitError>("{} leaves by {} targets are more than {} votes", ensemble.leaves, ensemble.targets, max_votes);
  const bool is_min = forest.aggregate == "MIN", is_max = forest.aggregate == "MAX";
  std::vector<double> votes((ensemble.leaves + 1) * ensemble.targets, is_min ? INFINITY : is_max ? -INFINITY : 0);
  for (const auto& [leaf, target, weight] : ensemble.votes) {
    if (target < 0 || target >= ensemble.targets) refuse("it votes for target {} of {}", target, ensemble.targets);
    double& vote = votes[leaf * ensemble.targets + target];
    vote = is_min ? std::min(vote, weight) : is_max ? std::max(vote, weight) : vote + weight;
    forest.has_negative_vote |= weight < 0;
    forest.votes_for_one_target &= target == ensemble.votes[0].target;
  }
  forest.votes = tensor({ensemble.leaves + 1, ensemble.targets}, votes);
}

}  // namespace

Forest read_forest(const Node& node) {
  const bool is_new = node.op.ends_with("Ensemble"), classifies = node.op.ends_with("Classifier");
  const Ensemble ensemble = is_new ? read_by_positions(node)
                            : classifies
                                ? read_by_ids(node, "class", std::ssize(node.get<Integers>("classlabels_int64s")))
                                : read_by_ids(node, "target", node.get<int64_t>("n_targets"));
  if (ensemble.roots.empty()) refuse("it has no trees");
  Forest forest = ForestWriter(ensemble).write();
  forest.aggregate = is_new ? node.numbered_choice("aggregate_function", 1, {"AVERAGE", "SUM", "MIN", "MAX"})
                            : node.choice("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"});
  tally_votes(ensemble, forest);
  const bool is_double = is_new ? node.get<Tensor>("leaf_weights").dtype() == f64
                                : node.has("class_weights_as_tensor") || node.has("target_weights_as_tensor");
  if (!is_double) forest.votes = astype(forest.votes, f32);
  return forest;
}

std::vector<double> reals_of(const Node& node, const std::string& name) {
  const auto found = node.attributes.find(node.has(name + "_as_tensor") ? name + "_as_tensor" : name);
  if (found == node.attributes.end()) return {};
  if (const auto* values = std::get_if<Tensor>(&found->second))
    return precompute(*values, [&] { return astype(*values, f64); }).to_vector<double>();
  const auto& floats = node.get<std::vector<float>>(name);
  return {floats.begin(), floats.end()};
}

}  // namespace gyre::onnx
