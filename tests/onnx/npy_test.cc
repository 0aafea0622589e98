#include "tests/onnx/support.h"

namespace gyre::test {
namespace {

using namespace std::string_literals;

std::string npy_bytes(const std::string& header, const std::string& elements, char version = 1) {
  std::string length(version == 1 ? 2 : 4, '\0');
  length[0] = static_cast<char>(header.size() + 1);
  return "\x93NUMPY"s + version + '\0' + length + header + "\n" + elements;
}

std::string npy_header(const std::string& dtype, const std::string& shape, const std::string& fortran = "False") {
  return "{'descr': '" + dtype + "', 'fortran_order': " + fortran + ", 'shape': " + shape + ", }   ";
}

Tensor read_npy(const std::string& bytes) { return load_npy(file_with(bytes, new_folder() / "x.npy")); }

TEST_CASE("every order, byte order and version of .npy is read") {
  const Tensor wanted = astype(one_to_six(), i16);
  for (const char version : {1, 2, 3}) {
    expect_close({read_npy(npy_bytes(npy_header("<i2", "(2, 3)"), "\1\0\2\0\3\0\4\0\5\0\6\0"s, version))}, {wanted});
  }
  expect_close({read_npy(npy_bytes(npy_header(">i2", "(2, 3)", "True"), "\0\1\0\4\0\2\0\5\0\3\0\6"s))}, {wanted});
  expect_close({read_npy(npy_bytes(npy_header(">f4", "()"), "\x3f\xc0\0\0"s))}, {1.5F});
  expect_close({read_npy(npy_bytes(npy_header("<f8", "(3L, 0L)", "True"), ""))}, {zeros({3, 0}, f64)});
  expect_close({read_npy(npy_bytes(npy_header("|b1", "(2,)"), "\0\7"s))}, {tensor<bool>({2}, {false, true})});
  expect_close({read_npy(npy_bytes(R"({"shape":(1,),"descr":"u1","fortran_order":False})", "\xff"))},
               {tensor<uint8_t>({1}, {255})});
}

TEST_CASE("a saved .npy is what NumPy writes, and reads back") {
  const auto path = new_folder() / "x.npy";
  save_npy(tensor<int8_t>({2}, {1, 2}), path);
  CHECK(bytes_in(path) == npy_bytes(npy_header("|i1", "(2,)") + std::string(57, ' '), "\1\2"));
  for (const DType dtype : {f32, f64, i32, i64, boolean, i8, u8, i16, u16, u32, u64, f16}) {
    for (const Tensor& x : {one_to_six(), Tensor(1), zeros({0, 2})}) {
      save_npy(astype(x, dtype), path);
      expect_close({load_npy(path)}, {astype(x, dtype)}, 0);
    }
  }
  CHECK_ERROR(DTypeError, "NumPy has no bf16", save_npy(zeros({1}, bf16), path));
  CHECK_ERROR(FileError, "cannot write", save_npy(1, path.parent_path() / "absent" / "x.npy"));
}

TEST_CASE("a damaged .npy is refused") {
  const std::string whole = npy_bytes(npy_header("<f4", "(2,)"), "12345678");
  const auto path = new_folder() / "cut.npy";
  for (size_t size = 0; size < whole.size(); ++size) {
    CHECK_THROWS_AS(load_npy(file_with(whole.substr(0, size), path)), FileError);
  }
  const auto with = [](const std::string& dtype, const std::string& shape) {
    return read_npy(npy_bytes(npy_header(dtype, shape), "1234"));
  };
  CHECK_ERROR(FileError, "NumPy's '|O'", with("|O", "(1,)"));
  CHECK_ERROR(FileError, "NumPy's '<c8'", with("<c8", "(1,)"));
  CHECK_ERROR(FileError, "damaged", with("<f4", "(-1,)"));
  CHECK_ERROR(FileError, "damaged", with("<f4", "(99999999999999999999,)"));
  CHECK_ERROR(FileError, "size limit", with("<f4", "(4294967296, 4294967296)"));
  CHECK_ERROR(FileError, "has 4 bytes", with("<f4", "(1000000, 1000000)"));
  CHECK_ERROR(FileError, "more than 8 axes", with("<f4", "(1, 1, 1, 1, 1, 1, 1, 1, 1)"));
  CHECK_ERROR(FileError, "version is 4", read_npy(npy_bytes(npy_header("<f4", "()"), "1234", 4)));
  CHECK_ERROR(FileError, ".npz", read_npy("PK\3\4"));
}

}  // namespace
}  // namespace gyre::test
