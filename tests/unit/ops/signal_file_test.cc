#include "walpost/ops/signal_file.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "tests/unit/engine/fake_clock.h"

namespace walpost {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class SignalFileTest : public testing::Test {
 protected:
  ~SignalFileTest() override { unlink(settings_.file.c_str()); }

  void Append(const std::string& text) const {
    std::ofstream(settings_.file, std::ios::app) << text;
  }
  size_t FileBytes() const { return std::filesystem::file_size(settings_.file); }

  std::vector<std::string> Take() {
    std::vector<std::string> texts;
    for (const SignalChannel::Message& message : file_.Take().messages)
      texts.push_back(message.text);
    return texts;
  }

  SignalSettings settings_ = {.file = absl::StrCat(testing::TempDir(), "signals-", getpid())};
  FakeClock clock_;
  SignalFile file_{settings_, clock_};
};

TEST_F(SignalFileTest, IsEmptiedOnlyOnceItsSignalsAreStored) {
  EXPECT_THAT(Take(), IsEmpty());
  Append("1\n\n2\n");
  EXPECT_THAT(Take(), ElementsAre("1", "2"));
  EXPECT_THAT(Take(), IsEmpty());
  file_.Open(-1);
  EXPECT_THAT(Take(), ElementsAre("1", "2"));
  EXPECT_EQ(FileBytes(), 5);
  file_.Release();
  EXPECT_EQ(FileBytes(), 0);
  Append("1\n");
  EXPECT_THAT(Take(), ElementsAre("1"));
}

TEST_F(SignalFileTest, ALookTakesNothing) {
  EXPECT_FALSE(file_.HasMessage());
  Append("1\n");
  EXPECT_EQ(file_.Probe(), absl::OkStatus());
  EXPECT_TRUE(file_.HasMessage());
  file_.Release();
  EXPECT_THAT(Take(), ElementsAre("1"));
  EXPECT_FALSE(file_.HasMessage());
}

TEST_F(SignalFileTest, KeepsWhatIsWrittenMeanwhile) {
  Append("1\n");
  EXPECT_THAT(Take(), ElementsAre("1"));
  Append("2\n");
  file_.Release();
  file_.Open(-1);
  EXPECT_THAT(Take(), ElementsAre("2"));
  std::ofstream(settings_.file) << "3\n4\n";
  file_.Release();
  EXPECT_THAT(Take(), ElementsAre("3", "4"));
}

TEST_F(SignalFileTest, WaitsForTheRestOfALine) {
  Append("{\"id\":");
  EXPECT_THAT(Take(), IsEmpty());
  Append("1}");
  EXPECT_THAT(Take(), ElementsAre("{\"id\":1}"));
  Append("\nbroken");
  EXPECT_THAT(Take(), IsEmpty());
  EXPECT_THAT(Take(), ElementsAre("broken"));
}

TEST_F(SignalFileTest, LeavesAFileThatIsTooLongAlone) {
  Append(std::string(SignalFile::kMaxBytes, ' ') + "1\n");
  EXPECT_THAT(Take(), IsEmpty());
  file_.Release();
  EXPECT_GT(FileBytes(), SignalFile::kMaxBytes);
}

}  // namespace
}  // namespace walpost
