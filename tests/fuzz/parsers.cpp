// One libFuzzer target for the parsers that the project wrote; the variable PARSER picks one.
// Any input must give a result or an InputError.

#include <mirrorflow/apps/data/delimited.hpp>
#include <mirrorflow/apps/data/libsvm.hpp>
#include <mirrorflow/apps/data/text.hpp>
#include <mirrorflow/apps/data/totals.hpp>
#include <mirrorflow/apps/experiment/large_matrix.hpp>
#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/formula/backends/program.hpp>
#include <mirrorflow/lib/formula/parser.hpp>
#include <mirrorflow/lib/formula/passes/derivative.hpp>

#include <cstdlib>
#include <numeric>

namespace {

using namespace mirrorflow;

void try_formula(std::string_view text) {
  Scope scope;
  scope.define("t", time_input());
  scope.define("x", Expression::input({0, 0}));
  const Expression formula = parse_formula(text, scope);
  const Tile x = Tile::Constant(11, 1, 0.7);
  Tile out(11, 2);
  Program({formula, derivative(formula, scope.values["x"])}).run({0.3}, {x}, out);
}

void try_delimited(std::string_view text) {
  // The length of the text picks the keys.
  const auto flag = [&](std::size_t prime) {
    return text.size() % prime < 2 ? std::optional(text.size() % prime == 0) : std::nullopt;
  };
  DelimitedOptions options{.header = flag(5), .row_names = flag(7), .comments = flag(11)};
  if (const auto spaced = flag(13)) options.delimiter = *spaced ? ' ' : ',';
  if (flag(17)) options.skip_lines = {2};
  options.note = [](const std::string&) {};
  const DelimitedTable table(text, "fuzz", options);
  const Index first = table.names().size() > 1 && text.size() % 3 == 0 ? 1 : 0;
  std::vector<Index> columns(table.names().size() - first);
  std::iota(columns.begin(), columns.end(), first);
  const Matrix values = table.read(columns, text.size() % 2 == 0);
  if (values.size() == 0 || !values.allFinite() || !is_utf8(shown(text))) std::abort();
  if (const auto summary = find_summary_rows(values)) table.or_skip_rows(summary->first, summary->end);
  count_row_numbers(table, columns, values);
}

void try_libsvm(std::string_view text) {
  looks_like_libsvm(text);
  const LibsvmData data = parse_libsvm(text, "fuzz");
  if (std::ssize(data.features.starts) != data.target.size() + 1) std::abort();
}

/// Only with the characters of numbers and lists, since the rest is toml++'s to parse.
void try_matrix(std::string_view text) {
  if (text.find_first_not_of("0123456789.eE+-,[] \n") != std::string_view::npos) return;
  const auto quick = parse_with_large_matrix("[problem]\nQ = " + std::string(text), "fuzz", 1);
  if (quick && !quick->large_q->allFinite()) std::abort();
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer chooses the name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const std::map<std::string, void (*)(std::string_view)> parsers{
      {"formula", try_formula}, {"delimited", try_delimited}, {"libsvm", try_libsvm}, {"matrix", try_matrix}};
  static const char* const chosen = std::getenv("PARSER");
  try {
    parsers.at(chosen == nullptr ? "formula" : chosen)({reinterpret_cast<const char*>(data), size});
  } catch (const InputError&) {
    return 0;
  }
  return 0;
}
