#include <mirrorflow/apps/session/examples.hpp>
#include <mirrorflow/lib/error.hpp>

namespace mirrorflow {

const std::vector<Example>& examples() {
  static const std::vector<Example> all{
#include <example_files.inc>
  };
  return all;
}

std::string_view example_text(const std::string& name) {
  std::vector<std::string> names;
  for (const Example& example : examples()) {
    if (example.name == name) return example.text;
    names.emplace_back(example.name);
  }
  refuse("there is no example \"{}\"; {}", name, suggestion(name, names));
}

}  // namespace mirrorflow
