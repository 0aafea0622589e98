// The command line of `gyre`, its exit status, and Ctrl-C.
#include <gyre/error.h>
#include <gyre/host.h>
#include <CLI/CLI.hpp>

#include <csignal>
#include <cstdio>
#include <thread>

#include "cli/commands.h"
#include "cli/text.h"

namespace gyre::cli {
namespace {

constexpr int interrupted_status = 128 + SIGINT;

int report(std::string_view cause, int status = 1) {
  std::fflush(stdout);
  std::fputs(fmt::format("gyre: {}\n", printable(cause)).c_str(), stderr);
  return status;
}

// A signal handler may not request a stop, so a thread waits for the signal. The threads that start later block it.
std::stop_token stop_on_interrupt() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  const std::stop_source source;
  std::thread([signals, source] {
    int signal = 0;
    sigwait(&signals, &signal);
    source.request_stop();
    std::this_thread::sleep_for(std::chrono::seconds(1));  // only loops notice the request, and one op may be long
    std::_Exit(report("interrupted", interrupted_status));
  }).detach();
  return source.get_token();
}

CLI::App* add_model_command(CLI::App& app, const std::string& name, const std::string& purpose, ModelOptions& model) {
  CLI::App* command = app.add_subcommand(name, purpose);
  const auto add = [&](const char* flag, std::vector<std::string>& list, const char* form, const char* help) {
    command->add_option(flag, list, help)->type_name(form)->allow_extra_args(false);
  };
  command->add_option("MODEL", model.path, "An ONNX file")->required()->type_name("");
  add("--input", model.files, "NAME=FILE", "Read an input from a .npy, .npz or TensorProto .pb file");
  command->add_option("--inputs", model.archive, "Read inputs from the arrays of an .npz file")->type_name("FILE");
  add("--value", model.values, "NAME=NUMBER", "Fill an input with one number");
  add("--shape", model.shapes, "NAME=1x576", "The shape of an input that no file gives");
  return command;
}

void parse_and_run(int argc, char** argv) {
  CLI::App app("Runs, times and inspects ONNX models.", "gyre");
  app.set_version_flag("--version", "gyre " GYRE_VERSION);
  app.require_subcommand(0, 1);
  ModelOptions model;

  RunOptions running;
  CLI::App* command = add_model_command(app, "run", "Run a model once", model);
  command->add_option("--output-dir", running.output_dir, "Write each output to DIR/NAME.npy")->type_name("DIR");
  command->add_option("--outputs", running.output_archive, "Write every output to one .npz file")->type_name("FILE");
  command->add_flag("--eager", running.eager, "Run op by op, without compiling");
  command->callback([&] { run(model, running); });

  bool as_json = false;
  command = add_model_command(app, "bench", "Time a model, making up the inputs that are not given", model);
  command->add_flag("--json", as_json, "Print one JSON object");
  command->callback([&] { bench(model, as_json); });

  ShowOptions showing;
  command = add_model_command(app, "show", "Print a model's inputs, outputs and operators", model);
  command->add_flag("--graph", showing.graph, "Print the traced program instead");
  command->add_flag("--dot", showing.dot, "Print it as Graphviz source instead");
  command->add_flag("--asm", showing.assembly, "Print its machine code instead");
  command->add_flag("--explain", showing.explanation, "Print what became of each loop and kernel instead");
  command->callback([&] { show(model, showing); });

  TestOptions testing;
  command = app.add_subcommand("test", "Run ONNX test cases, eagerly and compiled");
  command->add_option("DIR", testing.folders, "A test case, or a folder of them")->required()->type_name("");
  command->add_option("--rtol", testing.rtol, "The relative tolerance")->capture_default_str();
  command->add_option("--atol", testing.atol, "The absolute tolerance")->capture_default_str();
  command->add_flag("--verbose", testing.verbose, "Print a line for every case, not only for those that fail");
  command->callback([&] { test(testing); });

  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) throw CLI::RequiredError("One of run, bench, show and test");
  } catch (const CLI::Success& request) {
    app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw ValueError(fmt::format("{}; see gyre --help", error.what()));
  }
}

}  // namespace
}  // namespace gyre::cli

int main(int argc, char** argv) {
  using namespace gyre::cli;
  try {
    const gyre::StopScope scope(stop_on_interrupt());
    parse_and_run(argc, argv);
    return std::fflush(stdout) == 0 ? 0 : report("cannot write to standard output");
  } catch (const gyre::Cancelled&) {
    return report("interrupted", interrupted_status);
  } catch (const std::exception& error) {
    return report(error.what());
  }
}
