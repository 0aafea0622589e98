#include "jit/emission/place.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "jit/math/elementwise.h"
#include "runtime/log.h"

namespace gyre::compiler {
namespace {

// What is loaded or stored: a boolean goes through an integer.
kir::Elem memory_elem(DType dtype) { return dtype == boolean ? kir::Elem::i32 : register_elem(dtype); }

kir::Value from_memory(kir::Builder& builder, DType dtype, kir::Value value) {
  if (dtype != boolean) return value;
  return builder.compare(kir::Compare::less, builder.integer(builder.type(value), 0), value);
}

// One lane of a register.
struct LaneSource {
  kir::Value value;
  int lane;
};
using LaneSources = absl::InlinedVector<LaneSource, 8>;

// A permutation and a blend for each register that has some of the lanes.
kir::Value collect(kir::Builder& builder, LaneSources sources) {
  const auto count = static_cast<int>(sources.size());
  kir::Value result = kir::Value::none;
  for (int first = 0; first < count; ++first) {
    const kir::Value from = sources[first].value;
    if (from == kir::Value::none) continue;
    absl::InlinedVector<int, 8> lanes(sources.size(), -1);
    absl::InlinedVector<uint64_t, 8> taken(sources.size(), 0);
    for (int lane = first; lane < count; ++lane) {
      if (sources[lane].value != from) continue;
      lanes[lane] = sources[lane].lane;
      taken[lane] = ~uint64_t{0};
      sources[lane].value = kir::Value::none;
    }
    const kir::Type type = builder.type(from);
    if (result == kir::Value::none) {
      result = builder.permute(from, lanes);
    } else if (type.lanes == 1 && std::ranges::count(lanes, 0) == 1) {
      result = builder.insert(result, first, from);
    } else {
      const kir::Value mask = builder.lanes({mask_like(type.elem), static_cast<uint8_t>(count)}, taken);
      result = builder.select(mask, builder.permute(from, lanes), result);
    }
  }
  return result;
}

kir::Value reversed(kir::Builder& builder, kir::Value vector) {
  absl::InlinedVector<int, 8> lanes;
  for (int lane = builder.type(vector).lanes; lane-- > 0;) lanes.push_back(lane);
  return builder.permute(vector, lanes);
}

// Whole vectors cover the run that the lanes lie in, the last stepping back.
kir::Value load_dense(kir::Builder& builder, DType dtype, const kir::Address& from, int64_t stride, int lanes) {
  const kir::Type type{memory_elem(dtype), static_cast<uint8_t>(lanes)};
  const int64_t lowest = std::min<int64_t>(0, (lanes - 1) * stride);
  const int64_t last_start = (lanes - 1) * (std::abs(stride) - 1);
  kir::Values loaded(static_cast<size_t>(std::abs(stride)), kir::Value::none);
  LaneSources sources;
  for (int lane = 0; lane < lanes; ++lane) {
    const int64_t element = lane * stride - lowest;
    const int64_t start = std::min(element / lanes * lanes, last_start);
    kir::Value& vector = loaded[element / lanes];
    if (vector == kir::Value::none)
      vector = builder.load(type, advanced(from, lowest + start, dtype), memory_packing(dtype));
    sources.push_back({vector, static_cast<int>(element - start)});
  }
  return collect(builder, std::move(sources));
}

// Halves are filled apart where each lane of the whole would take a mask register.
kir::Value load_each(kir::Builder& builder, DType dtype, absl::Span<const kir::Address> from) {
  const kir::Type type{memory_elem(dtype), static_cast<uint8_t>(from.size())};
  if (kir::in_mask_register({mask_like(type.elem), type.lanes})) {
    const kir::Value low = load_each(builder, dtype, from.first(from.size() / 2));
    return builder.join(low, load_each(builder, dtype, from.last(from.size() / 2)));
  }
  const kir::Packing packing = memory_packing(dtype);
  kir::Value vector = builder.load_splat(type, from[0], packing);
  for (int lane = 1; lane < type.lanes; ++lane) vector = builder.load_lane(vector, lane, from[lane], packing);
  return vector;
}

// The piece that was used last is asked first, so that as few as possible take part.
LaneSource find_element(const Place& place, int64_t element, kir::Value preferred) {
  LaneSource found{kir::Value::none, 0};
  for (const auto& [lanes, value] : place.pieces) {
    const int64_t stride = lanes.count == 1 ? 1 : lanes.stride;
    const int64_t lane = (element - lanes.first) / stride;
    if ((element - lanes.first) % stride != 0 || lane < 0 || lane >= lanes.count) continue;
    if (found.value == kir::Value::none || value == preferred) found = {value, static_cast<int>(lane)};
  }
  rt::ensure(found.value != kir::Value::none, "an element is missing from its registers");
  return found;
}

kir::Value read_registers(kir::Builder& builder, const Place& place, const Lanes& lanes) {
  if (const Piece* piece = place.find(lanes)) return piece->value;
  LaneSources sources;
  for (int lane = 0; lane < lanes.count; ++lane) {
    sources.push_back(
        find_element(place, lanes.first + lane * lanes.stride, lane == 0 ? kir::Value::none : sources.back().value));
  }
  if (lanes.count == 1) return builder.extract(sources[0].value, sources[0].lane);
  if (place.dtype != boolean) return collect(builder, std::move(sources));
  for (LaneSource& source : sources)
    source.value = builder.bitcast(builder.convert(source.value, kir::Elem::mask32), kir::Elem::i32);
  return builder.bitcast(collect(builder, std::move(sources)), kir::Elem::mask32);
}

}  // namespace

const Piece* Place::find(const Lanes& lanes) const {
  const auto* found = std::ranges::find_if(pieces, [&](const Piece& piece) {
    return piece.lanes.first == lanes.first && piece.lanes.count == lanes.count &&
           (lanes.count == 1 || piece.lanes.stride == lanes.stride);
  });
  return found == pieces.end() ? nullptr : found;
}

kir::Type register_type(DType dtype, int lanes) { return {register_elem(dtype), static_cast<uint8_t>(lanes)}; }

uint64_t register_bits(const rt::Array& array, int64_t element) {
  switch (array.dtype()) {
    case boolean:
      return array.data<uint8_t>()[element] != 0 ? ~uint32_t{0} : 0;
    case u8:
      return array.data<uint8_t>()[element];
    case i8:
      return static_cast<uint32_t>(int32_t{array.data<int8_t>()[element]});
    case i16:
      return static_cast<uint32_t>(int32_t{array.data<int16_t>()[element]});
    case f32:
      return std::bit_cast<uint32_t>(array.data<float>()[element]);
    case f64:
      return std::bit_cast<uint64_t>(array.data<double>()[element]);
    case i32:
    case u32:
      return array.data<uint32_t>()[element];
    case i64:
    case u64:
      return array.data<uint64_t>()[element];
    default:
      return array.data<uint16_t>()[element];
  }
}

kir::Address advanced(kir::Address address, int64_t elements, DType dtype) {
  address.offset += elements * static_cast<int64_t>(size_of(dtype));
  return address;
}

kir::Value conform(kir::Builder& builder, kir::Value value, DType dtype, int lanes) {
  const kir::Type type = builder.type(value);
  if (dtype != boolean && type.elem != register_elem(dtype)) value = builder.convert(value, register_elem(dtype));
  return type.lanes == lanes ? value : builder.splat(value, lanes);
}

kir::Value load_lanes(kir::Builder& builder, DType dtype, const kir::Address& from, int64_t stride, int lanes) {
  const kir::Type type{memory_elem(dtype), static_cast<uint8_t>(lanes)};
  const kir::Packing packing = memory_packing(dtype);
  if (lanes == 1 || stride == 1) return from_memory(builder, dtype, builder.load(type, from, packing));
  if (is_dense_stride(stride, lanes))
    return from_memory(builder, dtype, load_dense(builder, dtype, from, stride, lanes));
  absl::InlinedVector<kir::Address, 8> addresses;
  for (int lane = 0; lane < lanes; ++lane) addresses.push_back(advanced(from, lane * stride, dtype));
  return load_scattered(builder, dtype, addresses);
}

kir::Value load_scattered(kir::Builder& builder, DType dtype, absl::Span<const kir::Address> from) {
  return from_memory(builder, dtype, load_each(builder, dtype, from));
}

kir::Value load_gathered(kir::Builder& builder, DType dtype, const kir::Address& from, kir::Value indices) {
  return from_memory(builder, dtype, builder.gather(memory_elem(dtype), from, indices, memory_packing(dtype)));
}

void store_lanes(kir::Builder& builder, DType dtype, const kir::Address& to, int64_t stride, kir::Value value) {
  if (dtype == boolean) value = builder.convert(value, kir::Elem::i32);
  const int lanes = builder.type(value).lanes;
  const kir::Packing packing = memory_packing(dtype);
  if (lanes == 1 || stride == 1) {
    builder.store(to, value, packing);
  } else if (stride == -1) {
    builder.store(advanced(to, 1 - lanes, dtype), reversed(builder, value), packing);
  } else {
    for (int lane = 0; lane < lanes; ++lane) {
      builder.store(advanced(to, lane * stride, dtype), builder.extract(value, lane), packing);
    }
  }
}

void store_interleaved(kir::Builder& builder, DType dtype, const kir::Address& to,
                       absl::Span<const kir::Value> columns) {
  const int lanes = builder.type(columns.front()).lanes, width = static_cast<int>(columns.size());
  for (int first = 0; first < width * lanes; first += lanes) {
    LaneSources sources;
    for (int at = first; at < first + lanes; ++at) sources.push_back({columns[at % width], at / width});
    builder.store(advanced(to, first, dtype), collect(builder, std::move(sources)), memory_packing(dtype));
  }
}

kir::Value read(kir::Builder& builder, const Place& place, const Lanes& lanes) {
  if (place.literal != nullptr) {
    absl::InlinedVector<uint64_t, 8> bits;
    for (int lane = 0; lane < lanes.count; ++lane) {
      bits.push_back(register_bits(*place.literal, lanes.first + lane * lanes.stride));
    }
    return builder.lanes(register_type(place.dtype, lanes.count), bits);
  }
  if (place.in_registers()) return read_registers(builder, place, lanes);
  return load_lanes(builder, place.dtype, advanced(*place.address, lanes.first, place.dtype), lanes.stride,
                    lanes.count);
}

}  // namespace gyre::compiler
