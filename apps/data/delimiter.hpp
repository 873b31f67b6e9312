#pragma once

#include <mirrorflow/apps/data/options.hpp>

namespace mirrorflow {

/// How rows are cut into cells.
struct Cut {
  char delimiter = ',';
  std::size_t width = 1;  ///< of most rows with numbers
};

/// The delimiter that makes the best table of the file's start. It refuses if two do equally well.
Cut choose_cut(std::string_view text, const std::string& source, const DelimitedOptions& options);

}  // namespace mirrorflow
