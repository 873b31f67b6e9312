#include <mirrorflow/apps/output/rows.hpp>
#include <mirrorflow/lib/system/parallel.hpp>

#include <algorithm>
#include <vector>

namespace mirrorflow {

void format_rows(std::size_t count, std::size_t cells, const RowFormatter& append_row, const TextSink& sink) {
  const std::size_t batch = 1 + 5000 / cells;
  std::vector<std::string> texts(std::min<std::size_t>(16, (count + batch - 1) / batch));
  for (std::size_t first = 0; first < count; first += batch * texts.size()) {
    parallel_for(texts.size(), [&](std::size_t k) {
      std::string text = std::move(texts[k]);  // not in place, where two threads would share a cache line
      text.clear();
      for (std::size_t row = first + k * batch; row < std::min(count, first + (k + 1) * batch); ++row)
        append_row(row, text);
      texts[k] = std::move(text);
    });
    for (const std::string& text : texts) sink(text);
  }
}

}  // namespace mirrorflow
