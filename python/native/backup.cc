#include "python/native/backup.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace gyre::python {
namespace {

size_t bytes_of(const std::vector<Backup::Part>& parts) {
  size_t total = 0;
  for (const Backup::Part& part : parts) total += part.bytes;
  return total;
}

std::byte* pack(const std::vector<Backup::Part>& parts, Backup::Inputs inputs, std::byte* to) {
  for (const auto [input, bytes] : parts) to = std::copy_n(static_cast<const std::byte*>(inputs[input]), bytes, to);
  return to;
}

}  // namespace

Backup::Backup(std::vector<Part> written, std::vector<Part> deciding)
    : written_(std::move(written)),
      deciding_(std::move(deciding)),
      written_bytes_(bytes_of(written_)),
      deciding_bytes_(bytes_of(deciding_)) {
  constexpr size_t least_compared = 1024;
  compares_ = written_bytes_ >= least_compared + 4 * deciding_bytes_;
}

bool Backup::is_needless(Inputs inputs) const {
  const std::byte* known = succeeded_with_.data();
  return has_succeeded_ && std::ranges::all_of(deciding_, [&](const Part& part) {
           return part.bytes == 0 ||
                  std::memcmp(inputs[part.input], std::exchange(known, known + part.bytes), part.bytes) == 0;
         });
}

Backup::Copy Backup::make_room() {
  Copy copy;
  copy.owner_ = this;
  copy.bytes_ = std::move(spare_);  // a call that finds it taken makes its own
  if (!copy.bytes_) {
    copy.bytes_ = std::make_unique_for_overwrite<std::byte[]>(written_bytes_ + (compares_ ? deciding_bytes_ : 0));
  }
  return copy;
}

void Backup::succeed(Copy copy) {
  if (!copy.bytes_) return;
  if (compares_) {
    const std::byte* deciding = copy.bytes_.get() + written_bytes_;
    const bool was_known = std::exchange(has_succeeded_, true);
    succeeded_with_.assign(deciding, deciding + deciding_bytes_);
    if (!was_known) return;  // it may never be wanted again
  }
  spare_ = std::move(copy.bytes_);
}

void Backup::Copy::take(Inputs inputs) {
  if (!bytes_) return;
  std::byte* rest = pack(owner_->written_, inputs, bytes_.get());
  if (owner_->compares_) pack(owner_->deciding_, inputs, rest);
}

void Backup::Copy::restore(Inputs inputs) const {
  if (!bytes_) return;
  const std::byte* from = bytes_.get();
  for (const auto [input, bytes] : owner_->written_) {
    std::copy_n(std::exchange(from, from + bytes), bytes, static_cast<std::byte*>(const_cast<void*>(inputs[input])));
  }
}

}  // namespace gyre::python
