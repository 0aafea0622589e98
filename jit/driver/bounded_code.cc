#include "jit/driver/bounded_code.h"

#include <absl/container/inlined_vector.h>
#include <gyre/error.h>

#include <algorithm>
#include <bit>
#include <functional>
#include <utility>

#include "jit/driver/compile.h"
#include "jit/emission/call.h"
#include "runtime/kernels/kernels.h"

namespace gyre::compiler {
namespace {

// Room costs little until it is used, unless several lengths multiply it.
InputLength room_for(int64_t length, size_t lengths, bool is_tight) {
  constexpr int64_t most_typical = 128;
  const int64_t generous = std::max<int64_t>(2 * length, lengths == 1 ? 512 : 128);
  const auto bound =
      static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(is_tight ? std::max(length, min_bound) : generous)));
  return {least_open_length, bound, std::max(length, std::min(bound / 2, most_typical))};
}

// Whether the elements already lie where they would in the bounded shape.
bool has_same_strides(const Shape& shape, const Shape& bounds) {
  int major = 0;
  while (major < shape.rank() && shape[major] == 1) ++major;
  return major == shape.rank() || shape.slice(major + 1) == bounds.slice(major + 1);
}

rt::Array padded_to(const rt::Array& input, const Shape& bounds) {
  if (has_same_strides(input.shape(), bounds)) return input;
  rt::Array padded = rt::Array::allocate({bounds, input.dtype()});
  rt::update_slice(padded, input, corner_window(input.shape()));
  return padded;
}

bool is_fixed(const rt::Graph& graph, const OpenAxes& open, const BoundedGraph& bounded) {
  const auto is_known = [&](rt::Value result) { return graph.shape(result).is_known(); };
  return open.first_lengths.empty() && !bounded.has_guesses && std::ranges::all_of(graph.body.results, is_known);
}

}  // namespace

BoundedCode::BoundedCode(const rt::Graph& graph, const OpenAxes& open, const CompileOptions& options,
                         CompileCount compilations, bool is_tight)
    : graph_(graph),
      open_(open),
      options_(options),
      compilations_(std::move(compilations)),
      changes_(graph),
      latest_(build({.inputs = open.inputs, .is_tight = is_tight, .faults = options.faults}, open.first_lengths)) {
  if (is_fixed(graph, open, latest_->bounded)) fixed_code_ = latest_->code.get();
}

std::shared_ptr<const rt::Graph> BoundedCode::bounded_graph() const {
  const std::lock_guard lock(mutex_);
  return {latest_, &latest_->bounded.graph};
}

// Bounds can multiply to far more than any call will use, as in an outer product of two slices of a long vector. Then
// modest guesses are tried, since each that is outgrown costs a compilation, and last of all the smallest.
BoundedCode::VersionPtr BoundedCode::build(LengthPlan plan, absl::Span<const int64_t> lengths) const {
  constexpr int64_t modest_guess = 256;
  const LengthPlan given = plan;
  const bool is_last_resort = plan.is_tight && plan.tight_guess == min_bound;
  plan.input_lengths.resize(lengths.size());
  for (size_t i = 0; i < lengths.size(); ++i) {
    if (lengths[i] > plan.input_lengths[i].bound)
      plan.input_lengths[i] = room_for(lengths[i], lengths.size(), plan.is_tight);
  }
  try {
    auto version = std::make_shared<Version>(Version{plan, bound_lengths(graph_, plan), nullptr});
    CompileOptions options = options_;
    if (!is_fixed(graph_, open_, version->bounded)) options.shared_buffers.clear();
    version->code = compile(version->bounded.graph, options);
    ++*compilations_;
    if (is_last_resort || !is_wasteful(*version)) return version;
  } catch (const LimitError&) {
    if (is_last_resort) throw;
  }
  plan = given;
  plan.tight_guess = std::exchange(plan.is_tight, true) ? min_bound : modest_guess;
  return build(std::move(plan), lengths);
}

