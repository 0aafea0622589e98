#include "tests/math/kernel.h"

#include <algorithm>
#include <cstring>

#include "jit/math/elementwise.h"
#include "runtime/log.h"

namespace gyre::test {
namespace {

using compiler::memory_packing;
using compiler::register_elem;

struct Argument {
  char fault[kir::fault_payload_bytes];
  int64_t count;
  void* result;
  const void* operands[3];
};

kir::Value constant_of(kir::Builder& builder, const rt::Array& scalar) {
  uint64_t bits = 0;
  std::memcpy(&bits, scalar.data(), scalar.bytes());
  return builder.bits({register_elem(scalar.dtype())}, bits);
}

kir::Function build(rt::Op op, rt::ArraySpan operands, DType to, Layout layout) {
  kir::Builder builder(*compiler::Target::host());
  const kir::Type word{kir::Elem::i64};
  const auto lanes = static_cast<uint8_t>(layout.lanes);
  const auto field = [&](size_t offset) {
    return builder.load_fixed(word, {builder.argument(), static_cast<int64_t>(offset)});
  };

  builder.begin_loop();
  const kir::Value index = builder.carry(builder.integer(word, 0));
  builder.exit_if(builder.compare(kir::Compare::equal, index, field(offsetof(Argument, count))));
  const auto place = [&](size_t pointer, DType dtype, int i) {
    const auto bytes = static_cast<int64_t>(size_of(dtype));
    return kir::Address{field(pointer), i * lanes * bytes, index, bytes};
  };
  const auto load = [&](size_t k, int i) {
    const DType dtype = operands[k].dtype();
    if (operands[k].shape().rank() == 0) return constant_of(builder, operands[k]);
    const kir::Type type{dtype == boolean ? kir::Elem::i32 : register_elem(dtype), lanes};
    const kir::Value x =
        builder.load(type, place(offsetof(Argument, operands) + 8 * k, dtype, i), memory_packing(dtype));
    return dtype == boolean ? builder.compare(kir::Compare::not_equal, x, builder.integer(type, 0)) : x;
  };

  std::vector<kir::Values> loaded(operands.size());
  for (size_t k = 0; k < operands.size(); ++k) {
    for (int i = 0; i < layout.registers; ++i) loaded[k].push_back(load(k, i));
  }
  const kir::Values results = compiler::emit_elementwise(builder, op, operands.back().dtype(), to, loaded);
  for (int i = 0; i < layout.registers; ++i) {
    const kir::Value result = to == boolean ? builder.convert(results[i], kir::Elem::i32) : results[i];
    builder.store(place(offsetof(Argument, result), to, i), result, memory_packing(to));
  }
  builder.set_next(index, builder.binary(kir::Binary::add, index, builder.integer(word, lanes * layout.registers)));
  builder.end_loop();
  return std::move(builder).finish();
}

}  // namespace

std::vector<Layout> layouts(DType from, DType to) {
  const int widest = compiler::Target::host()->vector_bytes / std::max<int>({4, int(size_of(from)), int(size_of(to))});
  std::vector<Layout> all = {{1, 1}};
  for (int lanes = 2; lanes <= widest; lanes *= 2) all.push_back({lanes, lanes == widest ? 3 : 1});
  return all;
}

Kernel::Kernel(rt::Op op, rt::ArraySpan operands, DType to, Layout layout)
    : code_(kir::generate(build(op, operands, to, layout))), to_(to) {}

rt::Array Kernel::operator()(rt::ArraySpan operands) const {
  Argument argument{};
  for (size_t k = 0; k < operands.size(); ++k) {
    argument.operands[k] = operands[k].data();
    argument.count = std::max(argument.count, operands[k].size());
  }
  rt::Array result = rt::Array::allocate({{argument.count}, to_});
  argument.result = result.mutable_data();
  rt::ensure(argument.count % block == 0 && code_(&argument) == 0, "the kernel runs on whole blocks");
  return result;
}

}  // namespace gyre::test
