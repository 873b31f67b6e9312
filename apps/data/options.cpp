#include <mirrorflow/apps/data/options.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace mirrorflow {

std::string DelimitedOptions::or_skip(std::set<std::size_t> lines) const {
  lines.insert(skip_lines.begin(), skip_lines.end());
  return or_set(fmt::format("skip_lines = [{}]", fmt::join(lines, ", ")));
}

}  // namespace mirrorflow
