// What a rewriter has already computed, so that it can share equal values.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/hash/hash.h>

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/graph/graph.h"

namespace gyre::compiler {

// How a new value is computed. The old node lends its op and attributes.
struct Recipe {
  const rt::Node* node;
  rt::Values operands;

  bool operator==(const Recipe& other) const {
    return node->op == other.node->op && operands == other.operands &&
           rt::compute_alike(node->attributes, other.node->attributes);
  }

  template <class H>
  friend H AbslHashValue(H state, const Recipe& recipe) {
    state = H::combine(std::move(state), recipe.node->op, recipe.operands);
    const rt::Attributes& attributes = recipe.node->attributes;
    // The attributes that tell apart the many nodes that may have the same operands.
    if (const auto* literal = std::get_if<rt::Literal>(&attributes)) {
      const std::string_view bytes(literal->array.data<char>(), std::min<size_t>(literal->array.bytes(), 32));
      return H::combine(std::move(state), bytes);
    }
    if (const auto* window = std::get_if<rt::Window>(&attributes)) {
      for (const rt::Range& range : window->ranges) state = H::combine(std::move(state), range.start);
    }
    return state;
  }
};

class KnownValues {
 public:
  explicit KnownValues(const rt::Graph& graph) { values_.reserve(graph.types.size()); }

  std::optional<rt::Value> find(const Recipe& recipe) const {
    const auto found = values_.find(recipe);
    return found == values_.end() ? std::nullopt : std::optional(found->second);
  }
  void add(Recipe recipe, rt::Value value) {
    order_.push_back(recipe);
    values_.emplace(std::move(recipe), value);
  }

  // What a region computes is unknown outside it.
  class Scope {
   public:
    explicit Scope(KnownValues& known) : known_(known), outer_(known.order_.size()) {}
    ~Scope() {
      for (; known_.order_.size() > outer_; known_.order_.pop_back()) known_.values_.erase(known_.order_.back());
    }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    KnownValues& known_;
    size_t outer_;
  };

 private:
  absl::flat_hash_map<Recipe, rt::Value> values_;
  std::vector<Recipe> order_;  // the keys, oldest first
};

}  // namespace gyre::compiler
