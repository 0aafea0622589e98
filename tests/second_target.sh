#!/bin/sh
# Runs a command on AVX2 where the default is AVX-512. Elsewhere it says what is left untested, and skips.
for feature in avx512f avx512bw avx512dq avx512vl; do
  if ! grep -qw $feature /proc/cpuinfo; then
    echo "This CPU has no AVX-512, so that target is not tested."
    exit 77
  fi
done
GYRE_TARGET=avx2 exec "$@"
