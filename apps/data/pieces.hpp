#pragma once

#include <string_view>
#include <vector>

namespace mirrorflow {

/// Whole lines of a text, for one thread to read.
struct TextPiece {
  std::string_view text;
  std::size_t first_line;
};

/// Enough of the beginning of `rest` to keep all threads busy for a moment. Its first line has this number.
std::vector<TextPiece> next_pieces(std::string_view rest, std::size_t first_line);

}  // namespace mirrorflow
