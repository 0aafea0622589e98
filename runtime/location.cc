#include "runtime/location.h"

#include <fmt/format.h>

#include <mutex>
#include <set>

namespace gyre::rt {
namespace {

constexpr size_t max_place_bytes = 1024;
constexpr size_t max_interned_bytes = size_t{32} << 20;

constinit thread_local const NamedPlace* scope_place = nullptr;

struct InternedPlaces {
  std::mutex mutex;
  std::set<NamedPlace> places;
  size_t bytes = 0;
};

}  // namespace

const NamedPlace* intern_place(std::string_view file, uint32_t line) {
  if (file.empty()) return nullptr;
  static auto& table = *new InternedPlaces;  // never destroyed, since graphs in other statics point into it
  NamedPlace place(file.substr(0, max_place_bytes), line);
  const std::lock_guard lock(table.mutex);
  if (const auto found = table.places.find(place); found != table.places.end()) return &*found;
  if (table.bytes > max_interned_bytes) return nullptr;
  table.bytes += place.first.size() + 2 * sizeof(NamedPlace);
  return &*table.places.insert(std::move(place)).first;
}

const NamedPlace* exchange_scope_place(const NamedPlace* place) { return std::exchange(scope_place, place); }

Location::Location(std::source_location caller) : caller_(caller), named_(scope_place) {}

std::string to_string(Location where) {
  return where.line() != 0 ? fmt::format("{}:{}", where.file_name(), where.line()) : where.file_name();
}

}  // namespace gyre::rt
