#include "frontend/control/repetition.h"

#include <absl/cleanup/cleanup.h>
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <fmt/format.h>
#include <gyre/location.h>

#include <algorithm>
#include <cstring>

#include "frontend/control/scalars.h"
#include "runtime/faults.h"
#include "runtime/graph/type_rules.h"

namespace gyre::frontend {
namespace {

// Compares two recordings, up to the numbering of the values and lists that they make, and the names of their parts.
class RecordingMatcher {
 public:
  explicit RecordingMatcher(const rt::GraphBuilder& builder) : builder_(builder) {}

  bool same_regions(const rt::Node& a, const rt::Node& b) {
    return std::ranges::equal(a.regions, b.regions, [&](const auto& x, const auto& y) { return same(x, y); });
  }

  bool has_same_outer_lists() const { return uncleared_.empty(); }

  // Of the op at which the comparison failed, if it failed at one.
  rt::Location difference() const { return difference_; }

 private:
  bool pair_up(rt::ValueSpan a, rt::ValueSpan b) {
    return std::ranges::equal(a, b, [&](rt::Value x, rt::Value y) {
      counterparts_[y] = x;
      return builder_.type(x) == builder_.type(y);
    });
  }

  bool same(rt::Value a, rt::Value b) const {
    if (const auto found = counterparts_.find(b); found != counterparts_.end()) return found->second == a;
    if (a == b) return true;
    const rt::Array *x = builder_.constant_of(a), *y = builder_.constant_of(b);
    if (x == nullptr || y == nullptr || x->type() != y->type()) return false;
    return x->bytes() == 0 || std::memcmp(x->data(), y->data(), x->bytes()) == 0;
  }

  bool same(const rt::Values& a, const rt::Values& b) const {
    return std::ranges::equal(a, b, [&](rt::Value x, rt::Value y) { return same(x, y); });
  }

  bool same_attributes(const rt::Node& a, const rt::Node& b) {
    if (const auto* loop = std::get_if<rt::Loop>(&a.attributes)) {
      return loop->reverse == b.get<rt::Loop>().reverse && loop->invariants == b.get<rt::Loop>().invariants;
    }
    if (!a.regions.empty()) return true;
    const auto* slot = std::get_if<rt::Slot>(&b.attributes);
    if (slot == nullptr || rt::uses_variable(a.op)) return a.attributes == b.attributes;
    const int list = a.get<rt::Slot>().index;
    // A recording makes a list by clearing it. A derivative takes the list's size just before.
    const bool may_be_new = a.op == rt::Op::list_clear || a.op == rt::Op::list_size;
    const auto [counterpart, is_first] = lists_.try_emplace(slot->index, may_be_new ? list : slot->index);
    if (is_first && list != slot->index) uncleared_.insert(list);
    if (a.op == rt::Op::list_clear) uncleared_.erase(list);
    return counterpart->second == list;
  }

  bool same(const rt::Node& a, const rt::Node& b) {
    const bool agrees = a.op == b.op && same(a.operands, b.operands) && same_attributes(a, b) && same_regions(a, b) &&
                        pair_up(a.results, b.results);
    if (!agrees && !difference_.is_known()) difference_ = b.where;
    return agrees;
  }

  bool same(const rt::Region& a, const rt::Region& b) {
    if (!pair_up(a.parameters, b.parameters)) return false;
    const auto next_op = [](auto from, const rt::Region& region) {
      return std::find_if(from, region.nodes.end(), [](const rt::Node& node) { return node.op != rt::Op::constant; });
    };
    auto x = next_op(a.nodes.begin(), a), y = next_op(b.nodes.begin(), b);
    for (; x != a.nodes.end() && y != b.nodes.end(); x = next_op(x + 1, a), y = next_op(y + 1, b)) {
      if (!same(*x, *y)) return false;
    }
    return x == a.nodes.end() && y == b.nodes.end() && same(a.results, b.results);
  }

  const rt::GraphBuilder& builder_;
  absl::flat_hash_map<rt::Value, rt::Value> counterparts_;  // from the second recording to the first
  absl::flat_hash_map<int, int> lists_;                     // likewise
  absl::flat_hash_set<int> uncleared_;                      // of those that differ
  rt::Location difference_;
};

}  // namespace

void Repetition::run(Trace& trace, std::string_view construct, const Tensor& count,
                     Callback<void(Repetition&)> record) {
  const bool is_checked = this_thread.single_traces == 0 && !this_thread.is_repeating;
  Repetition repetition(trace, construct, is_checked && known_value(count).value_or(2) > 1);
  record(repetition);
  if (!repetition.repeats_) return;
  this_thread.is_repeating = true;
  const absl::Cleanup done = [] { this_thread.is_repeating = false; };
  record(repetition);
}

rt::Values Repetition::add(rt::Node node, size_t chained) {
  rt::GraphBuilder& builder = trace_.builder();
  if (is_first_of_two()) {
    for (const Spec& type : rt::result_types(builder.graph(), node, builder.constant_of(node.operands[0]))) {
      node.results.push_back(trace_.fresh_value(type));
    }
    return first_.emplace(std::move(node)).results;
  }
  if (first_) {
    trace_.watcher().check_complete();
    RecordingMatcher matcher(builder);
    if (!matcher.same_regions(*first_, node) || !matcher.has_same_outer_lists() ||
        rt::ValueSpan(node.operands).subspan(1, chained) != rt::ValueSpan(first_->results).first(chained)) {
      const rt::Location op = matcher.difference();
      throw TraceError(rt::error_message(
          construct_,
          fmt::format("the body does something else when it runs again{}{}, so it depends on C++ state that changes "
                      "from trip to trip, which compiled code cannot carry. Keep that state in a Tensor, compute it "
                      "from the loop's index, or name a container that is swapped in the loop's `include`",
                      op.is_known() ? ", from " : "", rt::to_string(op)),
          node.where));
    }
    // The user's tensors hold the second recording's results, so that one stays, and starts where the first did.
    node.operands = first_->operands;
  }
  return builder.add(std::move(node));
}

}  // namespace gyre::frontend

namespace gyre {

detail::SingleTrace::SingleTrace() { ++frontend::this_thread.single_traces; }

detail::SingleTrace::~SingleTrace() { --frontend::this_thread.single_traces; }

}  // namespace gyre
