#include "runtime/derivatives/tape.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <utility>

namespace gyre::rt {
namespace {

constexpr double trifling_bytes = 64;   // a cache line
constexpr double cached_bytes = 65536;  // past this, even an exponential is cheaper than its store
constexpr size_t max_recomputed = 256;  // values, for the sake of one

bool is_one_instruction(Op op) { return !info(op).elementary && op != Op::mod && op != Op::floor_div; }

}  // namespace

bool Tape::can_stack(const Node& node) const {
  if (node.op != Op::while_loop || node.regions.size() > 1) return node.op == Op::map;
  if (node.results.size() >= node.operands.size() || a_.builder.constant_of(node.operands[0]) != nullptr) return true;
  const Definition* limit = pass_.definition(node.operands[0]);
  return limit != nullptr && limit->node != nullptr && limit->node->op == Op::dim &&
         pass_.owner(*pass_.before(node).region) == nullptr;
}

void Tape::enter(const Region& region, Value index, Value trip) {
  Node* owner = pass_.owner(region);
  visits_.emplace(&region, Visit{owner, a_.builder.depth(), can_stack(*owner), index, trip});
}

// Null for a value that the way back can see as it is.
Tape::Visit* Tape::visit_of(Value value) {
  const Definition* definition = pass_.definition(value);
  if (definition == nullptr || pass_.owner(*definition->after.region) == nullptr) return nullptr;
  return &visits_.at(definition->after.region);
}

bool Tape::is_held_at(Value value, int depth) const {
  const auto found = held_.find(value);
  return found != held_.end() && found->second.depth <= depth;
}

void Tape::undo(const Node& update) {
  const Node read = read_of_window(update);
  const Value old = pass_.insert(pass_.before(update), [&] { return a_(read.op, read.operands, read.attributes); });
  Values operands = {Value::none, recall(old)};
  for (const Value index : ValueSpan(update.operands).subspan(2)) operands.push_back(recall(index));
  operands[0] = release(update.result());
  hold(update.operands[0], a_(update.op == Op::scatter_add ? Op::scatter : update.op, operands, update.attributes));
}

Value Tape::recall(Value value) {
  if (is_held_at(value, a_.depth.value_or(a_.builder.depth()))) return held_.at(value).contents;
  Visit* visit = visit_of(value);
  if (visit == nullptr) return value;
  if (const auto found = visit->recalled.find(value); found != visit->recalled.end()) return found->second;
  const std::optional<int> depth = std::exchange(a_.depth, visit->depth);
  const Value fetched = fetch(value, *visit);
  a_.depth = depth;
  return visit->recalled[value] = fetched;
}

Value Tape::fetch(Value value, Visit& visit) {
  if (const Array* constant = a_.builder.constant_of(value)) return a_(Op::constant, {}, Literal{*constant});
  const auto [after, node] = *pass_.definition(value);
  Node& owner = *visit.owner;
  const Region& region = *after.region;
  if (const auto at = std::ranges::find(region.parameters, value); at != region.parameters.end()) {
    const auto i = static_cast<size_t>(at - region.parameters.begin());
    if (owner.op == Op::map) return a_.row(recall(owner.operands[i]), visit.index);
    if (i == 0) return visit.index;
    if (region.results[i - 1] == value) return recall(owner.operands[i]);
  }
  if (is_better_recomputed(value, visit)) {
    Values operands;
    for (const Value operand : node->operands) operands.push_back(recall(operand));
    return a_(node->op, operands, node->attributes);
  }
  if (is_ragged(value, visit)) return in_blocks(value);
  if (owner.op == Op::switch_case) return through_branch(value, visit);
  if (!visit.stacks) return through_list(value, visit);

  const Array* limit = a_.builder.constant_of(owner.operands[0]);
  int64_t trips = owner.op != Op::map && limit != nullptr ? std::max<int64_t>(to_integer(*limit), 0) : any_dim;
  for (const Value operand : owner.operands) {
    if (owner.op == Op::map) trips = std::max(trips, a_.shape(operand)[0]);
  }
  const Value stack = pass_.add_result(owner, {value}, {Shape{trips} + a_.shape(value), a_.dtype(value)});
  return a_.row(recall(stack), visit.index);
}

// Whether recalling the value adds nothing to the tape of this region.
bool Tape::is_at_hand(Value value, const Visit& visit) {
  if (visit_of(value) != &visit || visit.recalled.contains(value) || is_held_at(value, visit.depth)) return true;
  if (a_.builder.constant_of(value) != nullptr) return true;
  const Values& parameters = pass_.definition(value)->after.region->parameters;
  return visit.owner->op == Op::map ? std::ranges::count(parameters, value) != 0
                                    : !parameters.empty() && parameters.front() == value;
}

// Whether the value, or what it is a view of, may cost a trip far less to make than to keep.
bool Tape::is_changed_in_part(Value value, const Visit& reader) {
  const Visit* own = visit_of(value);
  if (own == nullptr || own->recalled.contains(value) || is_held_at(value, reader.depth)) return false;
  const auto [after, node] = *pass_.definition(value);
  if (node != nullptr) {
    const bool is_view =
        node->op == Op::reshape || node->op == Op::transpose || node->op == Op::slice || node->op == Op::gather;
    return is_view ? is_changed_in_part(node->operands[0], *own) : earlier_version(pass_, value) != Value::none;
  }
  const Values& parameters = after.region->parameters;
  const auto i = static_cast<size_t>(std::ranges::find(parameters, value) - parameters.begin());
  if (own->owner->op != Op::while_loop || i == 0 || i == parameters.size()) return false;
  return after.region->results[i - 1] != value || is_changed_in_part(own->owner->operands[i], *own);
}

// Whether to keep the array that a gather or a slice reads, rather than all the parts that are read of it.
bool Tape::is_worth_its_whole(const Node& read, const Visit& visit) {
  const Value whole = read.operands[0];
  double parts = weight(read.result());
  if (const Visit* own = visit_of(whole); own != &visit) {
    if (!is_changed_in_part(whole, visit)) return true;
    for (const Node* inner = visit.owner; inner != own->owner; inner = pass_.owner(*pass_.before(*inner).region)) {
      parts *= typical_runs(a_, *inner);
    }
  } else if (is_at_hand(whole, visit)) {
    return true;
  }
  return weight(whole) <= 2 * std::max(parts, trifling_bytes);
}

bool Tape::is_cheap(const Node* node, const Visit& visit) {
  if (node == nullptr) return false;
  switch (node->op) {
    case Op::slice:
    case Op::gather:
      return is_worth_its_whole(*node, visit);
    case Op::matmul:
    case Op::reduce_sum:
      return a_.shape(node->result()).elements() == 1 && a_.shape(node->operands[0]).is_known() &&
             weight(node->operands[0]) <= trifling_bytes / 2;
    case Op::broadcast:
    case Op::reshape:
    case Op::transpose:
    case Op::concatenate:
    case Op::pad:
    case Op::iota:
    case Op::range:
    case Op::uninitialized:
      return true;
    // A float that is computed again may differ in its last bit, and a step would make that a different choice.
    case Op::equal:
    case Op::not_equal:
    case Op::less:
    case Op::less_equal:
    case Op::floor:
    case Op::ceil:
    case Op::round:
    case Op::trunc:
      return !is_float(a_.dtype(node->operands[0]));
    case Op::cast:
      return !is_float(a_.dtype(node->operands[0])) || is_float(a_.dtype(node->result()));
    default:
      return info(node->op).kind == OpKind::elementwise &&
             (is_one_instruction(node->op) || weight(node->result()) > cached_bytes);
  }
}

// What a value is computed from may serve others too, so it may weigh somewhat more than the value.
bool Tape::is_better_recomputed(Value value, const Visit& visit) {
  const Node* own = pass_.definition(value)->node;
  if (!is_cheap(own, visit)) return false;
  const bool is_view = own->op == Op::reshape || own->op == Op::transpose;
  if (own->op == Op::range || (is_view && a_.shape(own->operands[0]).is_known())) return true;
  double budget = std::max(3 * weight(value) / 2, trifling_bytes);
  absl::flat_hash_set<Value> seen;
  for (Values pending = own->operands; !pending.empty() && budget >= 0;) {
    const Value next = pending.back();
    pending.pop_back();
    if (is_at_hand(next, visit) || !seen.insert(next).second) continue;
    if (seen.size() > max_recomputed) return false;
    if (const Node* node = pass_.definition(next)->node; is_cheap(node, visit)) {
      pending.insert(pending.end(), node->operands.begin(), node->operands.end());
    } else {
      budget -= weight(next);
    }
  }
  return budget >= 0;
}

Value Tape::through_list(Value value, Visit& visit) {
  const Slot list = lists_.emplace_back(Slot{a_.builder.add_list(a_.type(value)).index, /*is_tape=*/true});
  pass_.insert(pass_.definition(value)->after, [&] { return a_(Op::list_push, {value}, list); });
  if (visit.position == Value::none) {
    const Value first = pass_.insert(pass_.before(*visit.owner), [&] { return a_(Op::list_size, {}, list); });
    visit.position = a_.plus(recall(first), visit.trip);
  }
  return a_(Op::list_read, {visit.position}, list);
}

Value Tape::through_branch(Value value, const Visit& visit) {
  const Region* own = pass_.definition(value)->after.region;
  const Type type = a_.type(value);
  Values results;
  for (Region& arm : visit.owner->regions) {
    const auto nothing = [&] { return a_.uninitialized(Form::of(type.shape), type.dtype); };
    results.push_back(&arm == own ? value : pass_.insert({&arm, 0}, nothing));
  }
  return recall(pass_.add_result(*visit.owner, results, type));
}

}  // namespace gyre::rt
