// For tests of what an error says.
#pragma once

#include <string>

// The message of the Exception that the action throws. Any other exception fails the test.
template <class Exception, class Action>
std::string error_text(Action action) {
  try {
    action();
  } catch (const Exception& error) {
    return error.what();
  }
  return "nothing was thrown";
}

// Whether `expression` throws `Exception` with `text` in its message.
#define CHECK_ERROR(Exception, text, ...)                                                       \
  do {                                                                                          \
    const std::string message = error_text<Exception>([&] { static_cast<void>(__VA_ARGS__); }); \
    CHECK_MESSAGE(message.find(text) != std::string::npos, message);                            \
  } while (false)
