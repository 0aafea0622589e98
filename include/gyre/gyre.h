// All of Gyre that needs no other library. <gyre/fmt.h>, <gyre/dlpack.h> and <gyre/onnx.h> are separate.
#pragma once

#include <gyre/benchmark.h>
#include <gyre/complex.h>
#include <gyre/concrete_function.h>
#include <gyre/derivatives.h>
#include <gyre/dtype.h>
#include <gyre/effects.h>
#include <gyre/error.h>
#include <gyre/function.h>
#include <gyre/functional.h>
#include <gyre/host.h>
#include <gyre/imperative.h>
#include <gyre/location.h>
#include <gyre/npy.h>
#include <gyre/ops.h>
#include <gyre/shape.h>
#include <gyre/tensor.h>
#include <gyre/tensor_iterator.h>
