// What happens around a nest: its operands are packed, and its outer loop goes to threads.
#include <algorithm>

#include "jit/tiling/nest_emitter.h"
#include "jit/tiling/packing.h"

namespace gyre::compiler {

void emit_nest(Nest& nest, const Tiling& tiling, Emission& emission) {
  pack_operands(nest, tiling, emission);
  NestEmitter emitter(nest, tiling, emission);
  const std::optional<int> looped = tiling.first_looped(nest);
  const bool is_ordered = std::ranges::any_of(nest.axes, &NestAxis::ordered);
  if (looped && !is_ordered && emission.should_go_parallel(tiling.cost)) emitter.share_out(*looped);
  emitter.run();
}

void emit_copy(Place& from, Place& to, Emission& emission) {
  if (from.size == 0) return;
  if (from.in_registers()) {
    for (const auto& [lanes, value] : from.pieces) {
      store_lanes(emission.builder, to.dtype, advanced(*to.address, lanes.first, to.dtype), lanes.stride, value);
    }
    return;
  }
  Nest nest = copy_nest(from, to);
  emit_nest(nest, choose_tiling(nest, emission), emission);
}

}  // namespace gyre::compiler
