#include "jit/analysis/variation.h"

#include <algorithm>

namespace gyre::compiler {

Variation::Variation(const Region& region, ValueSpan varying, ValueSpan shared)
    : varying_(varying.begin(), varying.end()), shared_(shared.begin(), shared.end()) {
  for (size_t known = 0; known != varying_.size();) {
    known = varying_.size();
    spread(region);
  }
}

void Variation::mark(Value value) {
  if (!shared_.contains(value)) varying_.insert(value);
}

bool Variation::any(ValueSpan values) const {
  return std::ranges::any_of(values, [&](Value value) { return (*this)[value]; });
}

bool Variation::diverges(const LoopParts& loop) const {
  return (*this)[loop.limit()] || (loop.condition != nullptr && (*this)[loop.condition->results.front()]);
}

bool Variation::is_on_own_list(const Node& node) const { return own_lists_.contains(node.get<rt::Slot>().index); }

void Variation::spread(const Region& region) {
  for (const Node& node : region.nodes) {
    if (node.op == Op::while_loop) {
      spread_through_loop(LoopParts(node));
      continue;
    }
    if (node.op == Op::list_clear) own_lists_.insert(node.get<rt::Slot>().index);
    const bool varies = any(node.operands) || (node.op == Op::list_read && is_on_own_list(node));
    is_divergent_ |= varies && node.op == Op::switch_case;
    for (const Region& branch : node.regions) spread(branch);
    for (size_t i = 0; i < node.results.size(); ++i) {
      const auto gives_varying = [&](const Region& branch) { return (*this)[branch.results[i]]; };
      if (varies || std::ranges::any_of(node.regions, gives_varying)) mark(node.results[i]);
    }
  }
}

void Variation::spread_through_loop(const LoopParts& loop) {
  const Node& node = loop.node;
  is_divergent_ |= diverges(loop);
  for (size_t i = 0; i < node.results.size(); ++i) {
    const bool is_carry = i < loop.carries;
    if (!diverges(loop) && !(*this)[loop.body.results[i]] && !(is_carry && (*this)[loop.initial(i)])) continue;
    mark(node.results[i]);
    for (const Region& region : node.regions) {
      if (is_carry) mark(region.parameters[i + 1]);
    }
  }
  for (const Region& region : node.regions) {
    if (node.get<rt::Loop>().reverse && loop.condition != nullptr && (*this)[loop.limit()]) mark(region.parameters[0]);
    spread(region);
  }
}

}  // namespace gyre::compiler
