// What the kernel tests share.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>

#include "jit/codegen/codegen.h"
#include "jit/kernel/builder.h"

namespace gyre::kir::testing {

inline constexpr Type i32 = {Elem::i32}, i64 = {Elem::i64}, f32 = {Elem::f32}, f64 = {Elem::f64};

inline compiler::Target host() { return compiler::Target::host().value(); }

inline Type widest(Elem elem, const compiler::Target& target = host()) {
  return {elem, static_cast<uint8_t>(target.vector_bytes / bytes_of(elem))};
}

inline int32_t run(Builder& builder, void* argument) { return generate(std::move(builder).finish())(argument); }

// A loop of `trips` trips, at least one, in the form that lowering gives counted loops.
inline void repeat(Builder& b, int64_t trips, const std::function<void(Value index)>& body) {
  b.begin_loop();
  const Value index = b.carry(b.integer(i64, 0));
  body(index);
  const Value next = b.binary(Binary::add, index, b.integer(i64, 1));
  b.set_next(index, next);
  b.exit_if(b.compare(Compare::equal, next, b.integer(i64, trips)));
  b.end_loop();
}

}  // namespace gyre::kir::testing
