// A .npy file is a magic string, a version, the length of a header, the header (a Python dict), and the elements.
#include <fmt/format.h>
#include <gyre/npy.h>
#include <gyre/ops.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>

#include "frontend/bridge.h"
#include "frontend/io/files.h"
#include "runtime/format.h"
#include "runtime/memory/array.h"

namespace gyre {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view npy_magic = "\x93NUMPY";

struct NpyType {
  std::string_view code;
  DType dtype;
};

constexpr std::array<NpyType, 12> npy_types = {{{"f4", f32},
                                                {"f8", f64},
                                                {"i4", i32},
                                                {"i8", i64},
                                                {"b1", boolean},
                                                {"i1", i8},
                                                {"u1", u8},
                                                {"i2", i16},
                                                {"u2", u16},
                                                {"u4", u32},
                                                {"u8", u64},
                                                {"f2", f16}}};

struct NpyHeader {
  Spec type;
  bool is_big_endian = false;
  bool is_fortran = false;
};

class NpyHeaderParser {
 public:
  explicit NpyHeaderParser(std::string_view text) : rest_(text) {}

  NpyHeader parse() {
    uint32_t seen = 0;
    expect("{");
    while (!accept("}")) {
      const std::string_view key = string();
      expect(":");
      if (key == "descr") {
        parse_dtype(), seen |= 1;
      } else if (key == "fortran_order") {
        header_.is_fortran = accept("True"), seen |= 2;
        if (!header_.is_fortran) expect("False");
      } else if (key == "shape") {
        parse_shape(), seen |= 4;
      } else {
        throw FileError(fmt::format("its header has the unknown key {}", frontend::quoted_text(key)));
      }
      accept(",");
    }
    if (seen != 7) throw FileError("its header lacks one of 'descr', 'fortran_order' and 'shape'");
    return header_;
  }

 private:
  bool accept(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    const bool found = rest_.starts_with(token);
    if (found) rest_.remove_prefix(token.size());
    return found;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail();
  }

  [[noreturn]] void fail() const {
    throw FileError(fmt::format("its header is damaged at {}", frontend::quoted_text(rest_.substr(0, 20))));
  }

  std::string_view string() {
    const std::string_view quote = accept("\"") ? "\"" : (expect("'"), "'");
    const std::string_view text = rest_.substr(0, rest_.find(quote));
    rest_.remove_prefix(text.size());
    expect(quote);
    return text;
  }

  void parse_dtype() {
    if (accept("[")) throw FileError("it holds records; save each field as an array of its own");
    const std::string_view description = string();
    header_.is_big_endian = description.starts_with('>');
    const std::string_view code = description.substr(description.find_first_of("<>|=") == 0 ? 1 : 0);
    const auto* type = std::ranges::find(npy_types, code, &NpyType::code);
    if (type == npy_types.end()) {
      throw FileError(fmt::format("Gyre has no dtype for NumPy's {}; convert the array with astype to int64 or a float",
                                  frontend::quoted_text(description)));
    }
    header_.type.dtype = type->dtype;
  }

  void parse_shape() {
    header_.type.shape = {};
    expect("(");
    while (!accept(")")) {
      int64_t size = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
      if (error != std::errc() || size < 0) fail();
      if (header_.type.shape.rank() == max_rank) throw FileError(fmt::format("it has more than {} axes", max_rank));
      header_.type.shape.push_back(size);
      rest_.remove_prefix(end - rest_.data());
      accept("L");  // from Python 2
      accept(",");
    }
  }

  std::string_view rest_;
  NpyHeader header_;
};

// Gives the header, and where the elements start.
std::pair<NpyHeader, size_t> parse_npy_preamble(std::string_view file) {
  if (file.starts_with("PK"))
    throw FileError("it is a zip or .npz archive; unpack it, or save one array with numpy.save");
  if (!file.starts_with(npy_magic)) throw FileError("it is not a .npy file; write one with numpy.save");
  constexpr size_t length_at = 8, shortest = 12;
  if (file.size() < shortest) throw FileError("it ends inside its header");
  const int version = static_cast<uint8_t>(file[npy_magic.size()]);
  if (version < 1 || version > 3)
    throw FileError(fmt::format("its format version is {}, and Gyre reads 1 to 3", version));
  const size_t start = length_at + (version == 1 ? 2 : 4);
  uint32_t length = 0;
  std::copy(file.begin() + length_at, file.begin() + start, reinterpret_cast<char*>(&length));
  if (length > file.size() - start) throw FileError("it ends inside its header");
  return {NpyHeaderParser(file.substr(start, length)).parse(), start + length};
}

Tensor parse_npy(std::string file) {
  const auto [header, start] = parse_npy_preamble(file);
  const Spec& type = header.type;
  if (!rt::within_size_limit(type)) throw FileError(fmt::format("{} is past the size limit", type));
  // NumPy too reads the first of several arrays that were saved to one file.
  const size_t bytes = rt::byte_size(type), width = size_of(type.dtype);
  if (bytes > file.size() - start) {
    throw FileError(fmt::format("it has {} bytes of elements, but {} needs {}", file.size() - start, type, bytes));
  }
  char* const elements = file.data() + start;
  if (header.is_big_endian) {
    for (size_t at = 0; at < bytes; at += width) std::reverse(elements + at, elements + at + width);
  }
  if (!header.is_fortran) return copy_from(elements, type.shape, type.dtype);
  Shape reversed;
  for (int axis = type.shape.rank(); axis-- > 0;) reversed.push_back(type.shape[axis]);
  return transpose(copy_from(elements, reversed, type.dtype));
}

// All that comes before the elements.
std::string npy_preamble(const Tensor& tensor) {
  const auto* type = std::ranges::find(npy_types, tensor.dtype(), &NpyType::dtype);
  if (type == npy_types.end()) {
    throw DTypeError(fmt::format("save_npy: NumPy has no {}; convert the tensor with astype", tensor.dtype()));
  }
  std::string sizes;
  for (const int64_t size : tensor.shape()) sizes += fmt::format("{}{}", sizes.empty() ? "" : ", ", size);
  std::string header =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                  size_of(type->dtype) == 1 ? '|' : '<', type->code, sizes, tensor.rank() == 1 ? "," : "");
  constexpr size_t alignment = 64, preamble = 10;
  header.append(alignment - 1 - (preamble + header.size()) % alignment, ' ').push_back('\n');
  const char version_and_length[] = {1, 0, static_cast<char>(header.size()), static_cast<char>(header.size() >> 8)};
  return std::string(npy_magic).append(version_and_length, 4) + header;
}

std::string_view npy_elements(const Tensor& tensor) {
  const auto* first = static_cast<const char*>(tensor.raw_data());
  return {first, rt::byte_size(tensor.spec())};
}

}  // namespace

Tensor from_npy_bytes(std::string bytes) {
  return bridge::precomputed([&] { return parse_npy(std::move(bytes)); });
}

Tensor load_npy(const std::filesystem::path& path) {
  std::string file = frontend::read_file(path);
  try {
    return from_npy_bytes(std::move(file));
  } catch (const FileError& error) {
    throw FileError(fmt::format("cannot read {}: {}", path.string(), error.what()));
  }
}

std::string to_npy_bytes(const Tensor& tensor) {
  const std::string_view elements = npy_elements(tensor);
  return npy_preamble(tensor).append(elements);
}

void save_npy(const Tensor& tensor, const std::filesystem::path& path) {
  const std::string_view elements = npy_elements(tensor);
  frontend::replace_file(path, {npy_preamble(tensor), elements});
}

}  // namespace gyre
