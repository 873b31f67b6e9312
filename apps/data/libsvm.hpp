#pragma once

#include <mirrorflow/lib/data/data_matrix.hpp>

#include <string>
#include <string_view>

namespace mirrorflow {

struct LibsvmData {
  SparseRows features;
  Vector target;
};

/// Whether the first rows have the form `label index:value ...`.
bool looks_like_libsvm(std::string_view text);

/// Indices count from 1, or from 0 if the file has a 0 or says so. `source` names the text in messages.
LibsvmData parse_libsvm(std::string_view text, const std::string& source);

}  // namespace mirrorflow
