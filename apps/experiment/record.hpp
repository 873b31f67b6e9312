#pragma once

// The [saved] tables of a saved experiment. They tell how it differs from what its user gave, so that reading
// it gives the original back.

#include <mirrorflow/apps/experiment/toml.hpp>
#include <mirrorflow/discretize/study/experiment.hpp>

#include <map>

namespace mirrorflow {

/// By the name that the experiment gives each file.
using Checksums = std::map<std::string, std::string>;

/// A file cannot hold an object. This stands in its place, and stays, so that a rerun without it is refused.
inline const std::string stand_in = "a function of the calling program";
bool is_stand_in(const KeyValue& value);

/// The keys in whose place a study has objects.
std::vector<KeyPath> object_keys(const Study& study);

/// The resolved study, with stand-ins for its objects and the names under which its arrays are saved.
KeyValue saved_tables(const Experiment& experiment);

/// The tables that follow `resolved` in its file.
std::string record_text(const KeyValue& given, const KeyValue& resolved, const Checksums& files);

/// Takes the record out of `root` if it has one, and with it each derived value that has not been edited.
Checksums undo_resolution(toml::table& root, const std::string& file);

}  // namespace mirrorflow
