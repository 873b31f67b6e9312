#pragma once

#include <mirrorflow/apps/data/delimiter.hpp>

#include <vector>

namespace mirrorflow {

/// What the top of a delimited file says of its table.
struct TableHead {
  std::vector<std::string> names;  ///< one for each column; empty where it has none
  std::size_t first_data_line = 0;
  bool has_row_names = false;
  bool marks_are_labels = false;  ///< all its first rows start like comments, as #1 and #2 do
};

/// Tells titles, header and data apart, and refuses where a line could be either of two.
TableHead read_head(std::string_view text, Cut cut, const std::string& source,
                    const DelimitedOptions& options);

}  // namespace mirrorflow
