#include "runtime/derivatives/share.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

namespace gyre::rt {
namespace {

class Sharer {
 public:
  explicit Sharer(const GraphBuilder& builder) : builder_(builder) {}

  // What a mark's regions capture has a meaning, so those only follow the renaming.
  void visit(Region& region, bool may_share) {
    std::vector<Key> added;
    const auto is_repeated = [&](Node& node) {
      rename(node.operands);
      for (Region& inner : node.regions) visit(inner, may_share && !is_derivative_mark(node.op));
      if (!may_share || node.operands.empty() || !node.regions.empty() || has_effect(node)) return false;
      Key key{node.op, node.operands};
      for (Value& operand : key.second) operand = first_alike(operand);
      std::vector<Known>& candidates = known_[key];
      if (const auto same = std::ranges::find(candidates, node.attributes, &Known::first); same != candidates.end()) {
        renamed_[node.result()] = same->second;
        return true;
      }
      if (candidates.size() == max_candidates) return false;
      candidates.emplace_back(node.attributes, node.result());
      added.push_back(std::move(key));
      return false;
    };
    std::vector<Node> kept;
    kept.reserve(region.nodes.size());
    for (Node& node : region.nodes) {
      if (!is_repeated(node)) kept.push_back(std::move(node));
    }
    region.nodes = std::move(kept);
    rename(region.results);
    for (const Key& key : added) known_[key].pop_back();
  }

 private:
  using Key = std::pair<Op, Values>;
  using Known = std::pair<Attributes, Value>;
  static constexpr size_t max_candidates = 64;

  void rename(Values& values) const {
    for (Value& value : values) {
      if (const auto found = renamed_.find(value); found != renamed_.end()) value = found->second;
    }
  }

  Value first_alike(Value value) {
    const Array* constant = builder_.constant_of(value);
    if (constant == nullptr || constant->shape().rank() != 0) return value;
    uint64_t bits = 0;
    std::memcpy(&bits, constant->data(), constant->bytes());
    return scalars_.try_emplace({constant->dtype(), bits}, value).first->second;
  }

  const GraphBuilder& builder_;
  absl::flat_hash_map<Key, std::vector<Known>> known_;
  absl::flat_hash_map<std::pair<DType, uint64_t>, Value> scalars_;
  absl::flat_hash_map<Value, Value> renamed_;
};

}  // namespace

void share_equal_values(const GraphBuilder& builder, Region& program) { Sharer(builder).visit(program, true); }

}  // namespace gyre::rt
