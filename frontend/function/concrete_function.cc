#include <gyre/concrete_function.h>

#include "frontend/function/program.h"
#include "frontend/tensor/apply.h"
#include "jit/driver/compile.h"
#include "runtime/faults.h"
#include "runtime/graph/print.h"

namespace gyre {
namespace {

compiler::Target target_to_describe(const frontend::Program& program, std::optional<Architecture> architecture) {
  const auto refusal = [&](std::string_view problem) {
    return ValueError(rt::error_message(program.graph().name, problem, {}));
  };
  if (program.executable() == nullptr) throw refusal("there is no code until every input's shape is known");
  if (architecture == Architecture::aarch64) return compiler::Target::of(rt::Isa::neon);
  if (architecture && rt::chosen_isa() != rt::Isa::avx512) return compiler::Target::of(rt::Isa::avx2);
  const std::optional<compiler::Target> host = compiler::Target::host();
  if (!host) throw refusal("no back end supports this CPU; name an Architecture");
  return *host;
}

}  // namespace

std::string GraphView::to_string() const { return rt::to_string(*graph_); }

std::string GraphView::to_dot() const { return rt::to_dot(*graph_); }

const std::string& ConcreteFunctionBase::name() const { return program_->recording().graph.name; }

std::vector<Spec> ConcreteFunctionBase::input_specs() const { return program_->input_types(); }

std::vector<Spec> ConcreteFunctionBase::output_specs() const { return program_->output_types(); }

std::vector<Tensor> ConcreteFunctionBase::captures() const {
  std::vector<Tensor> tensors;
  for (const rt::Array& array : program_->recording().captures) tensors.push_back(frontend::from_array(array));
  return tensors;
}

std::vector<Variable> ConcreteFunctionBase::variables() const {
  std::vector<Variable> variables;
  for (const auto& use : program_->recording().externals.variables)
    variables.push_back(Variable(std::in_place, use.state));
  return variables;
}

GraphView ConcreteFunctionBase::graph() const { return GraphView({program_, &program_->graph()}); }

bool ConcreteFunctionBase::is_native() const {
  return program_->executable() != nullptr && program_->executable()->is_native();
}

std::string ConcreteFunctionBase::assembly(std::optional<Architecture> architecture) const {
  const compiler::Target target = target_to_describe(*program_, architecture);
  const compiler::CompileOptions options = program_->executable()->options_for(target);
  return program_->executable()->describe([&](const rt::Graph& graph) { return compiler::assembly(graph, options); });
}

std::string ConcreteFunctionBase::explain(std::optional<Architecture> architecture) const {
  const compiler::Target target = target_to_describe(*program_, architecture);
  const compiler::CompileOptions options = program_->executable()->options_for(target);
  return program_->executable()->describe([&](const rt::Graph& graph) { return compiler::explain(graph, options); });
}

std::chrono::nanoseconds ConcreteFunctionBase::compile_time() const { return program_->build_time(); }

void ConcreteFunctionBase::run(std::span<const void* const> inputs, std::span<void* const> outputs) const {
  program_->run({inputs.data(), inputs.size()}, {outputs.data(), outputs.size()});
}

void ConcreteFunctionBase::call(detail::Tree arguments, detail::MakeResult make_result) const {
  program_->call_checked(arguments, make_result);
}

}  // namespace gyre
