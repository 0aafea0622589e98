// What happens around a nest: its operands are packed, and its outer loop goes to threads.
#include "jit/tiling/describe.h"
#include "jit/tiling/nest_emitter.h"
#include "jit/tiling/packing.h"
#include "runtime/log.h"

namespace gyre::compiler {

void emit_nest(Nest& nest, const Tiling& tiling, Emission& emission) {
#ifndef NDEBUG
  verify(nest, tiling, emission.options.target);
#endif
  remark_on_tiling(nest, tiling, emission.options);
  pack_operands(nest, tiling, emission);
  if (tiling.has_blocks()) return emit_in_blocks(nest, tiling, emission);
  if (rt::debug_level() >= 3) rt::debug_print(to_string(nest, tiling));
  NestEmitter emitter(nest, tiling, emission);
  const std::optional<int> looped = tiling.first_looped(nest);
  if (looped && !has_ordered_axis(nest) && emission.should_go_parallel(tiling.cost)) emitter.share_out(*looped);
  nest.stretched == nullptr ? emitter.run() : emitter.run_unless_stretched();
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
