#include "frontend/function/cache.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>

#include "frontend/thread_state.h"

namespace gyre::frontend {

size_t UntypedCache::KeyHash::operator()(const Key& key) const { return absl::Hash<Key>()(key); }

UntypedCache::Stripe& UntypedCache::own_stripe() {
  static std::atomic<unsigned> threads = 0;
  int& mine = this_thread.cache_stripe;
  if (mine < 0) mine = static_cast<int>(threads.fetch_add(1, std::memory_order_relaxed) % stripe_count);
  return stripes_[static_cast<size_t>(mine)];
}

// An eviction that falls between the test and the store leaves the entry here until the slot's next use.
void UntypedCache::Stripe::release() noexcept {
  if (recent != nullptr && recent->is_evicted.load(std::memory_order_relaxed)) recent.reset();
  is_claimed.store(false, std::memory_order_release);
}

void UntypedCache::touch(Entry& entry) {
  if (entry.last_use.load(std::memory_order_relaxed) == clock_.load(std::memory_order_relaxed)) return;
  entry.last_use.store(clock_.fetch_add(1, std::memory_order_relaxed) + 1, std::memory_order_relaxed);
}

template <class Fetch>
[[gnu::always_inline]] inline bool UntypedCache::use_entry(const Key& key, Fetch fetch,
                                                           Callback<void(const void*)> use) {
  Stripe& stripe = own_stripe();
  if (!stripe.claim()) {
    const EntryPtr entry = fetch();
    if (entry != nullptr) use(entry->item.get());
    return entry != nullptr;
  }
  const absl::Cleanup release = [&] { stripe.release(); };
  Entry* recent = stripe.recent.get();
  if (recent != nullptr && !recent->is_evicted.load(std::memory_order_relaxed) &&
      std::ranges::equal(recent->key, key, [](uint64_t a, uint64_t b) { return a == b; })) {  // too short for memcmp
    touch(*recent);
    stripe.recent_hits.store(stripe.recent_hits.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  } else {
    stripe.recent = fetch();
    if (stripe.recent == nullptr) return false;
  }
  use(stripe.recent->item.get());
  return true;
}

void UntypedCache::with_item(const Key& key, Callback<Item()> build, Callback<void(const void*)> use) {
  use_entry(key, [&] { return entry_for(key, build); }, use);
}

bool UntypedCache::with_known_item(const Key& key, Callback<void(const void*)> use) {
  return use_entry(key, [&] { return find(key); }, use);
}

UntypedCache::EntryPtr UntypedCache::find(const Key& key) {
  Stripe& stripe = own_stripe();
  const std::lock_guard lock(stripe.mutex);
  const auto found = entries_.find(key);
  if (found == entries_.end()) return nullptr;
  touch(*found->second);
  ++stripe.hits;
  return found->second;
}

UntypedCache::EntryPtr UntypedCache::entry_for(const Key& key, Callback<Item()> build) {
  if (EntryPtr entry = find(key)) return entry;
  {
    std::unique_lock lock(builders_mutex_);
    if (const auto builder = builders_.find(key);
        builder != builders_.end() && builder->second == std::this_thread::get_id()) {
      throw TraceError("a jitted function asks for its own concrete function while it is being traced");
    }
    builder_finished_.wait(lock, [&] { return !builders_.contains(key); });
    if (EntryPtr entry = find(key)) return entry;
    builders_.emplace(key, std::this_thread::get_id());
  }
  const absl::Cleanup resign = [&] {
    const std::lock_guard lock(builders_mutex_);
    builders_.erase(key);
    builder_finished_.notify_all();
  };
  return insert(key, build());
}

UntypedCache::AllLocks UntypedCache::lock_all() {
  AllLocks locks;
  for (size_t i = 0; i < stripe_count; ++i) locks[i] = std::unique_lock(stripes_[i].mutex);
  return locks;
}

UntypedCache::EntryPtr UntypedCache::insert(const Key& key, Item item) {
  EntryPtr evicted;  // outlives the locks, since freeing code is slow
  auto entry = std::make_shared<Entry>();
  entry->key.assign(key.begin(), key.end());
  entry->item = std::move(item);
  const AllLocks locks = lock_all();
  entry->last_use = ++clock_;
  entries_.emplace(key, entry);
  if (std::ssize(entries_) <= capacity_) return entry;
  const auto oldest =
      std::ranges::min_element(entries_, {}, [](const auto& pair) { return pair.second->last_use.load(); });
  evicted = std::move(oldest->second);
  entries_.erase(oldest);
  ++evictions_;
  evicted->is_evicted = true;
  for (Stripe& stripe : stripes_) {
    if (stripe.claim()) stripe.release();
  }
  return entry;
}

std::vector<UntypedCache::Item> UntypedCache::items() {
  const AllLocks locks = lock_all();
  std::vector<const Entry*> entries;
  for (const auto& [key, entry] : entries_) entries.push_back(entry.get());
  std::ranges::sort(entries, std::greater(), [](const Entry* entry) { return entry->last_use.load(); });
  std::vector<Item> items;
  items.reserve(entries.size());
  for (const Entry* entry : entries) items.push_back(entry->item);
  return items;
}

UntypedCache::Counts UntypedCache::counts() {
  const AllLocks locks = lock_all();
  Counts counts{.entries = std::ssize(entries_), .evictions = evictions_};
  for (const Stripe& stripe : stripes_) counts.hits += stripe.hits + stripe.recent_hits;
  return counts;
}

}  // namespace gyre::frontend
