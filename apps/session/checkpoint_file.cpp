#include <mirrorflow/apps/output/file.hpp>
#include <mirrorflow/apps/output/summary.hpp>
#include <mirrorflow/apps/session/checkpoint_file.hpp>
#include <mirrorflow/apps/version.hpp>
#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/tile_math.hpp>

#include <fstream>
#include <sstream>

namespace mirrorflow {

namespace {

/// The last bits of a run depend on the version and on the vector width.
std::string build_mark() { return fmt::format("{}/{}", version(), tile_math::vector_lanes()); }

std::string checksum(const std::string& bytes) { return fingerprint_text(std::hash<std::string>{}(bytes)); }

}  // namespace

void CheckpointFile::write(const std::string& bytes) const {
  const std::filesystem::path fresh = path.parent_path() / ".partial" / path.filename();
  OutputFile file(fresh);
  file.write(fmt::format("mirrorflow-checkpoint {} {} {} {}\n", format_version, build_mark(),
                         fingerprint_text(fingerprint), checksum(bytes)));
  file.write(bytes);
  file.close(true);
  std::filesystem::rename(fresh, path);
}

std::optional<std::string> CheckpointFile::read() const {
  if (!std::filesystem::exists(path)) return std::nullopt;
  std::ifstream file(path, std::ios::binary);
  std::string kind;
  std::string build;
  std::string owner;
  std::string sum;
  int format = 0;
  file >> kind >> format >> build >> owner >> sum;
  std::ostringstream rest;
  rest << file.ignore().rdbuf();
  std::string bytes = std::move(rest).str();
  if (kind != "mirrorflow-checkpoint" || sum != checksum(bytes))
    refuse("{} is damaged; start again with --force", path.string());
  if (owner != fingerprint_text(fingerprint)) {
    refuse(
        "{} belongs to another experiment: the command, the file, a --set or the data has changed. Restore "
        "them, or start again with --force",
        path.string());
  }
  if (format != format_version || build != build_mark()) {
    refuse(
        "{} was written by another build ({}; this is {}), whose last bits differ. Resume with that one, or "
        "start again with --force",
        path.string(), build, build_mark());
  }
  return bytes;
}

}  // namespace mirrorflow
