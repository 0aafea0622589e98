// A bounded map from keys to traces or programs, for many threads.
//
// Hits must not contend, so the map has several locks: a reader takes only its own thread's, and a writer takes them
// all. Items are built with none held, and callers share ownership, so an evicted program's code goes when its last
// call returns. Recency is a stamp on the entry, which a run of hits on one entry does not write.
//
// That still costs a hash and four atomic operations, which is most of a tiny call. So each lock also has a slot that
// keeps the entry last used through it. A caller claims the slot with one exchange, and holds it for the whole call.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <gyre/callback.h>

#include <array>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "frontend/tensor/tree.h"

namespace gyre::frontend {

class UntypedCache {
 public:
  using Item = std::shared_ptr<const void>;

  struct Counts {
    int64_t hits = 0;
    int64_t entries = 0;
    int64_t evictions = 0;
  };

  explicit UntypedCache(int64_t capacity) : capacity_(capacity) {}

  // Calls `use` on the key's item, which is built first if it is missing.
  void with_item(const Key& key, Callback<Item()> build, Callback<void(const void*)> use);
  // The same, but it builds nothing. False if the key is missing.
  bool with_known_item(const Key& key, Callback<void(const void*)> use);

  // One thread builds a missing key while the others that want it wait. If it fails, nothing is stored and the next
  // one tries.
  Item get(const Key& key, Callback<Item()> build) { return entry_for(key, build)->item; }

  // Most recently used first.
  std::vector<Item> items();
  Counts counts();

 private:
  struct Entry {
    std::vector<uint64_t> key;
    Item item;
    std::atomic<uint64_t> last_use;
    std::atomic<bool> is_evicted;
  };
  using EntryPtr = std::shared_ptr<Entry>;
  struct KeyHash {
    size_t operator()(const Key& key) const;
  };
  struct alignas(64) Stripe {
    std::atomic<bool> is_claimed;
    EntryPtr recent;                   // only for the thread that has the claim
    std::atomic<int64_t> recent_hits;  // and only that thread writes this
    std::mutex mutex;
    int64_t hits = 0;

    bool claim() { return !is_claimed.exchange(true, std::memory_order_acquire); }
    void release() noexcept;
  };
  static constexpr size_t stripe_count = 8;
  using AllLocks = std::array<std::unique_lock<std::mutex>, stripe_count>;

  AllLocks lock_all();
  Stripe& own_stripe();
  void touch(Entry& entry);
  EntryPtr find(const Key& key);
  template <class Fetch>
  bool use_entry(const Key& key, Fetch fetch, Callback<void(const void*)> use);
  EntryPtr entry_for(const Key& key, Callback<Item()> build);
  EntryPtr insert(const Key& key, Item item);

  std::array<Stripe, stripe_count> stripes_;
  absl::flat_hash_map<Key, EntryPtr, KeyHash> entries_;
  std::atomic<uint64_t> clock_ = 0;
  int64_t capacity_;
  int64_t evictions_ = 0;

  std::mutex builders_mutex_;
  std::condition_variable builder_finished_;
  absl::flat_hash_map<Key, std::thread::id, KeyHash> builders_;
};

template <class T>
class Cache : UntypedCache {
 public:
  using UntypedCache::counts;
  using UntypedCache::UntypedCache;

  std::shared_ptr<const T> get(const Key& key, auto build) {
    return std::static_pointer_cast<const T>(UntypedCache::get(key, build));
  }

  void with_item(const Key& key, auto build, auto use) {
    UntypedCache::with_item(key, build, [&](const void* item) { use(*static_cast<const T*>(item)); });
  }

  bool with_known_item(const Key& key, auto use) {
    return UntypedCache::with_known_item(key, [&](const void* item) { use(*static_cast<const T*>(item)); });
  }

  std::vector<std::shared_ptr<const T>> most_recent_first() {
    std::vector<std::shared_ptr<const T>> all;
    for (Item& item : items()) all.push_back(std::static_pointer_cast<const T>(std::move(item)));
    return all;
  }
};

}  // namespace gyre::frontend
