#pragma once

#include <mirrorflow/apps/data/options.hpp>
#include <mirrorflow/discretize/study/summary_rows.hpp>

namespace mirrorflow {

/// Watches the labels of a file's rows for Total, Mean and the like.
class TotalLabels {
 public:
  void see(std::string_view label, std::size_t line, std::size_t row);
  /// Refuses such rows, unless their label is just one value of its column.
  void check(std::size_t rows, const std::string& source, const DelimitedOptions& options) const;

 private:
  std::set<std::size_t> lines_;
  std::set<std::size_t> lines_from_first_;  // labelled or not
  std::string_view first_label_;
  std::size_t first_row_ = 0;
  bool says_total_ = false;
};

}  // namespace mirrorflow
