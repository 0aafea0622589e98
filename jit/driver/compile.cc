#include "jit/driver/compile.h"

#include <absl/types/span.h>
#include <fmt/format.h>

#include <array>
#include <chrono>
#include <string_view>
#include <utility>

#include "jit/driver/native_code_parts.h"
#include "jit/loops/loops.h"
#include "jit/passes/passes.h"
#include "jit/program/lower.h"
#include "jit/report/remarks.h"
#include "jit/schedule/explain.h"
#include "runtime/graph/print.h"
#include "runtime/graph/verify.h"
#include "runtime/log.h"
#include "runtime/threads/float_mode.h"
#include "runtime/threads/stack.h"

namespace gyre::compiler {
namespace {

struct Pass {
  std::string_view name;
  rt::Graph (*run)(rt::Graph, const CompileOptions&);
};

constexpr std::array first_passes = {
    Pass{"eliminate_dead", eliminate_dead},
    Pass{"expose_faults", expose_faults},
    Pass{"order_faults", order_faults},
    Pass{"share_rolls", share_rolls},
    Pass{"decompose", decompose},
    Pass{"convert_cheap_branches", convert_cheap_branches},
    Pass{"unroll_short_loops", unroll_short_loops},
};

// Only for a graph that has a loop over elements.
constexpr std::array element_passes = {
    Pass{"count_loops", count_loops},
    Pass{"peel_edges", peel_edges},
    Pass{"use_intervals", use_intervals},
    Pass{"simplify", simplify},
    Pass{"index_through_rows", index_through_rows},
    Pass{"merge_writes", merge_writes},
    Pass{"eliminate_dead", eliminate_dead},
    Pass{"convert_cheap_branches", convert_cheap_branches},
    Pass{"unroll_short_loops", unroll_short_loops},
    Pass{"simplify", simplify},
    Pass{"hoist_invariants", hoist_invariants},
    Pass{"promote_elements", promote_elements},
    Pass{"forward_stores", forward_stores},
    Pass{"vectorise_loops", vectorise_loops},
    Pass{"relay_stores", relay_stores},
};

constexpr std::array last_passes = {
    Pass{"split_loops", split_loops},
    Pass{"lower_maps", lower_maps},
    Pass{"use_intervals", use_intervals},
    Pass{"turn_short_axes", turn_short_axes},
    Pass{"narrow_sorts", narrow_sorts},
    Pass{"split_short_rows", split_short_rows},
    Pass{"simplify", simplify},
    Pass{"eliminate_dead", eliminate_dead},
    Pass{"slide_windows", slide_windows},
    Pass{"keep_layouts", keep_layouts},
    Pass{"block_rows", block_rows},
    Pass{"index_through_rows", index_through_rows},
    Pass{"delay_updates", delay_updates},
    Pass{"rewind_updates", rewind_updates},
    Pass{"branch_large_selects", branch_large_selects},
    Pass{"hoist_invariants", hoist_invariants},
    Pass{"keep_faults", keep_faults},
};

#ifdef NDEBUG
constexpr bool verifies = false;
#else
constexpr bool verifies = true;
#endif

void run_passes(absl::Span<const Pass> passes, rt::Graph& graph, const CompileOptions& options) {
  std::string shown;
  for (const auto& [name, run] : passes) {
    graph = run(std::move(graph), options);
    if (std::string text = rt::debug_level() >= 2 ? rt::to_string(graph) : ""; text != shown) {
      shown = std::move(text);
      rt::debug_print(fmt::format("after {}:\n{}", name, shown));
    }
    if (verifies) rt::verify(graph);
  }
}

// Leaves the graph as the passes have made it.
Lowered to_kernel_ir(rt::Graph& graph, const CompileOptions& options) {
  const rt::FloatMode mode = rt::FloatMode::for_compiling();
  run_passes(first_passes, graph, options);
  if (has_loop_over_elements(graph)) {
    run_passes(element_passes, graph, options);
  } else {
    explain_other_loops(graph, options);
  }
  run_passes(last_passes, graph, options);
  const Schedule schedule = make_schedule(graph, options);
  if (verifies) verify(graph, schedule);
  explain_kernels(graph, schedule, options);
  const BufferPlan buffers = assign_buffers(graph, schedule, options);
  if (rt::debug_level() >= 3) rt::debug_print(to_string(graph, schedule, buffers));
  if (verifies) verify(graph, schedule, buffers);
  return lower(graph, schedule, buffers, options);
}

std::unique_ptr<NativeCode> compile_here(rt::Graph graph, const CompileOptions& options) {
  const auto start = std::chrono::steady_clock::now();
  auto [function, data] = to_kernel_ir(graph, options);
  if (rt::debug_level() >= 4) rt::debug_print(kir::ir_text(function));
  if (rt::debug_level() >= 5) rt::debug_print(kir::assembly(function));
  std::vector<int> deciding = options.shared_buffers.empty() ? std::vector<int>() : deciding_inputs(graph);
  auto code = std::make_unique<NativeCode>(std::make_unique<NativeCode::Parts>(
      NativeCode::Parts{kir::generate(std::move(function), graph.name), std::move(data), std::move(deciding)}));
  if (rt::debug_level() >= 1) {
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    rt::debug_print(fmt::format("gyre: compiled {} in {:.3f} ms: {} values, {} bytes of code, {} of scratch",
                                graph.name, time.count(), graph.types.size(), code->code_bytes(),
                                code->scratch_bytes()));
  }
  return code;
}

// The compiler recurses along a kernel's formulas.
constexpr size_t compiler_stack_bytes = size_t{4} << 20;

}  // namespace

std::unique_ptr<NativeCode> compile(const rt::Graph& graph, const CompileOptions& options) {
  std::unique_ptr<NativeCode> code;
  rt::with_stack(compiler_stack_bytes, [&] { code = compile_here(graph, options); });
  return code;
}

std::string assembly(const rt::Graph& graph, const CompileOptions& options) {
  std::string text;
  rt::Graph copy = graph;
  rt::with_stack(compiler_stack_bytes, [&] { text = kir::assembly(to_kernel_ir(copy, options).function); });
  return text;
}

std::string explain(const rt::Graph& graph, CompileOptions options) {
  Remarks remarks;
  options.remarks = &remarks;
  if (rt::debug_level() >= 2) rt::debug_print("gyre: compiling again, for explain()");
  rt::Graph copy = graph;
  rt::with_stack(compiler_stack_bytes, [&] { to_kernel_ir(copy, options); });
  return remarks.to_string();
}

}  // namespace gyre::compiler
