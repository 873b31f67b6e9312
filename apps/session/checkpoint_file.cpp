#include <mirrorflow/apps/output/checksum.hpp>
#include <mirrorflow/apps/output/file.hpp>
#include <mirrorflow/apps/output/staging.hpp>
#include <mirrorflow/apps/output/summary.hpp>
#include <mirrorflow/apps/output/version.hpp>
#include <mirrorflow/apps/session/checkpoint_file.hpp>
#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/tile/tile_math.hpp>

#include <array>
#include <fstream>
#include <sstream>

namespace mirrorflow {

namespace {

namespace fs = std::filesystem;

/// The last bits of a run depend on the version and on the vector width.
std::string build_mark() { return fmt::format("{}/{}", version(), tile_math::vector_lanes()); }

/// The first line. Every release must keep its first three words.
struct Heading {
  explicit Heading(std::istream& file) { file >> kind >> format >> build >> owner >> sum; }

  std::string kind;
  int format = 0;
  std::string build;
  std::string owner;
  std::string sum;
};

using Release = std::array<int, 3>;

std::optional<Release> release_of(const std::string& build) {
  Release numbers{};
  char dot = 0;
  std::istringstream text(build);
  return text >> numbers[0] >> dot >> numbers[1] >> dot >> numbers[2] ? std::optional(numbers) : std::nullopt;
}

}  // namespace

void CheckpointFile::write(const std::string& bytes) const {
  const fs::path fresh = scratch / path.filename();
  OutputFile file(fresh);
  file.write(fmt::format("{} {} {} {} {}\n", checkpoint_mark, format_version, build_mark(), fingerprint,
                         checksum(bytes)));
  file.write(bytes);
  file.close(true);
  make_folder(path.parent_path());
  fs::rename(fresh, path);
}

std::optional<std::string> CheckpointFile::read() const {
  if (!fs::exists(path)) return std::nullopt;
  std::ifstream file(path, std::ios::binary);
  const Heading heading(file);
  if (file && (heading.format != format_version || heading.build != build_mark())) {
    refuse(
        "{} was written by another build ({}; this is {}), whose last bits differ. Resume with that one, or "
        "start again with --force",
        path.string(), heading.build, build_mark());
  }
  std::ostringstream rest;
  rest << file.ignore().rdbuf();
  std::string bytes = std::move(rest).str();
  if (heading.sum != checksum(bytes)) refuse("{} is damaged; start again with --force", path.string());
  if (heading.owner != fingerprint) {
    refuse(
        "{} belongs to another experiment: the command, the file, a --set or the data has changed. Restore "
        "them, or start again with --force",
        path.string());
  }
  return bytes;
}

std::optional<std::string> set_older_checkpoints_aside(const fs::path& folder) {
  std::optional<std::string> note;
  for (const std::string& name : checkpoints_in(folder)) {
    const fs::path path = folder / name;
    std::ifstream file(path, std::ios::binary);
    const std::optional<Release> release = release_of(Heading(file).build);
    if (!release || release >= release_of(version())) continue;
    const std::string number = fmt::format("{}", fmt::join(*release, "."));
    fs::path aside = path.parent_path() / fmt::format("checkpoint-{}.bin", number);
    for (int copy = 2; fs::exists(fs::symlink_status(aside)); ++copy)
      aside.replace_filename(fmt::format("checkpoint-{}-{}.bin", number, copy));
    fs::rename(path, aside);
    note = fmt::format(
        "{} is from mirrorflow {}, which this release cannot continue, so the run starts from the beginning. "
        "The file is kept as {}{}",
        path.string(), number, aside.string(), note ? ", and those of the points likewise" : "");
  }
  return note;
}

}  // namespace mirrorflow
