#pragma once

#include <mirrorflow/discretize/study/outcome.hpp>

#include <filesystem>

namespace mirrorflow {

/// The files of a method's proof, by their keys in summary.json. Those of later methods are numbered.
std::map<std::string, std::string> proof_files(const Outcome& outcome, const std::string& method);

/// As docs/proofs.md describes them.
void write_certificates(const Proof& proof, const std::filesystem::path& path);

}  // namespace mirrorflow
