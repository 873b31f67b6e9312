#include "support.hpp"
#include <mirrorflow/apps/output/checksum.hpp>
#include <mirrorflow/apps/output/file.hpp>
#include <mirrorflow/lib/system/limits.hpp>

#include <unistd.h>

namespace mirrorflow::testing {
namespace {

namespace fs = std::filesystem;

/// A temporary folder with these files.
struct Files {
  explicit Files(const std::map<std::string, std::string>& texts) {
    for (const auto& [name, text] : texts) {
      fs::create_directories((root / name).parent_path());
      write_file(root / name, text);
    }
  }
  Files(const Files&) = delete;
  Files& operator=(const Files&) = delete;
  ~Files() {
    std::error_code ignored;
    fs::remove_all(root, ignored);
  }

  fs::path root = fs::temp_directory_path() / fmt::format("mirrorflow-test-{}", getpid());
};

CgroupLimits limits_of(const std::map<std::string, std::string>& texts) {
  const Files files(texts);
  return read_cgroup_limits(files.root / "membership", files.root);
}

}  // namespace

TEST_CASE("the tightest limit of a cgroup and of those above it counts") {
  const CgroupLimits second = limits_of({{"membership", "0::/slurm/job:7/step\n"},
                                         {"slurm/memory.max", "9000000\n"},
                                         {"slurm/job:7/memory.max", "2000000\n"},
                                         {"slurm/job:7/cpu.max", "250000 100000\n"},
                                         {"slurm/job:7/step/memory.max", "max\n"},
                                         {"slurm/job:7/step/cpu.max", "max 100000\n"},
                                         {"slurm/job:7/step/pids.max", "12\n"},
                                         {"slurm/other/memory.max", "5\n"}});
  CHECK(second.bytes == 2e6);
  CHECK(second.cores == 2.5);
  CHECK(second.tasks == 12);

  const CgroupLimits first =
      limits_of({{"membership", "5:cpuset:/a\n4:memory:/host/path\n2:cpu,cpuacct:/b\n0::/\n"},
                 {"memory/memory.limit_in_bytes", "3000000\n"},
                 {"cpu/a/cpu.cfs_quota_us", "1000\n"},
                 {"cpu/a/cpu.cfs_period_us", "100000\n"},
                 {"cpu/b/cpu.cfs_quota_us", "50000\n"},
                 {"cpu/b/cpu.cfs_period_us", "100000\n"},
                 {"cpu/cpu.cfs_quota_us", "-1\n"},
                 {"cpu/cpu.cfs_period_us", "100000\n"}});
  CHECK(first.bytes == 3e6);
  CHECK(first.cores == 0.5);
  CHECK(first.tasks == infinity);

  const CgroupLimits none =
      limits_of({{"membership", "0::/\nnonsense"}, {"memory.max", ""}, {"cpu.max", "7"}});
  CHECK(none.bytes == infinity);
  CHECK(none.cores == infinity);
}

TEST_CASE("a cgroup's limits set the memory and the default threads") {
  CHECK(usable_memory({.bytes = 2e6}) == 2e6);
  CHECK(usable_threads(0, 64, {.cores = 2.5}) == 3);
  CHECK(usable_threads(0, 64, {.cores = 0.5}) == 1);
  CHECK(usable_threads(0, 2, {.cores = 8}) == 2);
  CHECK(usable_threads(4, 64, {.cores = 1}) == 4);
  CHECK(usable_threads(64, 64, {.tasks = 8}) == 4);
}

TEST_CASE("checksums never change, and show a change of any byte") {
  CHECK(checksum("mirrorflow checksum") == "1a5a4c8c84247d60");
  std::string bytes(70'003, '\0');
  const std::string whole = checksum(bytes);
  CHECK(file_checksum(Files({{"file", bytes}}).root / "file") == whole);
  CHECK(checksum(bytes + '\0') != whole);
  for (const std::size_t place : {0, 7, 8, 65'536, 70'002}) {
    std::string changed = bytes;
    changed[place] = '\x80';
    CHECK(checksum(changed) != whole);
  }
}

}  // namespace mirrorflow::testing
