// What things cost on a machine, in plain instructions. The defaults were tuned on x86-64, and a target states where
// it differs. An elementwise op costs the length of its expansion: see elementwise_cost.
#pragma once

namespace gyre::compiler {

struct Costs {
  // The core.
  int arithmetic_units = 2;
  int load_units = 2;
  int fma_latency = 4;  // cycles
  int panel_share = 4;  // a product's panels take one part in so many of the far cache, beside its rows and sums

  // Filling a vector, other than by one plain load.
  double packed_load = 1.1;    // with its share of the packing
  double hoisted_load = 0.5;   // from registers that a loop leaves alone
  double shuffled_load = 3;    // a run that straddles registers
  double dense_load = 2.5;     // for each element of a short stride
  double inserted_lane = 1.5;  // from a regular address
  double gathered_lane = 2.5;  // from a computed one

  // Emptying one.
  double kept_result = 0.25;       // it stays in its register
  double rearranged_result = 0.5;  // ... and its readers shuffle it
  double stored_lane = 2;
  double failed_forwarding = 20;  // a load that spans two recent stores

  // Indices.
  double index_op = 0.25;  // beside float work, which has other units
  int vector_position = 2;
  int vector_check = 5;
  int range_test = 3;
  int wrapped_index = 3;
  int saturation = 4;
  int wide_truncation = 15;  // what floats to i64 take on top, where their lanes go one by one
  int gather = 16;           // of a whole vector, over a plain load

  // One step of a reduction, where that is not one instruction.
  int float_extreme = 3;  // which must keep a NaN
  int arg_extreme = 5;

  int slow_unit = 8;      // how long a division or a square root holds up the next
  int long_chain = 10;    // an op this long waits for itself, unless others are interleaved with it
  int risky_branch = 16;  // one that is mispredicted one time in four
  double host_call = 1e4;
};

}  // namespace gyre::compiler
