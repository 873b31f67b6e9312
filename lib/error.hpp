#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace mirrorflow {

/// Something the user can mend: a bad value, a missing file, a request past a limit.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> message, Args&&... args) {
  throw InputError(fmt::format(message, std::forward<Args>(args)...));
}

/// Runs `work`, and puts `place` before the message of an InputError from it.
template <class Work>
auto within(std::string_view place, Work work) {
  try {
    return work();
  } catch (const InputError& error) {
    refuse("{}: {}", place, error.what());
  }
}

/// "a, b, c".
std::string listed(const std::vector<std::string>& words);

/// The tail of a message about an unknown word: the nearest known one or, failing that, all of them.
std::string suggestion(std::string_view word, const std::vector<std::string>& known);

}  // namespace mirrorflow
