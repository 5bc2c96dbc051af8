// A folder holds one run, and no limit of the machine ends a run in a signal.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include "harker/formats/bytes/folder_lock.h"
#include "support/program.h"

namespace harker::test {
namespace {

class FolderProgram : public Program {
 protected:
  std::map<fs::path, std::string> results() const {
    std::map<fs::path, std::string> files;
    for (const auto& entry : fs::directory_iterator(path("out"))) {
      files[entry.path()] = contents(entry.path());
    }
    files.erase(path("out/harker.log"));
    return files;
  }
  Outcome run_after(const std::string& shell_command, const std::string& arguments) const {
    return run_harker(path(""), arguments + " --no-gpu", shell_command + ";");
  }
};

TEST_F(FolderProgram, AFullDiskOrAnotherRunLeavesTheEarlierResultsWhole) {
  simulate("-o a --frame-count 20 --width 1");
  simulate("-o b --frame-count 20 --width 1 --seed 5");
  succeed("process a -o out");
  const auto earlier = results();
  // The shell counts blocks of 512 or 1024 bytes.
  const Outcome full =
      run_after(fmt::format("ulimit -f {}", fs::file_size(path("out/report.html")) / 1100),
                "process b -o out");
  EXPECT_EQ(full.status, 2);
  EXPECT_NE(full.err.find("cannot be written"), std::string::npos) << full.err;
  EXPECT_TRUE(results() == earlier);
  {
    const FolderLock other_run(path("out"));
    EXPECT_NE(run("process b -o out").err.find("another run"), std::string::npos);
  }
  EXPECT_TRUE(results() == earlier);
  EXPECT_EQ(run_after("ulimit -f 20", "simulate -o c --pixels 400 --frame-count 9").status, 2);
}

TEST_F(FolderProgram, ARunWithoutAResultMovesTheEarlierOnesAside) {
  simulate("-o a --frame-count 20 --width 1");
  succeed("simulate -o blank --pixels 200 --frame-count 5 --photons 0");
  succeed("process a -o out");
  const std::string merged = contents(path("out/merged.mtz"));
  EXPECT_EQ(run("process blank -o out").status, 1);
  EXPECT_FALSE(fs::exists(path("out/merged.mtz")));
  EXPECT_TRUE(contents(path("out/earlier/merged.mtz")) == merged);
  EXPECT_TRUE(report("out/earlier").contains("merging"));
}

TEST_F(FolderProgram, APipeOrALinkIsWrittenTo) {
  write_whole(path("a.xyz"), "2\n\nO 0 0 0\nH 1 0 0\n");
  succeed("neighbors a.xyz -k 1 -o plain.tsv");
  write_whole(path("target.tsv"), "");
  fs::create_symlink("target.tsv", path("link.tsv"));
  succeed("neighbors a.xyz -k 1 -o link.tsv");
  EXPECT_TRUE(fs::is_symlink(path("link.tsv")));
  EXPECT_EQ(contents(path("target.tsv")), contents(path("plain.tsv")));
  // The program runs in the background, and the shell ends when the pipe has been read.
  run_harker(path(""), "neighbors a.xyz -k 1 -o pipe & timeout 60 cat pipe",
             "mkfifo pipe || exit;");
  EXPECT_TRUE(fs::is_fifo(path("pipe")));
  EXPECT_EQ(contents(path(".stdout")), contents(path("plain.tsv")));
}

TEST_F(FolderProgram, ManyThreadsFitWhereOneDoes) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "the sanitizer needs more address space than any limit leaves";
#endif
  simulate("-o sim --frame-count 20 --width 1");
  EXPECT_EQ(run("process sim -o out -j 64 --memory 0.15 --no-gpu").status, 0);
  for (const int megabytes : {250, 400, 800}) {
    const Outcome outcome =
        run_after(fmt::format("ulimit -v {}", 1024 * megabytes), "process sim -o out -j 64");
    EXPECT_TRUE(outcome.status == 0 ||
                (outcome.status == 2 && outcome.err.find("memory") != std::string::npos))
        << megabytes << " MB: " << outcome.status << outcome.err;
  }
}

}  // namespace
}  // namespace harker::test
