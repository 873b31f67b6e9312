#include <mirrorflow/apps/data/pieces.hpp>
#include <mirrorflow/apps/data/records_ahead.hpp>
#include <mirrorflow/apps/data/text.hpp>
#include <mirrorflow/lib/system/parallel.hpp>

namespace mirrorflow {

const RecordsAhead::Row* RecordsAhead::next() {
  while (true) {
    for (; part_ < good_parts_; ++part_, row_ = 0) {
      if (row_ < parts_[part_].count) return &parts_[part_].rows[row_++];
    }
    if (rest_.empty()) return nullptr;
    read_ahead();
  }
}

void RecordsAhead::read_ahead() {
  const std::vector<TextPiece> pieces = next_pieces(rest_, next_line_);
  parts_.resize(std::max(parts_.size(), pieces.size()));
  parallel_for(pieces.size(), [&](std::size_t k) {
    const auto [text, first_line] = pieces[k];
    RecordReader reader({text.begin(), rest_.end()}, delimiter_, options_, first_line);
    std::vector<Row>& rows = parts_[k].rows;
    std::size_t count = 0;
    for (; reader.next(count < rows.size() ? rows[count] : rows.emplace_back(), rest_.end() - text.end());
         ++count) {
      Row& row = rows[count];
      row.numbers.clear();
      for (const Index column : columns_) {
        if (column >= std::ssize(row.cells)) break;
        row.numbers.push_back(parse_number(row.cells[column]).value_or(not_a_number));
      }
    }
    parts_[k].count = count;
    parts_[k].rest = reader.rest();
    parts_[k].next_line = reader.next_line();
  });
  // A piece that began within quotes has been misread, and is read again from where the one before ended.
  for (part_ = good_parts_ = 0;
       good_parts_ < pieces.size() && pieces[good_parts_].text.data() == rest_.data(); ++good_parts_) {
    rest_ = parts_[good_parts_].rest;
    next_line_ = parts_[good_parts_].next_line;
  }
}

}  // namespace mirrorflow
