#include <mirrorflow/apps/data/pieces.hpp>
#include <mirrorflow/apps/data/text.hpp>
#include <mirrorflow/lib/system/parallel.hpp>

namespace mirrorflow {

std::vector<TextPiece> next_pieces(std::string_view rest, std::size_t first_line) {
  constexpr std::size_t bytes = 1 << 16;
  std::vector<TextPiece> pieces;
  while (!rest.empty() && std::ssize(pieces) < 4 * std::ptrdiff_t{thread_count()}) {
    std::string_view after = rest.substr(std::min(bytes, rest.size()));
    take_line(after);
    pieces.push_back({{rest.begin(), after.begin()}, first_line});
    first_line += line_ends(pieces.back().text);
    rest = after;
  }
  return pieces;
}

}  // namespace mirrorflow
