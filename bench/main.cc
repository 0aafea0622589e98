#include <gyre/gyre.h>

#include "bench/suites.h"

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  gyre::set_num_threads(1);
  bench::register_throughput();
  bench::register_latency();
  bench::register_sweeps();
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
