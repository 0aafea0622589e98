#include "jit/driver/shape_history.h"

#include <gyre/error.h>

#include <algorithm>

namespace gyre::compiler {
namespace {

constexpr int exact_at_first = 2;  // shapes
constexpr int steady_calls = 16;   // while no more than `max_recent` other shapes come between
constexpr size_t max_recent = 8;
constexpr size_t max_variants = 32;

// The item that is found or made, moved to the front. The last makes way if there are too many.
template <class Item>
Item& most_recent(std::vector<Item>& items, size_t most, auto matches, auto make) {
  auto found = std::ranges::find_if(items, matches);
  if (found == items.end()) {
    Item made = make();
    if (items.size() == most) items.pop_back();
    found = items.insert(items.end(), std::move(made));
  }
  std::rotate(items.begin(), found, found + 1);
  return items.front();
}

}  // namespace

std::shared_ptr<const Executable> ShapeHistory::shared_code_for(rt::ArraySpan inputs) {
  AllSizes sizes;
  for (const rt::Array& input : inputs) sizes.insert(sizes.end(), input.shape().begin(), input.shape().end());
  const std::lock_guard lock(mutex_);
  observe(sizes);
  const int calls = count_call(sizes);
  if (calls == 1 && shapes_ <= exact_at_first) ++shapes_;
  if (shapes_ <= exact_at_first || calls == 0) return nullptr;

  const AllSizes pattern = pattern_for(sizes);
  if (pattern == sizes) return nullptr;
  return most_recent(
             variants_, max_variants, [&](const Variant& variant) { return variant.pattern == pattern; },
             [&] { return Variant{pattern, compile_for(inputs, pattern)}; })
      .code;
}

// How often these sizes have come of late, which goes back to 0 once they are steady.
int ShapeHistory::count_call(const AllSizes& sizes) {
  Recent& recent = most_recent(
      recent_, max_recent, [&](const Recent& each) { return each.sizes == sizes; }, [&] { return Recent{sizes}; });
  return recent.calls = (recent.calls + 1) % steady_calls;
}

// Groups only ever split, so the patterns settle.
void ShapeHistory::observe(const AllSizes& sizes) {
  if (shapes_ == 0) {
    first_sizes_ = sizes;
    leader_.assign(sizes.size(), 0);
    has_changed_.assign(sizes.size(), false);
  }
  const std::vector<size_t> before = leader_;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    has_changed_[axis] = has_changed_[axis] || sizes[axis] != first_sizes_[axis];
    size_t& leader = leader_[axis];
    while (before[leader] != before[axis] || sizes[leader] != sizes[axis]) ++leader;
  }
}

ShapeHistory::AllSizes ShapeHistory::pattern_for(const AllSizes& sizes) const {
  AllSizes pattern = sizes;
  int64_t slots = 0;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (!has_changed_[axis] || sizes[axis] < least_open_length) continue;
    pattern[axis] = leader_[axis] == axis ? -1 - slots++ : pattern[leader_[axis]];
  }
  return pattern;
}

std::shared_ptr<const Executable> ShapeHistory::compile_for(rt::ArraySpan inputs, const AllSizes& pattern) const try {
  std::vector<rt::Type> types;
  OpenAxes open;
  const int64_t* next = pattern.data();
  for (const rt::Array& input : inputs) {
    Shape& shape = types.emplace_back(input.type()).shape;
    LengthSlots& slots = open.inputs.emplace_back();
    for (int axis = 0; axis < shape.rank(); ++axis, ++next) {
      const int slot = slots.emplace_back(*next < 0 ? static_cast<int>(-1 - *next) : no_length);
      if (slot == std::ssize(open.first_lengths)) open.first_lengths.push_back(shape[axis]);
      if (slot != no_length) shape[axis] = any_dim;
    }
  }
  return std::make_shared<const Executable>(traced_, types, compilations_, open);
} catch (const ShapeError&) {
  // Perhaps in a branch that exact sizes rule out. If not, they will say so more precisely.
  return nullptr;
}

}  // namespace gyre::compiler
