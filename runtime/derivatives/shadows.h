// A list for each active store, whose elements are the tangents or cotangents of the store's. A variable's has one.
#pragma once

#include <map>

#include "runtime/derivatives/activity.h"
#include "runtime/derivatives/algebra.h"

namespace gyre::rt {

class Shadows {
 public:
  explicit Shadows(Algebra& algebra) : a_(algebra) {}

  Slot slot(Store store);
  // The store's number of elements now.
  Value size_of_store(Store store);
  Value zero(Store store);
  // Leaves so many zeros in the shadow.
  void reset(Store store, Value size);

 private:
  Type element(Store store) const;

  Algebra& a_;
  std::map<Store, Slot> slots_;
};

}  // namespace gyre::rt
