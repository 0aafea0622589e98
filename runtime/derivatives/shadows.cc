#include "runtime/derivatives/shadows.h"

#include "runtime/graph/splicer.h"

namespace gyre::rt {

Type Shadows::element(Store store) const {
  const Graph& graph = a_.builder.graph();
  return tangent_type((store.is_variable ? graph.variables : graph.lists)[static_cast<size_t>(store.index)]);
}

Slot Shadows::slot(Store store) {
  if (!slots_.contains(store)) slots_.emplace(store, a_.builder.add_list(element(store)));
  return slots_.at(store);
}

Value Shadows::size_of_store(Store store) {
  return store.is_variable ? a_.integer(1) : a_(Op::list_size, {}, Slot{store.index});
}

Value Shadows::zero(Store store) {
  const Type type = element(store);
  return a_.zeros(Form::of(type.shape), type.dtype);
}

void Shadows::reset(Store store, Value size) {
  a_(Op::list_clear, {}, slot(store));
  a_.repeat(size, [&](Value) { a_(Op::list_push, {zero(store)}, slot(store)); });
}

}  // namespace gyre::rt
