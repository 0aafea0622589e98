// The loops over a nest's blocks. Each combination of the cuts' parts is a task, which one thread takes through the
// whole depth, so a sum does not depend on the number of threads.
#include <algorithm>

#include "jit/math/elementwise.h"
#include "jit/tiling/describe.h"
#include "jit/tiling/nest_emitter.h"
#include "jit/tiling/packing.h"
#include "runtime/log.h"

namespace gyre::compiler {
namespace {

using kir::Binary;
using kir::Compare;

class BlockEmitter {
 public:
  BlockEmitter(Nest& nest, const Tiling& tiling, Emission& emission)
      : nest_(nest), tiling_(tiling), emission_(emission), builder_(emission.builder) {}

  void run() {
    int64_t tasks = 1;
    NestEmitter outside(nest_, tiling_, emission_);
    for (int axis = 0; axis < std::ssize(nest_.axes); ++axis) {
      ends_[axis] = nest_.axes[axis].has_length() ? outside.length_of(axis) : number(nest_.axes[axis].extent);
    }
    for (const Cut& cut : tiling_.cuts) tasks *= cut.parts(nest_);
    if (tasks == 1 || !emission_.should_go_parallel(tiling_.cost)) return run_tasks(number(0), number(tasks));
    remark(emission_.options, nest_, "runs on several threads");
    const kir::Builder::Tasks range = emission_.begin_parallel(tasks);
    run_tasks(range.first, range.last);
    emission_.end_parallel();
  }

 private:
  kir::Value number(int64_t value) { return emission_.integer(value); }
  kir::Value plus(kir::Value a, kir::Value b) { return builder_.binary(Binary::add, a, b); }
  kir::Value minus(kir::Value a, kir::Value b) { return builder_.binary(Binary::sub, a, b); }
  kir::Value times(kir::Value a, int64_t b) { return builder_.binary(Binary::mul, a, number(b)); }
  kir::Value least(kir::Value a, kir::Value b) { return builder_.binary(Binary::min, a, b); }

  // Makes `count` parts of a cut, from this one on, the span of its axis. The last part takes what is left over.
  const Span& open(const Cut& cut, kir::Value part, kir::Value count) {
    const NestAxis& along = nest_.axes[cut.axis];
    const kir::Value whole = ends_[cut.axis], next = plus(part, count), end = times(next, cut.size);
    const kir::Value is_last = along.has_length() ? builder_.compare(Compare::less_equal, whole, end)
                                                  : builder_.compare(Compare::equal, next, number(cut.parts(nest_)));
    const int64_t left_over = along.has_length() ? 0 : along.extent % cut.unit;
    return spans_[cut.axis].emplace(Span{times(part, cut.size), builder_.select(is_last, whole, end), is_last, cut.unit,
                                         std::min(cut.joined + left_over, along.most())});
  }

  void run_tasks(kir::Value first, kir::Value last) {
    builder_.begin_loop();
    const kir::Value task = builder_.carry(first);
    kir::Value rest = task, taken = number(1), exists = builder_.integer({kir::Elem::mask32}, 1);
    for (auto cut = tiling_.cuts.rbegin(); cut != tiling_.cuts.rend(); ++cut) {
      const int64_t parts = cut->parts(nest_);
      const kir::Value above = emit_elementwise(builder_, rt::Op::floor_div, i64, i64, {{rest}, {number(parts)}})[0];
      const kir::Value part = minus(std::exchange(rest, above), times(above, parts));
      const bool joins = cut == tiling_.cuts.rbegin() && cut->joined > cut->size;
      if (joins) taken = least(least(minus(number(parts), part), minus(last, task)), number(cut->joined / cut->size));
      const Span& span = open(*cut, part, joins ? taken : number(1));
      if (nest_.axes[cut->axis].has_length())
        exists = builder_.binary(Binary::bit_and, exists, builder_.compare(Compare::less, span.first, span.end));
    }
    const bool may_be_empty = !builder_.integer_of(exists);
    if (may_be_empty) builder_.begin_if(exists);
    tiling_.depth_cut ? run_depth(*tiling_.depth_cut) : run_block(nullptr);
    if (may_be_empty) builder_.end_if({});
    builder_.set_next(task, plus(task, taken));
    builder_.exit_if(builder_.compare(Compare::equal, plus(task, taken), last));
    builder_.end_loop();
  }

  void run_depth(const Cut& cut) {
    PartialSums sums{cut.axis, {}, {}};
    int64_t size = 1;
    AxisList axes = tiling_.order;
    std::ranges::stable_partition(axes, [&](int axis) { return axis == tiling_.vector_axis; });
    for (const int axis : axes) {
      sums.index.add(Index::along(axis), size);
      const int64_t lanes = tiling_.axes[axis].lanes;
      size *= (most_in_block(nest_, spans_, axis) + lanes - 1) / lanes * lanes;
    }
    for (const ExprId id : nest_.loops[0].reductions) {
      Place& place = *sums.places.emplace_back(emission_.allocate(nest_[id].dtype, size, builder_.depth()));
      for (const auto [axis, stride] : sums.index.axes) {
        if (spans_[axis]) start_at(builder_, place, spans_[axis]->first, stride);
      }
    }
    builder_.begin_loop();
    const kir::Value part = builder_.carry(number(0));
    const kir::Value is_last = open(cut, part, number(1)).is_last;
    run_block(&sums);
    builder_.set_next(part, plus(part, number(1)));
    builder_.exit_if(is_last);
    builder_.end_loop();
  }

  void run_block(const PartialSums* sums) {
    pack_block(nest_, tiling_, spans_, emission_);
    if (rt::debug_level() >= 3) rt::debug_print(to_string(nest_, tiling_));
    NestEmitter(nest_, tiling_, emission_).run_block(spans_, sums);
  }

  Nest& nest_;
  const Tiling& tiling_;
  Emission& emission_;
  kir::Builder& builder_;
  std::array<kir::Value, max_axes> ends_ = {};
  Spans spans_;
};

}  // namespace

int64_t most_in_block(const Nest& nest, const Spans& spans, int axis) {
  return spans[axis] ? spans[axis]->most : nest.axes[axis].most();
}

void start_at(kir::Builder& builder, Place& place, kir::Value first, int64_t stride) {
  place.address->base =
      builder.pointer({place.address->base, 0, first, -stride * static_cast<int64_t>(size_of(place.dtype))});
}

void emit_in_blocks(Nest& nest, const Tiling& tiling, Emission& emission) {
  BlockEmitter(nest, tiling, emission).run();
}

}  // namespace gyre::compiler
