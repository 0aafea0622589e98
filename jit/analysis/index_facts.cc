// Collects the facts, and applies them to each value in program order.
#include "jit/analysis/index_facts.h"

#include <algorithm>
#include <utility>

namespace gyre::compiler {

IndexFacts::IndexFacts(const rt::Graph& graph)
    : graph_(graph),
      defined_(definitions(graph)),
      intervals_(integer_intervals(graph)),
      lengths_(graph, defined_),
      affine_(graph),
      origins_(graph),
      same_as_(graph, Value::none),
      truths_(graph),
      is_exact_(graph) {
  visit(open(graph.body, nullptr));
}

bool IndexFacts::is_inside(Value value, const Region& region) const {
  const Scope* scope = origins_[value].scope;
  while (scope != nullptr && scope->region != &region) scope = scope->parent;
  return scope != nullptr;
}

std::optional<Index> IndexFacts::exact(Value value) const {
  std::optional<Index> index = affine_[value];
  if (!index) return index;
  const auto& [shape, dtype] = graph_.type(value);
  std::optional<bool>& fits = is_exact_[value];
  if (!fits) {
    constexpr int max_depth = 8;  // of proofs that wait for one another
    const Interval whole = index_range(dtype);
    const bool is_narrower = intervals_[value].low > whole.low || intervals_[value].high < whole.high;
    ++depth_;
    fits =
        index->is_modest() && (is_narrower || (depth_ <= max_depth && lies_within(*index, shape, whole, home(value))));
    --depth_;
  }
  if (*fits) return index;
  return shape.elements() == 1 ? std::optional(Index::of(value)) : std::nullopt;
}

// The count of a range is max(stop, start) - start, which is stop - start if it is positive. A limit that wraps
// downwards is still no more than its index.
Index IndexFacts::trips(const LoopParts& loop) const {
  const Region& outside = home(loop.limit());
  Index limit = *affine_[loop.limit()];
  if (!is_at_least(limit, index_range(i64).low, outside)) return Index::of(loop.limit());
  for (const Term& term : limit.values) {
    const Node* node = defined_[value_of(term)];
    if (node == nullptr || node->op != Op::max || term.stride != 1) continue;
    for (const size_t side : {0, 1}) {
      const Index with_side = limit.with(value_of(term), *exact(node->operands[side]));
      if (is_at_most(with_side, 0, outside)) return limit.with(value_of(term), *exact(node->operands[1 - side]));
    }
  }
  return limit;
}

IndexFacts::Scope& IndexFacts::open(const Region& region, const Scope* parent) {
  Scope& scope = scopes_[&region] = {&region, parent, {}};
  for (const Value parameter : region.parameters) origins_[parameter] = {&scope, ++order_};
  return scope;
}

void IndexFacts::visit(const Scope& scope) {
  for (const Node& node : scope.region->nodes) {
    for (const Value result : node.results) origins_[result] = {&scope, ++order_};
    if (node.op == Op::while_loop) {
      visit_loop(LoopParts(node), scope);
      continue;
    }
    for (const Region& region : node.regions) {
      Scope& inner = open(region, &scope);
      std::vector<Index> facts;
      if (node.op == Op::switch_case && node.regions.size() == 2 && graph_.dtype(node.operands[0]) == boolean) {
        gather_facts(node.operands[0], &region == &node.regions[1], *scope.region, facts);
      }
      for (const Index& fact : facts) add_fact(inner, fact);
      visit(inner);
    }
    if (node.regions.empty() && node.results.size() == 1) visit_plain(node, *scope.region);
  }
}

void IndexFacts::visit_loop(const LoopParts& loop, const Scope& outer) {
  const Index last = trips(loop) + -1;
  std::vector<Index> facts;
  if (loop.condition != nullptr) {
    Scope& scope = open(*loop.condition, &outer);
    add_fact(scope, last - Index::of(loop.condition->parameters[0]));
    visit(scope);
    gather_facts(loop.condition->results.front(), true, *loop.condition, facts);
  }
  Scope& body = open(loop.body, &outer);
  add_fact(body, last - Index::of(loop.body.parameters[0]));
  for (Index& fact : facts) {
    for (size_t i = 0; i <= loop.carries; ++i) {
      const bool changes = i == 0 || loop.body.results[i - 1] != loop.body.parameters[i];
      if (changes) fact = fact.with(loop.condition->parameters[i], Index::of(loop.body.parameters[i]));
    }
    const auto is_local = [&](const Term& term) { return is_inside(value_of(term), *loop.condition); };
    if (!fact.is_constant() && is_inside(newest(fact), loop.body) && std::ranges::none_of(fact.values, is_local)) {
      add_fact(body, fact);
    }
  }
  visit(body);
  // A counter that steps one way stays on one side of its start.
  for (size_t i = 0; i < loop.carries; ++i) {
    const Value counter = loop.parameter(i);
    if (!is_index_dtype(graph_.dtype(counter)) || graph_.shape(counter).elements() != 1) continue;
    const Index step = *exact(loop.body.results[i]) - Index::of(counter);
    const auto note = [&](Scope& scope, Value now, int sign) {
      Index gone;
      gone.add(Index::of(now) - *exact(loop.initial(i)), sign);
      add_fact(scope, gone);
    };
    for (const int sign : {1, -1}) {
      if (sign > 0 ? !is_at_least(step, 0, loop.body) : !is_at_most(step, 0, loop.body)) continue;
      note(body, counter, sign);
      note(scopes_.at(outer.region), loop.node.results[i], sign);
      if (loop.condition != nullptr) note(scopes_.at(loop.condition), loop.condition->parameters[i + 1], sign);
    }
  }
}

void IndexFacts::visit_plain(const Node& node, const Region& where) {
  const Value result = node.result();
  const auto& [shape, dtype] = graph_.type(result);
  if (shape.elements() == 0) return;
  if (dtype == boolean) truths_[result] = decide(node, where);
  if (!is_index_dtype(dtype)) return;
  affine_.visit(node);

  Value source = same_as_[result] = chosen_operand(node, where);
  if (node.op == Op::cast && is_index_dtype(graph_.dtype(node.operands[0]))) {
    const bool widens = size_of(dtype) > size_of(graph_.dtype(node.operands[0]));
    if (auto index = widens ? exact(node.operands[0]) : affine_[node.operands[0]]) affine_.set(result, *index);
  } else if (node.op == Op::check_index && node.operands.size() == 1 && source == Value::none) {
    // An index that is not negative is not wrapped, though it may yet fail.
    if (lies_within(node.operands[0], {0, index_range(dtype).high}, where)) source = node.operands[0];
  }
  if (source == Value::none) return;
  if (std::optional<Index> index = affine_.broadcast(source, shape.rank())) affine_.set(result, std::move(*index));
}

Value IndexFacts::chosen_operand(const Node& node, const Region& where) const {
  if (node.operands.empty()) return Value::none;
  const Value first = node.operands.front(), last = node.operands.back();
  switch (node.op) {
    case Op::check_index:
      return lies_within(first, {0, node.get<rt::IndexCheck>().size - 1}, where) ? first : Value::none;
    case Op::mod:
      return lies_within(first, {0, index_range(i64).high}, where) && exceeds(last, first, 1, where) ? first
                                                                                                     : Value::none;
    case Op::require:
      return node.get<rt::Requirement>().kind == rt::Requirement::Kind::index && truths_[node.operands[1]] == true
                 ? first
                 : Value::none;
    case Op::select:
      return truths_[first] ? node.operands[*truths_[first] ? 1 : 2] : Value::none;
    case Op::min:
    case Op::max:
      for (const auto& [kept, other] : {std::pair(first, last), std::pair(last, first)}) {
        const auto [low, high] = node.op == Op::min ? std::pair(kept, other) : std::pair(other, kept);
        if (intervals_[low].high <= intervals_[high].low) return kept;
        // The older operand could be hoisted away from the facts that made it the choice.
        const std::optional<Index> own = exact(kept), rival = exact(other);
        if (!own || !rival || own->values.empty()) continue;
        const bool is_newer = rival->values.empty() || origins_[newest(*own)].order >= origins_[newest(*rival)].order;
        if (is_newer && exceeds(high, low, 0, where)) return kept;
      }
      return Value::none;
    default:
      return Value::none;
  }
}

std::optional<bool> IndexFacts::decide(const Node& node, const Region& where) const {
  if (node.op == Op::constant && graph_.shape(node.result()).elements() == 1) return *integer_constant(&node) != 0;
  if (!is_elementwise(node.op)) return std::nullopt;
  const Value a = node.operands.front(), b = node.operands.back();
  const auto verdict = [](bool always, bool never) { return always || never ? std::optional(always) : std::nullopt; };
  if (node.op == Op::bit_not) return verdict(truths_[a] == false, truths_[a] == true);
  if (node.op == Op::bit_and) {
    return verdict(truths_[a] == true && truths_[b] == true, truths_[a] == false || truths_[b] == false);
  }
  if (node.op == Op::bit_or) {
    return verdict(truths_[a] == true || truths_[b] == true, truths_[a] == false && truths_[b] == false);
  }
  if (!is_index_dtype(graph_.dtype(b))) return std::nullopt;
  if (node.op == Op::less) return verdict(exceeds(b, a, 1, where), exceeds(a, b, 0, where));
  if (node.op == Op::less_equal) return verdict(exceeds(b, a, 0, where), exceeds(a, b, 1, where));
  if (node.op != Op::equal && node.op != Op::not_equal) return std::nullopt;
  const bool differ = exceeds(a, b, 1, where) || exceeds(b, a, 1, where);
  return differ ? std::optional(node.op == Op::not_equal) : std::nullopt;
}

// What follows from a scalar condition.
void IndexFacts::gather_facts(Value condition, bool holds, const Region& where, std::vector<Index>& facts,
                              int depth) const {
  constexpr int max_depth = 5;
  const Node* node = defined_[condition];
  if (node == nullptr || node->operands.empty() || depth > max_depth) return;
  const auto follow = [&](Value part, bool truth) { gather_facts(part, truth, where, facts, depth + 1); };
  const Value a = node->operands.front(), b = node->operands.back();
  if (node->op == Op::bit_not) return follow(a, !holds);
  if (node->op == (holds ? Op::bit_and : Op::bit_or)) return follow(a, holds), follow(b, holds);

  // A lazy "and" or "or" is a choice, one arm of which gives a constant.
  const bool branches = node->op == Op::switch_case && node->regions.size() == 2 && graph_.dtype(a) == boolean;
  if (branches || node->op == Op::select) {
    const auto position = static_cast<size_t>(std::ranges::find(node->results, condition) - node->results.begin());
    const auto arm = [&](bool taken) {
      return branches ? node->regions[taken ? 1 : 0].results[position] : node->operands[taken ? 1 : 2];
    };
    for (const bool taken : {false, true}) {
      if (truths_[arm(!taken)] != !holds) continue;
      follow(a, taken);
      const auto before = std::ssize(facts);
      follow(arm(taken), holds);
      const auto is_local = [&](const Term& term) { return is_inside(value_of(term), node->regions[taken ? 1 : 0]); };
      const auto ends_with_arm = [&](const Index& fact) {
        return branches && std::ranges::any_of(fact.values, is_local);
      };
      facts.erase(std::remove_if(facts.begin() + before, facts.end(), ends_with_arm), facts.end());
      return;
    }
  }
  if (!is_elementwise(node->op) || !is_index_dtype(graph_.dtype(b)) || node->operands.size() != 2) return;
  const Index up = *exact(b) - *exact(a), down = Index{} - up;
  if (node->op == Op::less) facts.push_back(holds ? up + -1 : down);
  if (node->op == Op::less_equal) facts.push_back(holds ? up : down + -1);
  if (node->op != Op::equal && node->op != Op::not_equal) return;
  const bool are_equal = holds == (node->op == Op::equal);
  for (const Index& way : {up, down}) {
    if (are_equal || is_at_least(way, 0, where)) facts.push_back(are_equal ? way : way + -1);
  }
}

void IndexFacts::add_fact(Scope& scope, const Index& index) const {
  if (!index.is_constant()) scope.facts.push_back({newest(index), index});
}

}  // namespace gyre::compiler
