#include "jit/emission/emission.h"

#include <cstddef>
#include <utility>

namespace gyre::compiler {
namespace {

// Only so much of a program's constants is held twice. The weights of a large model outgrow the caches in any layout.
constexpr int64_t max_copied_bytes = int64_t{16} << 20, trifling_bytes = int64_t{16} << 10;

}  // namespace

Emission::Emission(const CompileOptions& compile_options)
    : options(compile_options), builder(compile_options.target), arenas_(1) {
  // Loaded here and shared from then on. First loaded in a branch, it would be unknown to work hoisted out of there.
  frame_field(offsetof(Frame, scratch));
}

kir::Value Emission::frame_field(size_t offset) {
  return builder.load_fixed({kir::Elem::i64}, {builder.argument(), static_cast<int64_t>(offset)});
}

void Emission::poll_for_stop(const rt::Node& node) {
  const kir::Value flag = builder.load({kir::Elem::i32}, {frame_field(offsetof(Frame, stop))}, kir::Packing::u8);
  builder.fail_if(builder.compare(kir::Compare::not_equal, flag, builder.integer({kir::Elem::i32}, 0)),
                  fault(FaultSite::Kind::cancelled, node));
}

kir::Value Emission::buffer(size_t table_offset, size_t index) {
  const kir::Value table = frame_field(offsetof(Frame, buffers) + table_offset);
  return builder.load_fixed({kir::Elem::i64}, {table, static_cast<int64_t>(index * sizeof(void*))});
}

PlacePtr Emission::registers(DType dtype, int64_t size) const {
  auto place = std::make_shared<Place>();
  place->dtype = dtype;
  place->size = size;
  place->depth = region_depth;
  return place;
}

PlacePtr Emission::memory_at(const kir::Address& address, DType dtype, int64_t size) const {
  PlacePtr place = registers(dtype, size);
  place->address = address;
  return place;
}

PlacePtr Emission::allocate(DType dtype, int64_t size, int depth) {
  PlacePtr place = registers(dtype, size);
  const bool per_thread = parallel_depth_ && depth >= *parallel_depth_;
  Arena& arena = per_thread ? arenas_.back() : arenas_.front();
  place->depth = depth;
  place->slot = depth < region_depth ? arena.allocate_unused(place->bytes()) : arena.allocate(place->bytes());
  place->address = {per_thread ? parallel_scratch_ : frame_field(offsetof(Frame, scratch)), place->slot->offset()};
  return place;
}

PlacePtr Emission::constant_memory(const rt::Array& array) {
  data.constants.push_back(array);
  PlacePtr place = memory_at({integer(reinterpret_cast<int64_t>(array.data()))}, array.dtype(), array.size());
  place->depth = 0;
  place->writable = false;
  return place;
}

PlacePtr Emission::literal(const rt::Array& array) {
  PlacePtr place = constant_memory(array);
  place->literal = &array;
  const bool fits = place->bytes() > trifling_bytes && copyable_bytes_ + place->bytes() <= max_copied_bytes;
  if (fits && copyable_.insert(array.data()).second) copyable_bytes_ += place->bytes();
  return place;
}

kir::Address Emission::address_of(Place& place) {
  if (place.address) return *place.address;
  builder.at_depth(place.depth, [&] {
    const PlacePtr home = allocate(place.dtype, place.size, place.depth);
    place.address = home->address;
    place.slot = std::move(home->slot);
    for (const auto& [lanes, value] : place.pieces) {
      store_lanes(builder, place.dtype, advanced(*place.address, lanes.first, place.dtype), lanes.stride, value);
    }
  });
  return *place.address;
}

bool Emission::may_keep_copy(const Place& place) const {
  return place.literal == nullptr || place.bytes() <= trifling_bytes || copyable_.contains(place.literal->data());
}

OpenLoop* Emission::invariant_in(const Place& place) {
  if (!may_keep_copy(place)) return nullptr;
  constexpr int64_t min_trips = 8;
  OpenLoop* outermost = nullptr;
  int64_t trips = 1;
  for (auto loop = loops.rbegin(); loop != loops.rend() && place.depth <= loop->outer_depth; ++loop) {
    outermost = &*loop;
    trips = std::min(min_trips, trips * std::min(min_trips, loop->trips.value_or(min_trips)));
  }
  return trips == min_trips ? outermost : nullptr;
}

kir::Builder::Tasks Emission::begin_parallel(int64_t count) {
  const kir::Builder::Tasks tasks = builder.begin_parallel(count);
  arenas_.emplace_back();
  parallel_depth_ = builder.depth();
  parallel_scratch_ = tasks.scratch;
  return tasks;
}

void Emission::end_parallel() {
  builder.end_parallel(arenas_.back().size());
  parallel_depth_.reset();
}

int32_t Emission::fault(FaultSite site) {
  data.faults.push_back(std::move(site));
  return static_cast<int32_t>(data.faults.size());
}

FaultSite Emission::site_of(FaultSite::Kind kind, const rt::Node& node) const {
  return {kind, node.op, node.where, loops.empty() ? std::string() : loops.back().name};
}

}  // namespace gyre::compiler
