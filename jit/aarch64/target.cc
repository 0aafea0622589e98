// What NEON can do, and how it does the rest.
#include "jit/aarch64/target.h"

#include <cstdint>

#include "jit/aarch64/emitter.h"
#include "jit/kernel/legaliser.h"

namespace gyre::kir::aarch64 {
namespace {

class NeonLegaliser final : public Legaliser {
  Value binary(Builder& b, Binary op, Value x, Value y) const override {
    if (op != Binary::mul || !is_vector_of(Elem::i64, b.type(x))) return Legaliser::binary(b, op, x, y);
    return lane_by_lane(b, b.type(x), [&](int lane) { return b.binary(op, b.extract(x, lane), b.extract(y, lane)); });
  }

  Value compare(Builder& b, Compare op, Value x, Value y) const override {
    if (op != Compare::unordered || b.type(x).lanes == 1) return Legaliser::compare(b, op, x, y);
    return b.unary(Unary::bit_not,
                   b.binary(Binary::bit_and, b.compare(Compare::equal, x, x), b.compare(Compare::equal, y, y)));
  }

  // Vectors change either their width or their kind.
  Value convert(Builder& b, Value x, Elem to) const override {
    const Type from = b.type(x);
    const bool changes_both = is_float(from.elem) != is_float(to) && bytes_of(from.elem) != bytes_of(to);
    if (from.lanes == 1 || !changes_both || from.elem == Elem::i64) return Legaliser::convert(b, x, to);
    return b.convert(b.convert(x, from.elem == Elem::f32 ? Elem::f64 : Elem::i64), to);
  }

  // Conversions saturate, but narrowing wraps.
  Value saturate(Builder& b, Value x, Elem to) const override {
    const Type from = b.type(x);
    if (from.lanes == 1 || bytes_of(from.elem) <= bytes_of(to)) return b.convert(x, to);
    const Value above = b.binary(Binary::max, x, b.real(from, INT32_MIN));
    return b.convert(b.binary(Binary::min, above, b.real(from, INT32_MAX)), to);
  }

  uint64_t permute_control(uint64_t word) const override { return 0x03020100 + 0x04040404 * word; }

  // An access takes an index or an offset.
  Address address(Builder& b, Address at, int bytes) const override {
    if (at.index != Value::none && (at.offset != 0 || (at.scale != 1 && at.scale != bytes))) {
      at = {b.pointer({at.base, 0, at.index, at.scale}), at.offset};
    }
    if (at.offset >= -256 && at.offset < 256) return at;
    return with_offset(b, at, at.offset & (at.offset % bytes == 0 ? 4096 * bytes - 1 : 255));
  }
};

constexpr NeonLegaliser neon_legaliser;
constexpr BackEnd neon_back_end = {asmjit::Arch::kAArch64, constraints_of, make_emitter_of<NeonEmitter>};

}  // namespace

// The emitter keeps v31, x16 and x17 as scratch, and leaves the platform, frame and link registers alone.
compiler::Target neon_target() {
  return {.vector_bytes = 16,
          .vector_registers = 31,
          .general_registers = 26,
          .can = {.multiply_by_lane = true,
                  .multiply_add_integers = true,
                  .extend_lane = true,
                  .longest_scaled_add = 31,
                  .scale_for_free = true},
          .costs = {.wide_truncation = 0},
          .legaliser = &neon_legaliser,
          .back_end = &neon_back_end};
}

}  // namespace gyre::kir::aarch64
