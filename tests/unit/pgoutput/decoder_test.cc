#include "walpost/pgoutput/decoder.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <memory>
#include <random>

#include "tests/unit/pgoutput/frames.h"

namespace walpost::pgoutput {
namespace {

constexpr int64_t kYear2000Us = 946'684'800'000'000;

std::vector<std::string> OneFrameOfEachKind() {
  const auto type = std::make_shared<TypeInfo>(TypeInfo{.oid = 1043});
  const Table table = {
      .oid = 9,
      .schema = "public",
      .name = "outbox",
      .columns = {{.name = "id", .type = type, .type_modifier = 259, .in_replica_identity = true},
                  {.name = "body", .type = type}}};
  return {
      KeepaliveFrame({0x20}, true),
      BeginFrame({0x30}, 77, 5),
      CommitFrame({0x30}, {0x38}),
      RelationFrame(table),
      InsertFrame({0x28}, 9, {Cell::Text("a"), Cell::Null()}),
      FrameBuilder::Data({0x28}, 'U')
          .U32(9)
          .Tuple('O', {Cell::Text("a"), Cell::Text("")})
          .Tuple('N', {Cell::Text("b"), Cell::Unchanged()})
          .bytes(),
      DeleteFrame({0x28}, 9, {Cell::Text("b"), Cell::Null()}),
      FrameBuilder::Data({0x28}, 'T').U32(2).Byte(0).U32(9).U32(10).bytes(),
      FrameBuilder::Data({0x28}, 'M')
          .Byte(1)
          .U64(0x28)
          .String("outbox")
          .Sized(absl::string_view("x\0y", 3))
          .bytes(),
      FrameBuilder::Data({0x28}, 'O').U64(0x99).String("east").bytes(),
      FrameBuilder::Data({0x28}, 'Y').U32(16400).String("public").String("mood").bytes(),
  };
}

class DecoderTest : public testing::Test {
 protected:
  template <typename Message>
  const Message& Decode(size_t index) {
    EXPECT_EQ(decoder_.Decode(frames_[index], frame_), absl::OkStatus());
    return std::get<Message>(frame_.message);
  }

