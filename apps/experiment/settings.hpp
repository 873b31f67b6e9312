#pragma once

// Settings that override a file: those of --set, of a sweep and of Python's keywords.

#include <mirrorflow/apps/experiment/toml.hpp>

namespace mirrorflow {

/// The table that `key=value` spells. A value that is not TOML is taken as text, since shells strip quotes.
toml::table parse_assignment(const std::string& assignment);

/// Moves the keys of one table into another. A table in { } replaces; one reached by a dotted key merges.
void merge_settings(toml::table& from, toml::table& into);

/// An override displaces the file's other ways of saying the same thing.
void drop_rivals(const toml::table& changes, toml::table& root);

}  // namespace mirrorflow
