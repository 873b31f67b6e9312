#pragma once

// The [saved] tables of a saved experiment. They tell how it differs from what its user gave, so that reading
// it gives the original back.

#include <mirrorflow/apps/experiment/toml.hpp>

#include <map>

namespace mirrorflow {

/// By the name that the experiment gives each file.
using Checksums = std::map<std::string, std::string>;

/// The tables that follow `resolved` in its file.
std::string record_text(const toml::table& given, const toml::table& resolved, const Checksums& files);

/// Takes the record out of `root` if it has one, and with it each derived value that has not been edited.
Checksums undo_resolution(toml::table& root, const std::string& file);

}  // namespace mirrorflow
