// Checks, prints, variables and lists.
#include <cstddef>
#include <utility>

#include "jit/program/lowering.h"
#include "jit/tiling/nest_emitter.h"
#include "runtime/log.h"

namespace gyre::compiler {

using kir::Binary;
using kir::Compare;
using rt::Op;

void Lowering::lower_effect(const rt::Node& node) {
  switch (node.op) {
    case Op::keep:
      return;
    case Op::check: {
      FaultSite site = emission_.site_of(FaultSite::Kind::check, node);
      site.message = node.get<rt::Label>().text;
      builder_.fail_if(builder_.unary(kir::Unary::bit_not, scalar(node.operands[0])), emission_.fault(std::move(site)));
      return;
    }
    case Op::print:
      lower_print(node);
      return;
    case Op::read_variable: {
      const PlacePtr& variable = variables_[node.get<rt::Slot>().index];
      // Values that already hold it are unchanged since further out.
      if (variable->holders == 0) variable->depth = emission_.region_depth;
      bind(node.result(), variable);
      return;
    }
    case Op::assign_variable: {
      const rt::Slot slot = node.get<rt::Slot>();
      if (bindings_[node.operands[0]].place == variables_[slot.index]) return;
      detach_readers(slot);
      write(node.operands[0], *variables_[slot.index]);
      return;
    }
    default:
      lower_list_op(node);
  }
}

// A read of a variable is its memory, until an assignment would show through. Then the readers get a copy.
void Lowering::detach_readers(rt::Slot variable) {
  PlacePtr& live = variables_[variable.index];
  if (live->holders == 0) return;
  const PlacePtr readers = std::exchange(live, emission_.memory_at(*live->address, live->dtype, live->size));
  live->writable = false;
  const PlacePtr copy = emission_.allocate(live->dtype, live->size);
  emit_copy(*live, *copy, emission_);
  readers->address = copy->address;
  readers->slot = std::move(copy->slot);
  readers->depth = copy->depth;
}

void Lowering::detach_readers_of_assigned(const rt::Node& node) {
  if (variables_.empty()) return;
  for (const rt::Region& region : node.regions) {
    for_each_node(region, [&](const rt::Node& inner) {
      if (inner.op == Op::assign_variable) detach_readers(inner.get<rt::Slot>());
    });
  }
}

void Lowering::lower_print(const rt::Node& node) {
  PrintSite& site = emission_.data.prints.emplace_back(PrintSite{node.get<rt::Label>().text, {}});
  const PlacePtr table = emission_.allocate(i64, std::ssize(node.operands));
  std::vector<PlacePtr> operands;
  for (const rt::Value operand : node.operands) {
    const kir::Address entry = advanced(*table->address, std::ssize(operands), i64);
    builder_.store(entry, builder_.pointer(emission_.address_of(*operands.emplace_back(place_of(operand)))));
    site.types.push_back(graph_.type(operand));
  }
  const kir::Value failed = builder_.call(
      print_from_code, {emission_.integer(reinterpret_cast<int64_t>(&site)), builder_.pointer(*table->address)});
  builder_.fail_if(builder_.compare(Compare::not_equal, failed, emission_.integer(0)),
                   emission_.fault(FaultSite::Kind::print, node));
}

void Lowering::lower_list_op(const rt::Node& node) {
  const int slot = node.get<rt::Slot>().index;
  const rt::Type& type = graph_.lists[slot];
  const kir::Value list = emission_.buffer(offsetof(Buffers, lists), slot);
  const auto field = [&](size_t offset) {
    return builder_.load({kir::Elem::i64}, {list, static_cast<int64_t>(offset)});
  };
  const kir::Address size_field{list, offsetof(rt::List, size)};
  const kir::Value zero = emission_.integer(0);
  const kir::Value size = field(offsetof(rt::List, size));

  const auto element_at = [&](kir::Value index) {
    const kir::Address at{field(offsetof(rt::List, data)), 0, index, static_cast<int64_t>(rt::byte_size(type))};
    return emission_.memory_at(at, type.dtype, type.shape.elements());
  };
  const auto checked_element = [&] {
    const kir::Value index = scalar(node.operands[0]);
    const kir::Value wrapped = builder_.binary(Binary::min_unsigned, index, builder_.binary(Binary::add, index, size));
    FaultSite site = emission_.site_of(FaultSite::Kind::list_index, node);
    site.size = slot;
    builder_.fail_if(builder_.unary(kir::Unary::bit_not, builder_.compare(Compare::unsigned_less, wrapped, size)),
                     emission_.fault(std::move(site)), index);
    return element_at(wrapped);
  };

  const auto bind_scalar = [&](kir::Value value) {
    bind(node.result(), emission_.registers(graph_.dtype(node.result()), 1));
    bindings_[node.result()].place->pieces.push_back({{}, value});
  };

  switch (node.op) {
    case Op::list_clear:
      builder_.store(size_field, zero);
      return;
    case Op::list_size:
      return bind_scalar(size);
    case Op::list_push:
      builder_.begin_if(builder_.compare(Compare::equal, size, field(offsetof(rt::List, capacity))), /*rare=*/true);
      builder_.fail_if(builder_.compare(Compare::not_equal, builder_.call(grow_list_from_code, {list}), zero),
                       emission_.fault(FaultSite::Kind::list_full, node));
      builder_.begin_else({});
      builder_.end_if({});
      write(node.operands[0], *element_at(size));
      builder_.store(size_field, builder_.binary(Binary::add, size, emission_.integer(1)));
      return;
    case Op::list_write:
      write(node.operands[1], *checked_element());
      return;
    case Op::list_read: {
      const PlacePtr element = checked_element();
      if (element->size == 1) return bind_scalar(read(builder_, *element, {0, 0, 1}));
      bind(node.result(), memory_for(node.result()));
      emit_copy(*element, *bindings_[node.result()].place, emission_);
      return;
    }
    default:
      rt::internal_error("a list's stack has no fixed shape, and belongs between stages");
  }
}

}  // namespace gyre::compiler
