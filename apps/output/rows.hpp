#pragma once

#include <functional>
#include <string>

namespace mirrorflow {

using TextSink = std::function<void(std::string_view)>;
using RowFormatter = std::function<void(std::size_t row, std::string& text)>;

/// Passes on the text of rows 0 to count - 1, of about `cells` numbers each. Batches of them are formatted
/// side by side, and the whole is never held.
void format_rows(std::size_t count, std::size_t cells, const RowFormatter& append_row, const TextSink& sink);

}  // namespace mirrorflow
