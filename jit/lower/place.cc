#include "jit/lower/place.h"

#include <algorithm>
#include <bit>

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

kir::Value reversed(kir::Builder& builder, kir::Value vector) {
  for (int distance = builder.type(vector).lanes / 2; distance > 0; distance /= 2) {
    vector = builder.swap_lanes(vector, distance);
  }
  return vector;
}

kir::Value read_element(kir::Builder& builder, const Place& place, int64_t element) {
  for (const auto& [lanes, value] : place.pieces) {
    if (lanes.count == 1 && lanes.first == element) return value;
    if (lanes.count == 1 || (element - lanes.first) % lanes.stride != 0) continue;
    const int64_t lane = (element - lanes.first) / lanes.stride;
    if (lane >= 0 && lane < lanes.count) return builder.extract(value, static_cast<int>(lane));
  }
  rt::internal_error("an element is missing from its registers");
}

kir::Value read_registers(kir::Builder& builder, const Place& place, const Lanes& lanes) {
  if (const Piece* piece = place.find(lanes)) return piece->value;
  const kir::Value first = read_element(builder, place, lanes.first);
  if (lanes.count == 1) return first;
  const auto number = [&](kir::Value value) {
    return place.dtype == boolean ? builder.convert(value, kir::Elem::i32) : value;
  };
  kir::Value vector = builder.splat(number(first), lanes.count);
  for (int lane = 1; lane < lanes.count; ++lane) {
    vector = builder.insert(vector, lane, number(read_element(builder, place, lanes.first + lane * lanes.stride)));
  }
  return from_memory(builder, place.dtype, vector);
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
      return array.data<uint32_t>()[element];
    case i64:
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
  if (stride == -1) {
    return from_memory(builder, dtype,
                       reversed(builder, builder.load(type, advanced(from, 1 - lanes, dtype), packing)));
  }
  absl::InlinedVector<kir::Address, 8> addresses;
  for (int lane = 0; lane < lanes; ++lane) addresses.push_back(advanced(from, lane * stride, dtype));
  return load_scattered(builder, dtype, addresses);
}

kir::Value load_scattered(kir::Builder& builder, DType dtype, absl::Span<const kir::Address> from) {
  const kir::Packing packing = memory_packing(dtype);
  kir::Value vector = builder.load_splat({memory_elem(dtype), static_cast<uint8_t>(from.size())}, from[0], packing);
  for (size_t lane = 1; lane < from.size(); ++lane) {
    vector = builder.load_lane(vector, static_cast<int>(lane), from[lane], packing);
  }
  return from_memory(builder, dtype, vector);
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
