#pragma once

#include <mirrorflow/discretize/study/outcome.hpp>

#include <filesystem>

namespace mirrorflow {

/// Appends a number that reads back exactly, or nothing for one that is not finite.
void append_number(std::string& line, double value);

/// A cell for a user's text, which a spreadsheet will not take for a formula.
std::string csv_text(std::string_view text);

/// Whether users see a quantity, or only a check does.
inline bool is_written(std::string_view quantity) { return !is_hidden(quantity); }

/// mean, stderr, std, count, q05, q50 and q95 of entry `index` of a method's moments.
std::array<double, 7> statistics_row(const MethodResults& method, std::size_t index);

void write_stats(const Results& results, const std::filesystem::path& path);
void write_paths(const Outcome& outcome, const std::filesystem::path& path);
void write_order(const OrderStudy& study, const std::filesystem::path& path);
/// Rows of numbers, under a header if there are names.
void write_matrix(const Matrix& rows, const std::vector<std::string>& names,
                  const std::filesystem::path& path);

}  // namespace mirrorflow
