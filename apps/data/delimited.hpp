#pragma once

#include <mirrorflow/apps/data/records.hpp>
#include <mirrorflow/apps/data/table.hpp>

#include <span>

namespace mirrorflow {

/// What settles an ambiguous file.
struct DelimitedOptions {
  std::optional<bool> header{};
  std::optional<char> decimal{};
};

/// Delimited text as people save it. It reads every row below the header or refuses, naming the line.
class DelimitedTable final : public DataTable {
 public:
  /// `text` must outlive it. `source` names it in messages.
  DelimitedTable(std::string_view text, std::string source, DelimitedOptions options = {});

  const std::vector<std::string>& names() const override { return names_; }
  Matrix read(const std::vector<Index>& columns, bool labels) const override;

 private:
  using Cells = std::vector<std::string_view>;

  void choose_delimiter();
  void find_header();
  bool is_header(const Cells& row, std::span<const Cells> below, std::size_t line) const;
  void set_names(const Cells& header);
  [[noreturn]] void refuse_cell(std::size_t line, Index column, std::string_view cell) const;

  std::string_view text_;
  std::string source_;
  DelimitedOptions options_;
  char delimiter_ = ',';
  std::size_t width_ = 1;
  std::size_t first_data_line_ = 0;
  std::vector<std::string> names_;
};

}  // namespace mirrorflow
