#include "runtime/memory/shared_constants.h"

#include <absl/hash/hash.h>

#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <string_view>
#include <utility>

namespace gyre::rt {
namespace {

constexpr size_t min_shared_bytes = size_t{16} << 10;

// A sample is enough to keep false matches rare, and those soon differ.
size_t fingerprint_of(const Array& array) {
  constexpr size_t samples = 64, sample_bytes = 32;
  size_t hash = absl::HashOf(array.bytes());
  for (size_t i = 0; i < samples; ++i) {
    hash = absl::HashOf(hash, std::string_view(array.data<char>() + array.bytes() / samples * i, sample_bytes));
  }
  return hash;
}

}  // namespace

Array share_constant(Array array) {
  if (array.bytes() < min_shared_bytes) return array.is_borrowed() ? Array::copy_of(array.data(), array.type()) : array;
  // Never destroyed, since another thread may be compiling when the process ends.
  static auto& mutex = *new std::mutex;
  static auto& known = *new std::multimap<size_t, std::weak_ptr<const Array>>;

  const size_t fingerprint = fingerprint_of(array);
  const std::lock_guard lock(mutex);
  std::shared_ptr<const Array> kept;
  for (auto [entry, end] = known.equal_range(fingerprint); entry != end && !kept; ++entry) {
    kept = entry->second.lock();
    if (kept && (kept->type() != array.type() || std::memcmp(kept->data(), array.data(), array.bytes()) != 0))
      kept.reset();
  }
  if (!kept) {
    array.make_unique();
    std::erase_if(known, [](const auto& entry) { return entry.second.expired(); });
    known.emplace(fingerprint, kept = std::make_shared<const Array>(std::move(array)));
  }
  // A view, so that no holder finds the elements unique. The entry lives as long as any such view.
  Array::Header* view = Array::borrow(kept->data(), kept->type(), [kept] {}).release();
  view->foreign = false;
  view->base = Array(*kept).release();
  return Array::adopt(view);
}

}  // namespace gyre::rt
