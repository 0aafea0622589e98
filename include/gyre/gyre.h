// All of Gyre that needs only the standard library. <gyre/fmt.h> and <gyre/dlpack.h> are separate.
#pragma once

#include <gyre/benchmark.h>
#include <gyre/concrete_function.h>
#include <gyre/dtype.h>
#include <gyre/effects.h>
#include <gyre/error.h>
#include <gyre/function.h>
#include <gyre/functional.h>
#include <gyre/host.h>
#include <gyre/imperative.h>
#include <gyre/ops.h>
#include <gyre/shape.h>
#include <gyre/tensor.h>
#include <gyre/tensor_iterator.h>
