#include "frontend/function/cache.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>

#include "frontend/thread_state.h"

namespace gyre::frontend {

size_t UntypedCache::KeyHash::operator()(const Key& key) const { return absl::Hash<Key>()(key); }

UntypedCache::Item UntypedCache::find(const Key& key) {
  static std::atomic<unsigned> threads = 0;
  int& mine = this_thread.cache_stripe;
  if (mine < 0) mine = static_cast<int>(threads.fetch_add(1, std::memory_order_relaxed) % stripe_count);
  Stripe& stripe = stripes_[static_cast<size_t>(mine)];

  const std::lock_guard lock(stripe.mutex);
  const auto found = entries_.find(key);
  if (found == entries_.end()) return nullptr;
  Entry& entry = *found->second;
  if (entry.last_use.load(std::memory_order_relaxed) != clock_.load(std::memory_order_relaxed)) {
    entry.last_use.store(clock_.fetch_add(1, std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  }
  ++stripe.hits;
  return entry.item;
}

UntypedCache::Item UntypedCache::find_or_build(const Key& key, Callback<Item()> build) {
  {
    std::unique_lock lock(builders_mutex_);
    if (const auto builder = builders_.find(key);
        builder != builders_.end() && builder->second == std::this_thread::get_id()) {
      throw TraceError("a jitted function asks for its own concrete function while it is being traced");
    }
    builder_finished_.wait(lock, [&] { return !builders_.contains(key); });
    if (Item item = find(key)) return item;
    builders_.emplace(key, std::this_thread::get_id());
  }
  const absl::Cleanup resign = [&] {
    const std::lock_guard lock(builders_mutex_);
    builders_.erase(key);
    builder_finished_.notify_all();
  };
  Item item = build();
  insert(key, item);
  return item;
}

UntypedCache::AllLocks UntypedCache::lock_all() {
  AllLocks locks;
  for (size_t i = 0; i < stripe_count; ++i) locks[i] = std::unique_lock(stripes_[i].mutex);
  return locks;
}

void UntypedCache::insert(const Key& key, Item item) {
  std::unique_ptr<Entry> evicted;  // outlives the locks, since freeing code is slow
  auto entry = std::make_unique<Entry>();
  entry->item = std::move(item);
  const AllLocks locks = lock_all();
  entry->last_use = ++clock_;
  entries_.emplace(key, std::move(entry));
  if (std::ssize(entries_) <= capacity_) return;
  const auto oldest =
      std::ranges::min_element(entries_, {}, [](const auto& pair) { return pair.second->last_use.load(); });
  evicted = std::move(oldest->second);
  entries_.erase(oldest);
  ++evictions_;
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
  for (const Stripe& stripe : stripes_) counts.hits += stripe.hits;
  return counts;
}

}  // namespace gyre::frontend