  const std::vector<std::string> frames_ = OneFrameOfEachKind();
  Decoder decoder_;
  Frame frame_;
};

TEST_F(DecoderTest, ARelationGetsTheNamesOfTheTypesAnnouncedBeforeIt) {
  Decode<TypeName>(frames_.size() - 1);
  const auto mood = std::make_shared<TypeInfo>(TypeInfo{.oid = 16400});
  ASSERT_EQ(decoder_.Decode(RelationFrame({.columns = {{"m", mood}}}), frame_), absl::OkStatus());
  EXPECT_EQ(std::get<Relation>(frame_.message).columns.at(0).type_name, "mood");
}

TEST_F(DecoderTest, ReadsKeepalivesAndTransactionBounds) {
  EXPECT_TRUE(Decode<Keepalive>(0).reply_requested);
  EXPECT_EQ(frame_.lsn, Lsn{0x20});
  const Begin begin = Decode<Begin>(1);
  EXPECT_EQ(begin.commit_lsn, Lsn{0x30});
  EXPECT_EQ(begin.xid, 77U);
  EXPECT_EQ(begin.commit_time_us, kYear2000Us + 5);
  const Commit commit = Decode<Commit>(2);
  EXPECT_EQ(commit.commit_lsn, Lsn{0x30});
  EXPECT_EQ(commit.end_lsn, Lsn{0x38});
}

TEST_F(DecoderTest, ReadsARelation) {
  const Relation& relation = Decode<Relation>(3);
  EXPECT_EQ(relation.schema + "." + relation.name, "public.outbox");
  ASSERT_EQ(relation.columns.size(), 2U);
  EXPECT_THAT(relation.columns[0], testing::FieldsAre("id", true, 1043U, 259, ""));
  EXPECT_THAT(relation.columns[1], testing::FieldsAre("body", false, 1043U, -1, ""));
}

TEST_F(DecoderTest, KeepsNullEmptyAndUnchangedApart) {
  Change change = Decode<Row>(4).change;
  EXPECT_EQ(change.operation, Operation::kInsert);
  EXPECT_EQ(change.after[0].text, "a");
  EXPECT_EQ(change.after[1].state, Cell::State::kNull);

  change = Decode<Row>(5).change;
  EXPECT_EQ(change.operation, Operation::kUpdate);
  EXPECT_FALSE(change.before_is_key_only);
  EXPECT_EQ(change.before[1].state, Cell::State::kText);
  EXPECT_EQ(change.after[1].state, Cell::State::kUnchanged);

  change = Decode<Row>(6).change;
  EXPECT_EQ(change.operation, Operation::kDelete);
  EXPECT_TRUE(change.before_is_key_only);
  EXPECT_TRUE(change.after.empty());
}

TEST_F(DecoderTest, ReadsTruncatesMessagesAndOrigins) {
  const std::span<const uint32_t> oids = Decode<Truncate>(7).relation_oids;
  EXPECT_EQ(std::vector(oids.begin(), oids.end()), (std::vector<uint32_t>{9, 10}));
  EXPECT_THAT(Decode<LogicalMessage>(8),
              testing::FieldsAre(true, "outbox", absl::string_view("x\0y", 3)));
  EXPECT_THAT(Decode<Origin>(9), testing::FieldsAre(Lsn{0x99}, "east"));
  Decode<TypeName>(10);
}

TEST_F(DecoderTest, RefusesEveryFrameThatIsCutShortOrRunsOn) {
  for (const std::string& whole : frames_) {
    for (size_t size = 0; size < whole.size(); ++size) {
      // A buffer of exactly this size, so that the sanitizer sees any read past it.
      const std::vector<char> cut(whole.data(), whole.data() + size);
      EXPECT_TRUE(absl::IsDataLoss(decoder_.Decode({cut.data(), size}, frame_))) << size;
    }
    EXPECT_TRUE(absl::IsDataLoss(decoder_.Decode(whole + "x", frame_)));
  }
}

TEST_F(DecoderTest, RefusesUnknownTagsAndImpossibleCounts) {
  for (const std::string& bytes : {
           FrameBuilder::Data({1}, 'S').U32(1).Byte(1).bytes(),
           FrameBuilder::Data({1}, 'I').U32(9).Byte('N').U16(1).Byte('b').Sized("x").bytes(),
           FrameBuilder::Data({1}, 'I').U32(9).Byte('N').U16(1).Byte('t').U32(0xffffffff).bytes(),
           FrameBuilder::Data({1}, 'D').U32(9).Tuple('N', {Cell::Null()}).bytes(),
           FrameBuilder::Data({1}, 'T').U32(0xffffffff).Byte(0).bytes(),
       }) {
    EXPECT_THAT(std::string(decoder_.Decode(bytes, frame_).message()),
                testing::HasSubstr("malformed"));
  }
}

TEST_F(DecoderTest, DamagedFramesYieldOnlyCellsInsideTheFrame) {
  std::mt19937 random(1);
  for (int round = 0; round < 20'000; ++round) {
    std::string bytes = frames_[random() % frames_.size()];
    bytes[random() % bytes.size()] = static_cast<char>(random());
    const Row* row =
        decoder_.Decode(bytes, frame_).ok() ? std::get_if<Row>(&frame_.message) : nullptr;
    if (row == nullptr) continue;
    for (const Cell& cell : row->change.after) {
      ASSERT_TRUE(cell.text.empty() ||
                  (cell.text.data() > bytes.data() &&
                   cell.text.data() + cell.text.size() <= bytes.data() + bytes.size()));
    }
  }
}

TEST(StatusUpdateTest, PutsTheAcknowledgementInTheFlushField) {
  EXPECT_EQ(EncodeStatusUpdate({0x50}, {0x40}, kYear2000Us + 3, true),
            FrameBuilder().Byte('r').U64(0x50).U64(0x40).U64(0x40).U64(3).Byte(1).bytes());
}

}  // namespace
}  // namespace walpost::pgoutput
