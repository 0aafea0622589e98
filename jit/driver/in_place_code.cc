#include "jit/driver/in_place_code.h"

#include <algorithm>
#include <utility>

namespace gyre::compiler {

const InPlaceCode::Variant* InPlaceCode::known(size_t pairs, Shares shares) const {
  const Variant* variant = first_.load(std::memory_order_acquire);
  while (variant != nullptr && !(variant->shared.size() == pairs && std::ranges::all_of(variant->shared, shares))) {
    variant = variant->next;
  }
  return variant;
}

const NativeCode& InPlaceCode::find(int inputs, int outputs, size_t pairs, Shares shares, Compile compile) const {
  if (const Variant* variant = known(pairs, shares)) return *variant->code;
  const std::lock_guard lock(mutex_);
  if (const Variant* variant = known(pairs, shares)) return *variant->code;

  auto variant = std::make_unique<Variant>(Variant{.next = first_.load()});
  for (int output = 0; output < outputs; ++output) {
    for (int input = 0; input < inputs; ++input) {
      if (shares({input, output})) variant->shared.push_back({input, output});
    }
  }
  variant->code = compile(variant->shared);
  first_.store(variants_.emplace_back(std::move(variant)).get(), std::memory_order_release);
  return *variants_.back()->code;
}

}  // namespace gyre::compiler
