// The library is built with hidden visibility.
#pragma once

/// Marks a name that the shared library exports.
#define GYRE_API __attribute__((visibility("default")))