bool BoundedCode::is_wasteful(const Version& version) const {
  constexpr double always_affordable = 256 << 20, times_the_largest = 16;
  double largest = 0;
  for (const rt::Type& type : graph_.types) {
    if (type.shape.is_known()) largest = std::max(largest, static_cast<double>(rt::byte_size(type)));
  }
  const rt::Graph& bounded = version.bounded.graph;
  auto needed = static_cast<double>(version.code->scratch_bytes());
  for (const rt::Values* buffers : {&bounded.body.parameters, &bounded.body.results}) {
    for (const rt::Value buffer : *buffers) needed += static_cast<double>(rt::byte_size(bounded.type(buffer)));
  }
  return needed > always_affordable + times_the_largest * largest;
}

// One with room for these inputs, and for a guess to reach this far.
BoundedCode::VersionPtr BoundedCode::version_for(absl::Span<const int64_t> lengths, int guess, int64_t reached) const {
  const std::lock_guard lock(mutex_);
  const LengthPlan& plan = latest_->plan;
  const bool is_outgrown = reached > 0 && (!plan.reached.contains(guess) || plan.reached.at(guess) < reached);
  if (is_outgrown || !std::ranges::equal(lengths, plan.input_lengths, std::less_equal(), {}, &InputLength::bound)) {
    LengthPlan larger = plan;
    if (is_outgrown) larger.reached[guess] = reached;
    latest_ = build(std::move(larger), lengths);
  }
  return latest_;
}

rt::Arrays BoundedCode::run(rt::ArraySpan inputs, const rt::State& state) const {
  absl::InlinedVector<int64_t, 4> lengths(open_.first_lengths.size());
  for (size_t i = 0; i < open_.inputs.size(); ++i) {
    for (int axis = 0; axis < std::ssize(open_.inputs[i]); ++axis) {
      if (const int slot = open_.inputs[i][axis]; slot != no_length) lengths[slot] = inputs[i].shape()[axis];
    }
  }
  VersionPtr version = version_for(lengths);
  if (!version->bounded.has_guesses) return run(*version, inputs, lengths, state);

  const StateChanges::Snapshot before = changes_.snapshot(state);
  PrintReplay prints;
  while (true) {
    try {
      return run(*version, inputs, lengths, state);
    } catch (const LengthOutgrown& outgrown) {
      before.restore(state);
      prints.start_again();
      version = version_for(lengths, outgrown.guess, outgrown.length);
    }
  }
}

rt::Arrays BoundedCode::run(const Version& version, rt::ArraySpan inputs, absl::Span<const int64_t> lengths,
                            const rt::State& state) const {
  const rt::Graph& graph = version.bounded.graph;
  const std::vector<LengthSlots>& slots = version.bounded.results;
  rt::Arrays arguments, outputs;
  absl::InlinedVector<const void*, 16> sources;
  absl::InlinedVector<void*, 16> targets;
  for (size_t i = 0; i < inputs.size(); ++i) {
    sources.push_back(arguments.emplace_back(padded_to(inputs[i], graph.shape(graph.body.parameters[i]))).data());
  }
  for (const int64_t& length : lengths) sources.push_back(&length);
  for (size_t i = 0; i < slots.size(); ++i) {
    targets.push_back(outputs.emplace_back(rt::Array::allocate(graph.type(graph.body.results[i]))).mutable_data());
  }
  absl::InlinedVector<int64_t, 8> found(graph.body.results.size() - slots.size());
  for (int64_t& length : found) targets.push_back(&length);

  version.code->run({sources.data(), targets.data(), changes_.variable_data(state).data(), state.lists.data()});

  for (size_t i = 0; i < slots.size(); ++i) {
    Shape shape = outputs[i].shape();
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (slots[i][axis] != no_length) shape[axis] = found[slots[i][axis]];
    }
    outputs[i] = cropped(outputs[i], shape);
  }
  return outputs;
}

}  // namespace gyre::compiler
