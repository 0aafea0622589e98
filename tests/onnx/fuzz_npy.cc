// Any bytes give a tensor or a FileError, and a tensor is never larger than its file.
#include <gyre/npy.h>

#include <cstdlib>

#include "tests/onnx/fuzz_file.h"

extern "C" [[gnu::visibility("default")]] int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {  // NOLINT
  try {
    const gyre::Tensor x = gyre::load_npy(file_holding(data, size));
    if (x.size() * size_of(x.dtype()) > size) std::abort();
  } catch (const gyre::FileError&) {
    return 0;
  }
  return 0;
}
