#include "frontend/control/loop_variables.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <fmt/format.h>

#include <algorithm>

#include "runtime/faults.h"
#include "runtime/format.h"
#include "runtime/graph/type_rules.h"

namespace gyre::frontend {
namespace {

Leaves tensors_in(const std::vector<LoopVariable>& first, const std::vector<LoopVariable>& second = {}) {
  Leaves tensors;
  for (const auto* list : {&first, &second}) {
    for (const LoopVariable& variable : *list)
      std::ranges::copy(leaves_of(variable.tree()), std::back_inserter(tensors));
  }
  return tensors;
}

Leaves carried_by_name(const LoopOptions& options) {
  Leaves tensors = tensors_in(options.vars, options.include);
  for (const ShapeInvariant& invariant : options.shape_invariants) tensors.push_back(&invariant.variable.get());
  return tensors;
}

// The tensors that the options keep from being carried.
Leaves excluded_by_name(const LoopSite& site) {
  Leaves excluded = tensors_in(site.options.exclude, site.options.undef);
  if (excluded.empty()) return excluded;
  const Leaves carried = carried_by_name(site.options);
  if (std::ranges::find_first_of(excluded, carried) != excluded.end()) {
    throw ValueError(rt::error_message(
        site.construct, "a tensor is in `exclude` or `undef`, and also in `vars`, `include` or `shape_invariants`",
        site.where));
  }
  return excluded;
}

std::string no_value_after(const LoopSite& site, std::string_view why) {
  return fmt::format("it has no value after the {} at {}, since {}", site.construct, rt::to_string(site.where), why);
}

Content undefined_after(const LoopSite& site, std::string_view why) {
  return Content::untraceable(no_value_after(site, why));
}

void apply_undef(const LoopSite& site) {
  for (Tensor* tensor : tensors_in(site.options.undef)) {
    assign(*tensor, Content::undefined(no_value_after(site, "`undef` names it")));
  }
}

void check_invariant(const LoopSite& site, const ShapeInvariant& invariant) {
  const Spec& type = invariant.variable.get().spec();
  if (rt::compatible(invariant.shape, type.shape)) return;
  throw ShapeError(rt::error_message(
      site.construct,
      fmt::format("a variable is {}, which its shape invariant {} does not allow", type, invariant.shape), site.where));
}

}  // namespace

HostVariables::HostVariables(const LoopSite& site) : site_(site) {
  for (Tensor* tensor : excluded_by_name(site)) excluded_.push_back(read(*tensor));
  check_invariants();
}

void HostVariables::check_invariants() const {
  for (const ShapeInvariant& invariant : site_.options.shape_invariants) check_invariant(site_, invariant);
}

void HostVariables::end_trip() const {
  check_invariants();
  if (excluded_.empty()) return;
  // Found afresh, since the body may have replaced a container.
  const Leaves tensors = tensors_in(site_.options.exclude, site_.options.undef);
  for (size_t i = 0; i < std::min(tensors.size(), excluded_.size()); ++i) assign(*tensors[i], excluded_[i]);
}

void HostVariables::end_loop() const { apply_undef(site_); }

TracedVariables::TracedVariables(Trace& trace, LoopRecorder& loop, const LoopSite& site)
    : trace_(trace), loop_(loop), site_(site), named_carries_(add_named_carries()), watch_(trace, Watch::Kind::loop) {
  for (const Carry& carry : carries_) assign(*carry.tensor, carry.value);
}

std::vector<size_t> TracedVariables::add_named_carries() {
  absl::flat_hash_map<const Tensor*, std::optional<Shape>> invariants;
  for (const ShapeInvariant& invariant : site_.options.shape_invariants) {
    check_invariant(site_, invariant);
    invariants[&invariant.variable.get()] = invariant.shape;
  }
  absl::flat_hash_map<const Tensor*, size_t> positions;
  std::vector<size_t> named;
  for (Tensor* tensor : carried_by_name(site_.options)) {
    const auto [position, is_new] = positions.emplace(tensor, carries_.size());
    named.push_back(position->second);
    if (!is_new) continue;
    const std::optional<Shape>& invariant = invariants[tensor];
    Spec type = read(*tensor).type(site_.where);
    type.shape = invariant.value_or(type.shape);
    carries_.push_back({tensor, type, read(loop_.add_carry(*tensor, type, invariant))});
  }
  return named;
}

// Finds the named tensors again, since the body may have replaced their containers, and gives how many it destroyed.
int64_t TracedVariables::follow_named_carries() {
  const Leaves tensors = carried_by_name(site_.options);
  if (tensors.size() != named_carries_.size()) {
    throw ValueError(rt::error_message(site_.construct,
                                       fmt::format("the named variables have {} tensors before the body and {} after "
                                                   "it; to collect values, use a TensorArray",
                                                   named_carries_.size(), tensors.size()),
                                       site_.where));
  }
  const int64_t destroyed = std::ranges::count_if(carries_, [&](const Carry& c) { return !watch_.find(*c.tensor); });
  for (size_t i = 0; i < tensors.size(); ++i) {
    carries_[named_carries_[i]].tensor = tensors[i];
    carries_[named_carries_[i]].value = read(*tensors[i]);
  }
  return destroyed;
}

// Decides about a tensor that the body has assigned and the options do not name. Gives whether it is carried.
bool TracedVariables::infer_carry(Tensor& tensor, const Content& stand_in, const Content& next) {
  const auto fail = [&](std::string_view problem) {
    throw TraceError(rt::error_message(
        site_.construct, fmt::format("a tensor that the body gives a new value{} {}", made_at(next), problem),
        site_.where));
  };
  const Symbol* first_read = stand_in.symbol();
  if (!site_.options.vars.empty()) {
    if (first_read != nullptr) fail("may be read by the next trip, but is not in `vars`; add it there, or to `undef`");
    if (loop_.is_first_of_two() && trace_.can_use(detail::Access::get(tensor))) return false;
    undefined_.emplace_back(&tensor, undefined_after(site_, "it is not in `vars`; add it there"));
    return false;
  }
  const Content initial = read(tensor);
  if (!trace_.can_use(initial)) {
    undefined_.emplace_back(&tensor, undefined_after(site_,
                                                     "it is first given one inside, and there may be no trip; give "
                                                     "it a value before the loop"));
    return false;
  }
  if (first_read != nullptr && first_read->host_read) {
    fail(fmt::format("changes from trip to trip, but the host read its elements{}{}; decide with if_, cond or where",
                     first_read->host_read->line() != 0 ? " at " : "", rt::to_string(*first_read->host_read)));
  }
  loop_.add_carry(trace_.unchecked_value_of(initial),
                  first_read != nullptr ? first_read->value : trace_.fresh_value(initial.type()));
  carries_.push_back({&tensor, initial.type(), next});
  return true;
}

// Adds the inferred carries, and gives what the stand-ins of all other tensors stood for.
Renaming TracedVariables::infer_carries() {
  const Leaves excluded = excluded_by_name(site_);
  absl::flat_hash_set<const Tensor*> named(excluded.begin(), excluded.end());
  for (const Carry& carry : carries_) named.insert(carry.tensor);

  const Assignments assigned = watch_.rewind();
  watch_.close();
  Renaming renaming;
  for (size_t i = 0; i < assigned.size(); ++i) {
    const Binding& binding = watch_.bindings()[i];
    if (assigned[i] && !named.contains(binding.tensor) && infer_carry(*binding.tensor, binding.stand_in, *assigned[i]))
      continue;
    if (const Symbol* stand_in = binding.stand_in.symbol()) {
      renaming[stand_in->value] = trace_.unchecked_value_of(stand_in->stands_for);
    }
  }
  return renaming;
}

void TracedVariables::finish(rt::Value limit) {
  watch_.check_replacements(site_.construct, site_.where, follow_named_carries());
  const Renaming renaming = infer_carries();

  Mismatches mismatches;
  rt::Values results;
  for (const Carry& carry : carries_) {
    results.push_back(trace_.value_of(carry.value, site_.where));
    mismatches.compare(carry.type, carry.value.type(), [&] { return variable_holding(carry.value); });
  }
  mismatches.raise(site_.construct, "the body must keep the type of each variable, but changes",
                   "Start with the type that the body gives (0 is i32, int64_t{0} is i64, 0.0f is f32 and 0.0 is f64), "
                   "let a shape change with `shape_invariants`, or name a temporary in `undef`",
                   site_.where);

  const bool is_last = !loop_.is_first_of_two();
  std::vector<Content> outputs = loop_.finish(limit, std::move(results), renaming);
  for (size_t i = 0; i < carries_.size(); ++i) assign(*carries_[i].tensor, std::move(outputs[i]));
  for (const auto& [tensor, content] : undefined_) assign(*tensor, content);
  if (is_last) apply_undef(site_);
}

}  // namespace gyre::frontend
