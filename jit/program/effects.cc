// Checks, prints, variables and lists.
#include <algorithm>
#include <cstddef>
#include <utility>

#include "jit/program/lowering.h"
#include "jit/tiling/nest_emitter.h"
#include "runtime/log.h"

namespace gyre::compiler {
namespace {

using kir::Binary;
using kir::Compare;

void lower_print(const Lowering& lowering, const rt::Node& node) {
  const auto& [graph, schedule, plan, emission, builder, storage, pacing] = lowering;
  PrintSite& site = emission.data.prints.emplace_back(PrintSite{node.get<rt::Label>().text, {}});
  const PlacePtr table = emission.allocate(i64, std::ssize(node.operands));
  for (const rt::Value operand : node.operands) {
    const kir::Address entry = advanced(*table->address, std::ssize(site.types), i64);
    builder.store(entry, builder.pointer(emission.address_of(storage.place_of(operand))));
    site.types.push_back(graph.type(operand));
  }
  const kir::Value failed = builder.call(
      print_from_code, {emission.integer(reinterpret_cast<int64_t>(&site)), builder.pointer(*table->address)});
  builder.fail_if(builder.compare(Compare::not_equal, failed, emission.integer(0)),
                  emission.fault(FaultSite::Kind::print, node));
}

void lower_list_op(const Lowering& lowering, const rt::Node& node) {
  Emission& emission = lowering.emission;
  kir::Builder& builder = lowering.builder;
  Storage& storage = lowering.storage;
  const int slot = node.get<rt::Slot>().index;
  const int64_t count = std::max(node.get<rt::Slot>().lanes, 1);
  const rt::Type& type = lowering.graph.lists[slot];
  const kir::Value list = emission.buffer(offsetof(Buffers, lists), slot);
  const auto field = [&](size_t offset) {
    return builder.load({kir::Elem::i64}, {list, static_cast<int64_t>(offset)});
  };
  const kir::Address size_field{list, offsetof(rt::List, size)};
  const kir::Value zero = emission.integer(0);
  const kir::Value size = field(offsetof(rt::List, size));

  const auto element_at = [&](kir::Value index) {
    const kir::Address at{field(offsetof(rt::List, data)), 0, index, static_cast<int64_t>(rt::byte_size(type))};
    return emission.memory_at(at, type.dtype, count * type.shape.elements());
  };
  const auto checked_element = [&] {
    const kir::Value index = storage.scalar(node.operands[0]);
    const kir::Value wrapped = builder.binary(Binary::min_unsigned, index, builder.binary(Binary::add, index, size));
    FaultSite site = emission.site_of(FaultSite::Kind::list_index, node);
    site.size = slot;
    builder.fail_if(builder.unary(kir::Unary::bit_not, builder.compare(Compare::unsigned_less, wrapped, size)),
                    emission.fault(std::move(site)), index);
    return element_at(wrapped);
  };

  switch (node.op) {
    case Op::list_clear:
      builder.store(size_field, zero);
      return;
    case Op::list_size:
      return storage.put_scalar(node.result(), size);
    case Op::list_push: {
      const kir::Value grown = builder.binary(Binary::add, size, emission.integer(count));
      builder.begin_if(builder.compare(Compare::less, field(offsetof(rt::List, capacity)), grown), /*rare=*/true);
      builder.fail_if(builder.compare(Compare::not_equal, builder.call(grow_list_from_code, {list, grown}), zero),
                      emission.fault(FaultSite::Kind::list_full, node));
      builder.begin_else({});
      builder.end_if({});
      storage.write(node.operands[0], *element_at(size));
      builder.store(size_field, grown);
      return;
    }
    case Op::list_write:
      storage.write(node.operands[1], *checked_element());
      return;
    case Op::list_read: {
      const PlacePtr element = checked_element();
      if (element->size == 1) return storage.put_scalar(node.result(), read(builder, *element, {0, 0, 1}));
      return emit_copy(*element, storage.put_in_buffer(node.result()), emission);
    }
    default:
      rt::internal_error("a list's stack should have become a loop");
  }
}

}  // namespace

void lower_effect(const Lowering& lowering, const rt::Node& node) {
  switch (node.op) {
    case Op::keep:
    case Op::assign_variable:  // is a move
      return;
    case Op::check: {
      FaultSite site = lowering.emission.site_of(FaultSite::Kind::check, node);
      site.message = node.get<rt::Label>().text;
      const kir::Value fails = lowering.builder.unary(kir::Unary::bit_not, lowering.storage.scalar(node.operands[0]));
      return lowering.builder.fail_if(fails, lowering.emission.fault(std::move(site)));
    }
    case Op::print:
      return lower_print(lowering, node);
    case Op::read_variable:
      lowering.storage.put_in_buffer(node.result());
      return;
    default:
      lower_list_op(lowering, node);
  }
}

}  // namespace gyre::compiler
