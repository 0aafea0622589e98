// Tree ensembles, against a plain walk of the same trees.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <cmath>
#include <functional>
#include <random>

#include "tests/onnx/support.h"

namespace gyre::test {
namespace {

onnx::Model ensemble_of(const std::string& outputs, const std::string& node, const std::string& type = "float") {
  return model_of("g (" + type + "[N, F] x) => (" + outputs + ") {" + node + "}", 18,
                  "opset_import { domain: 'ai.onnx.ml' version: 5 }");
}

class RandomTrees {
 public:
  static constexpr int features = 3, targets = 2;

  explicit RandomTrees(int count) {
    for (int tree = 0; tree < count; ++tree) roots_.push_back(grow(tree, tree % 6));
  }

  // Few values, so that they often tie.
  float value() { return static_cast<float>(random_() % 5); }

  onnx::Model regressor(const std::string& aggregate, const std::string& type) const {
    const auto list = [&](bool only_leaves, auto field) {
      std::vector<std::string> texts;
      for (size_t id = 0; id < nodes_.size(); ++id) {
        if (!only_leaves || nodes_[id].mode == leaf) texts.push_back(fmt::format("{}", field(nodes_[id])));
      }
      return fmt::format("[{}]", fmt::join(texts, ", "));
    };
    const auto real = [](const Node& node) { return fmt::format("{:.1f}", node.value); };
    const auto mode = [](const Node& node) { return fmt::format("\"{}\"", mode_names[node.mode]); };
    std::string attributes;
    for (const auto& [name, text] : std::initializer_list<std::pair<const char*, std::string>>{
             {"nodes_treeids", list(false, std::mem_fn(&Node::tree))},
             {"nodes_nodeids", list(false, std::mem_fn(&Node::id))},
             {"nodes_featureids", list(false, std::mem_fn(&Node::column))},
             {"nodes_truenodeids", list(false, std::mem_fn(&Node::yes))},
             {"nodes_falsenodeids", list(false, std::mem_fn(&Node::no))},
             {"nodes_missing_value_tracks_true", list(false, std::mem_fn(&Node::takes_nan))},
             {"nodes_modes", list(false, mode)},
             {"nodes_values", list(false, real)},
             {"target_treeids", list(true, std::mem_fn(&Node::tree))},
             {"target_nodeids", list(true, std::mem_fn(&Node::id))},
             {"target_ids", list(true, std::mem_fn(&Node::column))},
             {"target_weights", list(true, real)}}) {
      attributes += fmt::format("{} = {}, ", name, text);
    }
    return ensemble_of(
        "float[] y",
        fmt::format("y = ai.onnx.ml.TreeEnsembleRegressor<{} n_targets = {}, aggregate_function = \"{}\">(x)",
                    attributes, targets, aggregate),
        type);
  }

  std::array<float, targets> walk(const float* row, const std::string& aggregate) const {
    std::array<float, targets> scores{};
    for (const int root : roots_) {
      const Node* node = &nodes_[root];
      while (node->mode != leaf) {
        const float x = row[node->column], t = node->value;
        const std::array holds = {x <= t, x<t, x >= t, x> t, x == t, x != t};
        node = &nodes_[holds[node->mode] || (std::isnan(x) && node->takes_nan == 1) ? node->yes : node->no];
      }
      float& score = scores[node->column];
      score = aggregate == "MAX" ? std::max(score, node->value) : score + node->value;
    }
    return scores;
  }

 private:
  static constexpr std::array mode_names = {"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE", "BRANCH_GT",
                                            "BRANCH_EQ",  "BRANCH_NEQ", "LEAF"};
  static constexpr size_t leaf = 6;
  struct Node {
    int tree, id;
    size_t mode, column, takes_nan;  // the column is a feature, or a leaf's target
    float value;
    int yes = 0, no = 0;
  };

