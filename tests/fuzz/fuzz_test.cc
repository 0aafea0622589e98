// Runs random programs in child processes, so that a crash or a hang is just another verdict. docs/testing.md has more.
#include <absl/functional/function_ref.h>
#include <doctest/doctest.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <map>

#include "runtime/graph/verify.h"
#include "runtime/log.h"
#include "tests/compiler/random_data.h"
#include "tests/fuzz/campaign.h"
#include "tests/fuzz/program.h"

namespace gyre::test {
namespace {

constexpr int most_failures_shown = 8;
// Processor time, so that a busy machine is not taken for a hang. One program takes a few milliseconds.
constexpr int patience_ms = 30'000, patience_when_shrinking_ms = 1000;

// What a child shares with its parent, and leaves there however it ends.
struct Progress {
  uint64_t seed;
  uint64_t raised;  // programs that the interpreter ended with an error
  bool in_compiled_code;
  char verdict[1000];
};

class Sandbox {
 public:
  Sandbox()
      : shared(*static_cast<Progress*>(
            mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0))) {}
  ~Sandbox() { munmap(&shared, sizeof(Progress)); }
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;

  // The verdict that `work` gives in a child process, or how the child died.
  std::string run(absl::FunctionRef<std::string()> work) const {
    std::fflush(nullptr);
    const pid_t child = fork();
    rt::ensure(child >= 0, "the fuzzer can fork");
    if (child == 0) serve(work);
    int status = 0;
    waitpid(child, &status, 0);
    std::string verdict = shared.verdict;
    if (WIFSIGNALED(status))
      verdict = WTERMSIG(status) == SIGPROF ? "hangs" : fmt::format("crashes: {}", strsignal(WTERMSIG(status)));
    if (WIFEXITED(status) && WEXITSTATUS(status) != 0) verdict = "is stopped by a sanitizer";
    return verdict.empty() || shared.in_compiled_code ? verdict : "the generator or interpreter " + verdict;
  }

  // For the child.
  std::string examine(const Program& program, int patience) const {
    const itimerval timer{{}, {patience / 1000, patience % 1000 * 1000}};
    setitimer(ITIMER_PROF, &timer, nullptr);
    rt::verify(program.call.graph);
    const Outcome expected = run_interpreted(program.call);
    shared.raised += expected.error.empty() ? 0 : 1;
    shared.in_compiled_code = true;
    std::string verdict = judge(program, expected);
    shared.in_compiled_code = !verdict.empty();
    return verdict;
  }

  Progress& shared;

 private:
  [[noreturn]] void serve(absl::FunctionRef<std::string()> work) const {
    for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGINT, SIGTERM}) std::signal(signal, SIG_DFL);
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    shared.in_compiled_code = false;
    std::string verdict;
    try {
      verdict = work();
    } catch (const std::exception& error) {
      verdict = fmt::format("throws {}", error.what());
    }
    shared.verdict[verdict.copy(shared.verdict, sizeof shared.verdict - 1)] = '\0';
    _exit(0);
  }
};

// What a shrunk program must share with its original: the start of the verdict, less its numbers.
std::string kind_of(std::string verdict) {
  std::erase_if(verdict, [](char c) { return c >= '0' && c <= '9'; });
  return verdict.substr(0, verdict.starts_with("throws") ? 60 : verdict.find(':'));
}

std::string shrunk_report(uint64_t seed, const std::string& verdict) {
  if (verdict.starts_with("the generator")) return verdict;
  const Sandbox sandbox;
  std::string last = verdict;
  const auto still_fails = [&](const Program& program) {
    const std::string again = sandbox.run([&] { return sandbox.examine(program, patience_when_shrinking_ms); });
    const bool same = kind_of(again) == kind_of(verdict);
    if (same) last = again;
    return same;
  };
  Program program = generate(seed);
  for (const int64_t longest_axis : {2, 3, 5, 9, 17, 33, 65}) {
    if (Program smaller = generate(seed, longest_axis); still_fails(smaller)) {
      program = std::move(smaller);
      break;
    }
  }
  const std::string text = to_string(shrink(std::move(program), still_fails));
  return fmt::format("compiled code {}\n{}", last, text);
}

TEST_CASE("random programs agree with the interpreter") {
  const Campaign campaign = Campaign::from_environment();
  const uint64_t first = campaign.first, end = first + campaign.programs;
  const Sandbox sandbox;
  uint64_t& seed = sandbox.shared.seed;
  int failures = 0;
  for (seed = first; seed < end && failures < most_failures_shown;) {
    const std::string verdict = sandbox.run([&] {
      for (; seed < end; ++seed) {
        if (std::string wrong = sandbox.examine(generate(seed), patience_ms); !wrong.empty()) return wrong;
      }
      return std::string();
    });
    if (verdict.empty()) break;
    ++failures;
    fmt::print("\nseed {} fails; `./dev fuzz 1 {}` repeats it\n", seed, seed);
    fmt::print("{}\n", shrunk_report(seed, verdict));
    ++seed;
  }
  fmt::print("{} programs from seed {}: {} raised errors, {} failed\n", seed - first, first, sandbox.shared.raised,
             failures);
  CHECK(failures == 0);
}

TEST_CASE("the generator reaches every op, in every dtype that it takes") {
  std::map<rt::Op, uint32_t> seen;
  for (uint64_t seed = 0; seed < 6000; ++seed) {
    const rt::Graph graph = generate(seed, 4).call.graph;
    for_each_node(graph.body, [&](const rt::Node& node) {
      seen[node.op] |= node.operands.empty() ? 0 : 1U << static_cast<int>(graph.dtype(node.operands.back()));
    });
  }
  using rt::Op;
  for (auto op = Op::constant; op < Op::check_index; op = static_cast<Op>(static_cast<int>(op) + 1)) {
    if (is_derivative_mark(op)) continue;  // the compiler meets none
    if (op == Op::routine) continue;       // routines_test.cc has one
    INFO(std::string(info(op).name));
    // A dim folds at once, a print would flood the log, and the size of a list's stack is unknown to compile().
    const bool is_of_lengths = op == Op::dim || op == Op::range || op == Op::nonzero || op == Op::list_stack;
    CHECK(seen.contains(op) == (!is_of_lengths && op != Op::print));  // lengths_test.cc has those
    if (info(op).kind != rt::OpKind::elementwise && info(op).kind != rt::OpKind::reduction) continue;
    for (const DType dtype : all_dtypes) {
      CHECK((seen[op] >> static_cast<int>(dtype) & 1) == in_domain(dtype, info(op).domain));
    }
  }
}

TEST_CASE("shrinking leaves only what a failure needs") {
  const auto count = [](const Program& program, auto suits) {
    int nodes = 0;
    for_each_node(program.call.graph.body, [&](const rt::Node& node) { nodes += suits(node) ? 1 : 0; });
    return nodes;
  };
  const auto has_assignment = [&](const Program& program) {
    rt::verify(program.call.graph);
    return count(program, [](const rt::Node& node) { return node.op == rt::Op::assign_variable; }) > 0;
  };
  const auto size = [&](const Program& program) {
    return count(program, [](const rt::Node& node) { return node.op != rt::Op::constant; });
  };
  for (uint64_t seed = 0, shrunk = 0; shrunk < 5; ++seed) {
    const Program program = generate(seed, 4);
    if (!has_assignment(program) || size(program) < 40) continue;
    CHECK(size(shrink(program, has_assignment)) <= 6);
    ++shrunk;
  }
}

}  // namespace
}  // namespace gyre::test
