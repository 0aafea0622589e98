#include <fmt/format.h>
#include <gyre/dlpack.h>

#include <algorithm>
#include <array>

#include "frontend/io/dlpack_abi.h"
#include "frontend/tensor/apply.h"
#include "runtime/format.h"

namespace gyre {
namespace frontend {
namespace {

DLDataType dlpack_type(DType dtype) {
  uint8_t code = is_float(dtype) ? kDLFloat : kDLInt;
  if (is_unsigned(dtype)) code = kDLUInt;
  if (dtype == bf16) code = kDLBfloat;
  if (dtype == boolean) code = dlpack_bool;
  return {code, static_cast<uint8_t>(8 * size_of(dtype)), 1};
}

Spec type_of(const DLTensor& tensor) {
  if (tensor.device.device_type != kDLCPU) {
    throw ValueError(fmt::format("from_dlpack: the tensor is on device type {}; copy it to the CPU",
                                 static_cast<int>(tensor.device.device_type)));
  }
  if (tensor.ndim < 0 || (tensor.ndim > 0 && tensor.shape == nullptr))
    throw ValueError("from_dlpack: the tensor has no shape");
  const auto [code, bits, lanes] = tensor.dtype;
  for (const DType dtype : {f32, f64, i32, i64, boolean, i8, u8, i16, u16, u32, u64, f16, bf16}) {
    if (dlpack_type(dtype).code == code && dlpack_type(dtype).bits == bits && lanes == 1) {
      return {Shape(std::span<const int64_t>(tensor.shape, tensor.ndim)), dtype};
    }
  }
  throw DTypeError(fmt::format("from_dlpack: no dtype has type code {}, {} bits and {} lanes", code, bits, lanes));
}

using Strides = std::array<int64_t, max_rank>;  // in elements

Strides dense_strides(const Shape& shape) {
  Strides strides{};
  for (int axis = 0; axis < shape.rank(); ++axis) strides[axis] = shape.slice(axis + 1).elements();
  return strides;
}

bool is_dense(const Shape& shape, const int64_t* strides) {
  if (strides == nullptr) return true;
  const Strides dense = dense_strides(shape);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] != 1 && strides[axis] != dense[axis]) return false;
  }
  return true;
}

// Copies the elements along the axes from `axis` on, and gives the place after them.
std::byte* gather_strided(std::byte* to, const std::byte* from, const Spec& type, const int64_t* strides, int axis) {
  const auto width = static_cast<int64_t>(size_of(type.dtype));
  if (axis == type.shape.rank()) {
    if (type.dtype == boolean) return std::fill_n(to, 1, std::byte{*from != std::byte{0}});
    return std::copy_n(from, width, to);
  }
  for (int64_t i = 0; i < type.shape[axis]; ++i)
    to = gather_strided(to, from + i * strides[axis] * width, type, strides, axis + 1);
  return to;
}

template <class Managed>
Managed* export_array(const Tensor& tensor, bool copy) {
  struct Export {
    rt::Array array;
    Shape shape;
    Strides strides;
    Managed managed = {};
  };
  rt::Array array = to_array(tensor);
  if (copy) array = to_array(copy_from(array.data(), array.shape(), array.dtype()));
  auto* shared = new Export{array, array.shape(), dense_strides(array.shape())};
  shared->managed.dl_tensor = {.data = array.size() == 0 ? nullptr : const_cast<void*>(array.data()),
                               .device = {kDLCPU, 0},
                               .ndim = array.shape().rank(),
                               .dtype = dlpack_type(array.dtype()),
                               .shape = const_cast<int64_t*>(shared->shape.begin()),
                               .strides = shared->strides.data(),
                               .byte_offset = 0};
  shared->managed.manager_ctx = shared;
  shared->managed.deleter = [](Managed* managed) { delete static_cast<Export*>(managed->manager_ctx); };
  return &shared->managed;
}

template <class Managed>
Tensor import_array(Managed* managed) {
  if (managed == nullptr) throw ValueError("from_dlpack: the tensor is null");
  const DLTensor& source = managed->dl_tensor;
  const Spec type = type_of(source);
  const auto release = [managed] {
    if (managed->deleter != nullptr) managed->deleter(managed);
  };
  const bool is_empty = rt::byte_size(type) == 0;
  if (!is_empty && source.data == nullptr)
    throw ValueError(fmt::format("from_dlpack: the elements of a {} cannot be at null", type));
  const std::byte* first = is_empty ? nullptr : static_cast<const std::byte*>(source.data) + source.byte_offset;

  Tensor copy;
  if (!is_empty && !is_dense(type.shape, source.strides)) {
    rt::Array array = rt::Array::allocate(type);
    gather_strided(array.mutable_data<std::byte>(), first, type, source.strides, 0);
    copy = from_array(std::move(array));
  } else if (is_empty || type.dtype == boolean || reinterpret_cast<uintptr_t>(first) % size_of(type.dtype) != 0) {
    copy = copy_from(first, type.shape, type.dtype);
  } else {
    return borrow(first, type.shape, type.dtype, release);
  }
  release();
  return copy;
}

}  // namespace
}  // namespace frontend

DLManagedTensorVersioned* to_dlpack_versioned(const Tensor& tensor, bool copy) {
  auto* managed = frontend::export_array<DLManagedTensorVersioned>(tensor, copy);
  managed->version = frontend::dlpack_version;
  managed->flags = copy ? frontend::dlpack_is_copied : frontend::dlpack_read_only;
  return managed;
}

DLManagedTensor* to_dlpack(const Tensor& tensor) { return frontend::export_array<DLManagedTensor>(tensor, true); }

Tensor from_dlpack(DLManagedTensorVersioned* managed) {
  if (managed != nullptr && managed->version.major != frontend::dlpack_version.major) {
    throw ValueError(fmt::format("from_dlpack: the tensor is of DLPack {}.{}, and Gyre reads 1.x",
                                 managed->version.major, managed->version.minor));
  }
  return frontend::import_array(managed);
}

Tensor from_dlpack(DLManagedTensor* managed) { return frontend::import_array(managed); }

}  // namespace gyre
