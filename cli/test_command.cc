// gyre test. A case is a folder with model.onnx and test_data_set_*/, each of which has input_N.pb and output_N.pb.
#include <gyre/fmt.h>
#include <gyre/gyre.h>
#include <gyre/onnx.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <optional>

#include "cli/commands.h"
#include "cli/text.h"

namespace gyre::cli {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> find_cases(const fs::path& folder) {
  if (!is_directory(folder)) throw FileError(fmt::format("{} is not a folder", folder.string()));
  if (exists(folder / "model.onnx")) return {folder};
  std::vector<fs::path> cases;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_directory() && exists(entry.path() / "model.onnx")) cases.push_back(entry.path());
  }
  if (cases.empty()) throw FileError(fmt::format("{} holds no test case, which needs a model.onnx", folder.string()));
  std::ranges::sort(cases);
  return cases;
}

std::vector<fs::path> find_data_sets(const fs::path& folder) {
  std::vector<fs::path> sets;
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (entry.path().filename().string().starts_with("test_data_set_")) sets.push_back(entry.path());
  }
  if (sets.empty()) throw FileError("it has no test_data_set_0");
  std::ranges::sort(sets);
  return sets;
}

std::vector<Tensor> read_data(const fs::path& set, std::string_view kind, const std::vector<onnx::Port>& ports) {
  const auto path_of = [&](size_t i) { return set / fmt::format("{}_{}.pb", kind, i); };
  std::vector<Tensor> tensors;
  for (const onnx::Port& port : ports) {
    const Tensor x = onnx::load_tensor(path_of(tensors.size()));
    // NumPy has no bf16, so older cases hold its bits.
    tensors.push_back(port.dtype == bf16 && x.dtype() == u16 ? copy_from(x.raw_data(), x.shape(), bf16) : x);
  }
  if (exists(path_of(ports.size())))
    throw ValueError(fmt::format("it has data for more than {} {}s", ports.size(), kind));
  return tensors;
}

// Empty if they agree.
std::string disagreement(const Tensor& got, const Tensor& wanted, const TestOptions& options) {
  if (got.spec() != wanted.spec()) return fmt::format("is {}, not {}", got.spec(), wanted.spec());
  const DType wide = is_float(got.dtype()) ? f64 : i64;
  const Tensor a = flatten(astype(got, wide)), b = flatten(astype(wanted, wide));
  Tensor agrees = a == b;
  if (wide == f64) {
    const double rtol = std::max(options.rtol, got.dtype() == bf16 ? 0x1p-6 : 0);  // as in ONNX's runner
    agrees |= (isnan(a) & isnan(b)) | (isfinite(b) & (abs(a - b) <= options.atol + rtol * abs(b)));
  }
  if (all(agrees)) return "";
  const auto first = argmin(astype(agrees, i32)).item<int64_t>();
  return fmt::format("has {} at element {}, not {}", a[first], first, b[first]);
}

void run_case(const fs::path& folder, bool eagerly, const TestOptions& options) {
  const onnx::Model model = onnx::load(folder / "model.onnx");
  std::optional<EagerScope> scope;
  if (eagerly) scope.emplace();
  for (const fs::path& set : find_data_sets(folder)) {
    const std::vector<Tensor> wanted = read_data(set, "output", model.outputs());
    const std::vector<Tensor> got = model(read_data(set, "input", model.inputs()));
    for (size_t i = 0; i < got.size(); ++i) {
      const std::string problem = disagreement(got[i], wanted[i], options);
      if (problem.empty()) continue;
      throw CheckError(fmt::format("{}, {}: output '{}' {}", set.filename().string(), eagerly ? "eager" : "compiled",
                                   model.outputs()[i].name, problem));
    }
  }
}

struct Outcome {
  std::string_view verdict;
  std::string cause = {};
};

Outcome judge(const fs::path& folder, const TestOptions& options) {
  try {
    run_case(folder, true, options);
    run_case(folder, false, options);
    return {"passed"};
  } catch (const Cancelled&) {
    throw;
  } catch (const onnx::Unsupported& error) {
    return {"unsupported", error.what()};
  } catch (const std::exception& error) {
    return {"failed", error.what()};
  }
}

// One line on a terminal, for as long as it exists.
class Progress {
 public:
  Progress(size_t number, size_t count, const fs::path& folder) {
    if (is_shown_) fmt::print(stderr, "[{}/{}] {:.60}", number, count, printable(folder.filename().string()));
  }
  ~Progress() {
    if (is_shown_) std::fputs("\r\033[K", stderr);
  }

 private:
  bool is_shown_ = isatty(STDERR_FILENO) != 0;
};

}  // namespace

void test(const TestOptions& options) {
  std::vector<fs::path> cases;
  for (const std::string& folder : options.folders) std::ranges::copy(find_cases(folder), std::back_inserter(cases));
  std::map<std::string_view, int> counts;
  for (size_t i = 0; i < cases.size(); ++i) {
    const auto [verdict, cause] = [&] {
      const Progress progress(i + 1, cases.size(), cases[i]);
      return judge(cases[i], options);
    }();
    ++counts[verdict];
    if (!options.verbose && verdict != "failed") continue;
    fmt::print("{} {}{}{}\n", verdict, printable(cases[i].string()), cause.empty() ? "" : ": ", printable(cause));
    std::fflush(stdout);
  }
  fmt::print("{} passed, {} failed, {} unsupported\n", counts["passed"], counts["failed"], counts["unsupported"]);
  if (counts["failed"] > 0) throw CheckError(fmt::format("{} of {} cases failed", counts["failed"], cases.size()));
}

}  // namespace gyre::cli
