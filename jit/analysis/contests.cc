#include "jit/analysis/contests.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <utility>

#include "jit/analysis/accumulators.h"

namespace gyre::compiler {
namespace {

// A carry whose next value is `value` where each guard is as wanted, and otherwise itself.
struct Replacement {
  std::vector<std::pair<Value, bool>> guards;
  Value value;
  Values steps;  // the carry, and the selects
};

class ContestFinder {
 public:
  ContestFinder(const rt::Graph& graph, const ValueMap<const Node*>& defined, const LoopParts& loop)
      : graph_(graph), defined_(defined), loop_(loop) {}

  std::optional<Contest> led_by(size_t best) && {
    const Replacement leader = replacement_of(best);
    const auto compares = [&](const auto& guard) {
      return guard.second && implies_win(guard.first, leader.value, loop_.parameter(best));
    };
    if (std::ranges::count_if(leader.guards, compares) != 1) return std::nullopt;
    Contest contest{best, reduction_};
    inner_.insert(leader.steps.begin(), leader.steps.end());
    outer_.push_back(leader.value);
    for (size_t i = 0; i < loop_.body.results.size(); ++i) {
      if (i == best) continue;
      const Replacement other = i < loop_.carries ? replacement_of(i) : Replacement{};
      if (other.guards != leader.guards) {
        outer_.push_back(loop_.body.results[i]);
        continue;
      }
      contest.followers.push_back(i);
      contest.prizes.push_back(outer_.emplace_back(other.value));
      inner_.insert(other.steps.begin(), other.steps.end());
    }
    for (const auto& guard : leader.guards) {
      if (!compares(guard)) outer_.push_back(guard.first);
    }
    return is_sealed() ? std::optional(contest) : std::nullopt;
  }

 private:
  const Node* made_by(Value value, Op op) const {
    return defined_[value] != nullptr && defined_[value]->op == op ? defined_[value] : nullptr;
  }

  Replacement replacement_of(size_t carry) const {
    const Value old = loop_.parameter(carry);
    Replacement found{{}, loop_.body.results[carry], {old}};
    for (const Node* select; graph_.shape(old).rank() == 0 && (select = made_by(found.value, Op::select)) != nullptr;) {
      const bool wanted = select->operands[2] == old;
      if (!wanted && select->operands[1] != old) break;
      found.guards.emplace_back(select->operands[0], wanted);
      found.steps.push_back(std::exchange(found.value, select->operands[wanted ? 1 : 2]));
    }
    return found;
  }

  // Whether the condition is the comparison, and perhaps others that must hold too.
  bool implies_win(Value condition, Value term, Value best) {
    const Node* node = defined_[condition];
    if (node == nullptr) return false;
    const Values& in = node->operands;
    const auto is_false = [&](Value value) { return integer_constant(defined_[value]) == 0; };
    const auto follows = [&](Value win, Value other) {
      if (!implies_win(win, term, best)) return false;
      outer_.push_back(other);
      return true;
    };
    bool wins = false;
    if (node->op == Op::less && (in == Values{term, best} || in == Values{best, term})) {
      reduction_ = in[0] == term ? Op::reduce_min : Op::reduce_max;
      wins = true;
    } else if (node->op == Op::bit_and) {
      wins = follows(in[0], in[1]) || follows(in[1], in[0]);
    } else if (node->op == Op::select) {
      wins =
          ((in[2] == in[0] || is_false(in[2])) && follows(in[1], in[0])) || (is_false(in[1]) && follows(in[2], in[0]));
    }
    if (wins) inner_.insert(condition);
    return wins;
  }

  // Whether nothing else sees what a lane's own contest would change.
  bool is_sealed() const {
    const auto has_inner = [&](ValueSpan values) {
      return std::ranges::any_of(values, [&](Value value) { return inner_.contains(value); });
    };
    return !has_inner(outer_) && !any_node(loop_.body, [&](const Node& node) {
      return !has_inner(node.results) &&
             (has_inner(node.operands) || std::ranges::any_of(node.regions, has_inner, &rt::Region::results));
    });
  }

  const rt::Graph& graph_;
  const ValueMap<const Node*>& defined_;
  const LoopParts& loop_;
  Op reduction_ = Op::reduce_min;
  absl::flat_hash_set<Value> inner_;  // the carries, and all that may depend on them
  Values outer_;                      // what must not
};

}  // namespace

std::vector<Contest> contests_of(const rt::Graph& graph, const ValueMap<const Node*>& defined, const LoopParts& loop) {
  std::vector<Contest> contests;
  for (size_t carry = 0; carry < loop.carries; ++carry) {
    std::optional<Contest> contest = ContestFinder(graph, defined, loop).led_by(carry);
    if (contest && !accumulation_of(graph, defined, loop, carry)) contests.push_back(*std::move(contest));
  }
  return contests;
}

}  // namespace gyre::compiler
