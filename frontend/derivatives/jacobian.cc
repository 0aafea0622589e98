// A Jacobian is a map over the rows of an identity matrix, in whichever mode has fewer of them.
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <numeric>

#include "frontend/derivatives/recording.h"
#include "runtime/derivatives/algebra.h"
#include "runtime/derivatives/derivatives.h"
#include "runtime/graph/splicer.h"

namespace gyre {
namespace frontend {
namespace {

// Whether running the region again would show: it prints, or writes to what it did not make.
bool leaves_marks(const rt::Region& region, absl::flat_hash_set<int>& own_lists) {
  return std::ranges::any_of(region.nodes, [&](const rt::Node& node) {
    if (node.op == rt::Op::list_clear) own_lists.insert(node.get<rt::Slot>().index);
    if (node.op == rt::Op::list_push || node.op == rt::Op::list_write)
      return !own_lists.contains(node.get<rt::Slot>().index);
    return node.op == rt::Op::print || node.op == rt::Op::assign_variable ||
           std::ranges::any_of(node.regions, [&](const rt::Region& inner) { return leaves_marks(inner, own_lists); });
  });
}

class JacobianRecorder {
 public:
  JacobianRecorder(Trace& trace, const OpCall& call, rt::Values at) : a_(trace.builder()), at_(std::move(at)) {
    a_.where = call.where;
  }

  // The auxiliary results, and then the blocks.
  rt::Values record(rt::Region program, size_t auxiliary) {
    const size_t outputs = program.results.size() - auxiliary;
    absl::flat_hash_set<int> own_lists;
    if (auxiliary == 0 && elements_of(at_) <= elements_of(program.results) && !leaves_marks(program, own_lists)) {
      return by_columns(program);
    }
    return by_rows(rt::reverse(a_.builder, std::move(program), outputs, /*may_discard=*/true), outputs);
  }

 private:
  // An unknown size counts as a large one.
  double elements_of(rt::ValueSpan values) const {
    double total = 0;
    for (const rt::Value value : values) {
      double elements = 1;
      for (const int64_t size : a_.shape(value)) elements *= size == any_dim ? 1e3 : static_cast<double>(size);
      total += elements;
    }
    return total;
  }

  // Stacks what `apply` gives for a change of one in each element of values[chosen] in turn.
  rt::Values over_basis(rt::ValueSpan values, size_t chosen, rt::Algebra::Fill apply) {
    const rt::Value positions = a_.positions(a_.form(a_.flatten(values[chosen])).sizes[0]);
    rt::Region body = a_.region({Spec{{}, i64}}, [&](rt::ValueSpan element) {
      rt::Values changes;
      for (size_t i = 0; i < values.size(); ++i) {
        const rt::Form form = a_.form(values[i]);
        const DType dtype = rt::tangent_type(a_.type(values[i])).dtype;
        changes.push_back(i == chosen ? a_.reshape(a_.cast(a_(rt::Op::equal, {positions, element[0]}), dtype), form)
                                      : a_.zeros(form, dtype));
      }
      return apply(changes);
    });
    return a_.control(rt::Op::map, {positions}, rt::Label{}, {std::move(body)});
  }

  // The stack, with its axis `axis` unfolded into the shape of `like`.
  rt::Value unfolded(rt::Value stack, int axis, rt::Value like) {
    rt::Form form = a_.form(stack);
    const rt::Form inner = a_.form(like);
    form.sizes.insert(form.sizes.erase(form.sizes.begin() + axis), inner.sizes.begin(), inner.sizes.end());
    return a_.reshape(stack, form);
  }

  rt::Values by_columns(const rt::Region& program) {
    const size_t outputs = program.results.size();
    rt::Values blocks(outputs * at_.size());
    for (size_t column = 0; column < at_.size(); ++column) {
      const rt::Values stacks = over_basis(at_, column, [&](rt::ValueSpan tangents) {
        const rt::Values both = rt::push_forward(a_.builder, program, at_, tangents);
        return rt::Values(both.begin() + outputs, both.end());
      });
      for (size_t row = 0; row < outputs; ++row) {
        rt::PerAxis<int> axes(a_.rank(stacks[row]));
        std::iota(axes.begin(), axes.end(), 1);
        axes.back() = 0;
        const rt::Value turned = a_(rt::Op::transpose, {stacks[row]}, rt::Permutation{axes});
        blocks[row * at_.size() + column] = unfolded(turned, a_.rank(turned) - 1, at_[column]);
      }
    }
    return blocks;
  }

  rt::Values by_rows(const rt::Reversal& both, size_t outputs) {
    rt::Splicer splicer(a_.builder);
    const rt::Values results = splicer.splice(both.forward, at_);
    rt::Values all(results.begin() + outputs, results.end());
    for (size_t row = 0; row < outputs; ++row) {
      const auto pull_back = [&](rt::ValueSpan cotangents) { return splicer.splice(both.backward, cotangents); };
      for (const rt::Value stack : over_basis(rt::ValueSpan(results).first(outputs), row, pull_back)) {
        all.push_back(unfolded(stack, 0, results[row]));
      }
    }
    return all;
  }

  rt::Algebra a_;
  rt::Values at_;
};

}  // namespace
}  // namespace frontend

std::pair<flat::Tensors, flat::Tensors> flat::jacobian(Fn fn, const Tensors& arguments, const size_t& auxiliary,
                                                       std::source_location where) {
  const OpCall call{"jacobian", where};
  const Tensors all = frontend::in_some_trace(call, arguments, [&](frontend::Trace& trace, const Tensors& traced) {
    const rt::Values at = frontend::values_in(trace, traced, call.where);
    rt::Region program = frontend::record_program(trace, call, at, fn);
    if (auxiliary > program.results.size()) call.fail<ValueError>("the function has fewer than {} results", auxiliary);
    for (size_t i = 0; i + auxiliary < program.results.size(); ++i) {
      const Spec type = trace.builder().type(program.results[i]);
      if (!is_float(type.dtype)) call.fail<DTypeError>("only floats have derivatives, but result {} is {}", i, type);
    }
    const rt::Values values = frontend::JacobianRecorder(trace, call, at).record(std::move(program), auxiliary);
    return frontend::tensors_in(trace, values, call.where);
  });
  const auto blocks = all.begin() + static_cast<ptrdiff_t>(auxiliary);
  return {{all.begin(), blocks}, {blocks, all.end()}};
}

}  // namespace gyre