  int grow(int tree, int depth) {
    const auto id = static_cast<int>(nodes_.size());
    const size_t mode = depth == 0 ? leaf : random_() % (leaf + 1);
    nodes_.push_back({tree, id, mode, random_() % (mode == leaf ? targets : features), random_() % 2, value()});
    if (mode == leaf) return id;
    const int yes = grow(tree, depth - 1), no = grow(tree, depth - 1);
    nodes_[id].yes = yes;
    nodes_[id].no = no;
    return id;
  }

  std::mt19937 random_{1};
  std::vector<Node> nodes_;
  std::vector<int> roots_;
};

TEST_CASE("an ensemble gives what a walk of its trees does") {
  RandomTrees trees(23);
  for (const auto& [rows, aggregate, dtype] :
       {std::tuple{1, "SUM", f32}, {0, "SUM", f32}, {70, "MAX", f64}, {300, "SUM", f32}}) {
    std::vector<float> x(static_cast<size_t>(rows) * RandomTrees::features), y;
    for (size_t i = 0; i < x.size(); ++i) x[i] = i % 11 == 10 ? NAN : i % 17 == 16 ? INFINITY : trees.value();
    for (size_t i = 0; i < x.size(); i += RandomTrees::features) {
      for (const float score : trees.walk(&x[i], aggregate)) y.push_back(score);
    }
    expect_outputs(trees.regressor(aggregate, dtype == f32 ? "float" : "double"),
                   {astype(floats({rows, RandomTrees::features}, x), dtype)},
                   {floats({rows, RandomTrees::targets}, y)});
  }
}

onnx::Model stump(const std::string& more, const std::string& children = "[1, 0, 0]") {
  return ensemble_of("int64[] label, float[] scores", R"(label, scores = ai.onnx.ml.TreeEnsembleClassifier<
    nodes_treeids = [0, 0, 0], nodes_nodeids = [0, 1, 2], nodes_featureids = [1, 0, 0], nodes_values = [0.5, 0.0, 0.0],
    nodes_modes = ["BRANCH_LEQ", "LEAF", "LEAF"], nodes_falsenodeids = [2, 0, 0], nodes_truenodeids = )" +
                                                          children + R"(,
    class_treeids = [0, 0], class_nodeids = [1, 2], )" + more +
                                                          ">(x)");
}

TEST_CASE("a classifier of two classes may give one score") {
  const Tensor x = floats({2, 2}, {9, 0, 9, 1}), labels = longs({2}, {7, 8});
  const std::string binary = "classlabels_int64s = [7, 8], class_ids = [0, 0], ";
  expect_outputs(stump(binary + "class_weights = [0.25, 0.875]"), {x},
                 {labels, floats({2, 2}, {0.75, 0.25, 0.125, 0.875})});
  expect_outputs(stump(binary + R"(class_weights = [-3.0, 1.0], base_values = [1.0], post_transform = "LOGISTIC")"),
                 {x}, {labels, sigmoid(floats({2, 2}, {2, -2, -2, 2}))});
  expect_outputs(stump("classlabels_int64s = [8, 9, 7], class_ids = [2, 0], class_weights = [1.0, 2.0]"), {x},
                 {labels, floats({2, 3}, {0, 0, 1, 2, 0, 0})});
}

TEST_CASE("trees that make no sense are refused") {
  const std::string votes = "classlabels_int64s = [7, 8], class_weights = [1.0, 1.0], class_ids = ";
  CHECK_ERROR(onnx::InvalidModel, "cycle", stump(votes + "[0, 1]", "[0, 0, 0]"));
  CHECK_ERROR(onnx::InvalidModel, "has no node 5", stump(votes + "[0, 1]", "[5, 0, 0]"));
  CHECK_ERROR(onnx::InvalidModel, "needs 3", stump(votes + "[0, 1]", "[1]"));
  CHECK_ERROR(onnx::InvalidModel, "target 2 of 2", stump(votes + "[0, 2]"));
  CHECK_ERROR(ShapeError, "features", stump(votes + "[0, 1]")(ones({4, 1})));
}

}  // namespace
}  // namespace gyre::test
