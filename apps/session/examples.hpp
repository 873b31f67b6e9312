#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace mirrorflow {

/// A file of apps/examples, built into the program.
struct Example {
  std::string_view name;
  std::string_view text;

  /// Its first comment.
  std::string_view summary() const { return text.substr(2, text.find('\n') - 2); }
};

const std::vector<Example>& examples();

/// Refuses an unknown name.
std::string_view example_text(const std::string& name);

}  // namespace mirrorflow
