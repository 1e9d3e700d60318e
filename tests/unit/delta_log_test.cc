#include <atomic>

#include "lakefeed/core/parallel.h"
#include "lakefeed/delta/log/action_json.h"
#include "lakefeed/delta/log/action_parser.h"
#include "lakefeed/delta/log/checkpoint_reader.h"
#include "lakefeed/delta/log/checkpoint_writer.h"
#include "lakefeed/delta/log/schema.h"
#include "lakefeed/delta/write/transaction.h"
#include "support.h"

namespace lakefeed::delta {
namespace {

Table NewTable(const TempFolder& folder) {
  Transaction create(Must(Table::OpenOrEmpty(Must(storage::OpenStorage(folder.path())))), "create");
  Must(create.SetMetadata({.metadata = {.configuration = {{"k", "v"}}},
                           .schema = arrow::schema({arrow::field("a", arrow::int64())})}));
  create.Add({.path = "first", .size = 1});
  Context context;
  return Must(create.Commit({"WRITE"}, context));
}

TEST(LocalStorage, OneOfManyRacersCreatesTheFile) {
  const TempFolder folder;
  const auto storage = Must(storage::OpenStorage(folder.path()));
  std::atomic<int> winners = 0;
  Must(RunWorkers(8, Cancellation(), [&](int worker, const Cancellation&) {
    const std::string mine(100'000, static_cast<char>('a' + worker));
    if (Must(storage->PutIfAbsent("log/0", mine, storage::Durability::kDurable))) {
      ++winners;
      EXPECT_EQ(Must(storage->Read("log/0")), mine);
    }
    return Status::OK();
  }));
  EXPECT_EQ(winners, 1);
  EXPECT_EQ(Must(storage->List("log")), Names{"0"});
}

TEST(Transaction, StepsOverACompactionButNotOverNewRows) {
  const TempFolder folder;
  const Table base = NewTable(folder);
  Context context;
  Transaction compaction(base, "compaction");
  compaction.SetRearrangesOnly();
  compaction.Remove(base.snapshot().files[0]);
  compaction.Add({.path = "merged"});
  Must(compaction.Commit({"OPTIMIZE"}, context));
  Transaction winner(base, "winner");
  winner.Add({.path = "second"});
  const Table after = Must(winner.Commit({"WRITE"}, context));
  EXPECT_EQ(after.version(), 2);
  EXPECT_EQ(FormatActions(after.snapshot().ToActions()),
            FormatActions(Must(Table::Open(folder.path())).snapshot().ToActions()));
  Transaction loser(base, "loser");
  loser.NoteRead({});
  loser.Add({.path = "third"});
  EXPECT_EQ(KindOf(loser.Commit({"WRITE"}, context).status()), ErrorKind::kConflict);
}

TEST(Checkpoint, HoldsEveryFieldAndDropsExpiredTombstones) {
  constexpr int64_t kNowMs = 1'000'000'000;
  const TempFolder folder;
  const Table table = NewTable(folder);
  Snapshot snapshot = table.snapshot();
  snapshot.files = {{"a%20b",
                     {{"p", std::nullopt}, {"q", "x"}},
                     5,
                     6,
                     false,
                     "{}",
                     {{"t", "u"}},
                     DeletionVector{"u", "id", 1, 2, 3},
                     7,
                     8,
                     "liquid"}};
  snapshot.tombstones = {
      {.path = "recent", .size = 1, .time_ms = kNowMs - 1, .data_change = false}};
  snapshot.txns = {{"app", 3, 4}};
  snapshot.domains = {{"domain", "{}", false}};
  const std::string expected = FormatActions(snapshot.ToActions());
  snapshot.tombstones.push_back({.path = "expired", .time_ms = 1});
  Must(WriteCheckpoint(*table.storage(), snapshot, kNowMs));
  EXPECT_EQ(FormatActions(Must(ReadCheckpoint(*table.storage(), {0, {CheckpointPath(0)}}))),
            expected);
  EXPECT_EQ(FormatActions(Must(ParseActions(expected))), expected);
}

TEST(Listing, UsesOnlyWholeCheckpointsAndNamesAGap) {
  const auto name = [](int version, const char* suffix) {
    return fmt::format("{:020}{}", version, suffix);
  };
  const LogListing listing =
      ParseListing({".1.tmp", name(1, ".checkpoint.parquet"), name(2, ".json"),
                    name(3, ".checkpoint.0000000001.0000000002.parquet"), name(3, ".crc"),
                    name(3, ".json"), name(5, ".json"), "_last_checkpoint"});
  EXPECT_EQ(Must(SegmentFor(listing, 3)).commit_paths, (Names{CommitPath(2), CommitPath(3)}));
  EXPECT_NE(SegmentFor(listing, 5).status().message().find(CommitPath(4)), std::string::npos);
}

TEST(Listing, ACompactionFileStandsInForCommitsThatAreGone) {
  const std::string compacted = fmt::format("{:020}.{:020}.compacted.json", 0, 1);
  const LogListing listing =
      ParseListing({compacted, fmt::format("{:020}.json", 1), fmt::format("{:020}.json", 2)});
  EXPECT_EQ(Must(SegmentFor(listing, 2)).commit_paths,
            (Names{"_delta_log/" + compacted, CommitPath(2)}));
  EXPECT_FALSE(SegmentFor(listing, 0).ok());
}

TEST(Actions, DamageIsAnErrorWithItsLine) {
  for (const char* line : {R"({"add":{"size":1}})", R"({"add":{"path":"a","size":"big"}})", "[1]",
                           R"({"txn":{}})", R"({"protocol":{}})", R"({"add":{"path":"a")"}) {
    const Status status = ParseActions(std::string("{\"novel\":{}}\n") + line).status();
    EXPECT_TRUE(status.message().starts_with("line 2: ")) << line;
  }
  EXPECT_FALSE(ParseActions("\n").ok());
}

TEST(Schema, NestingPastTheLimitIsRefused) {
  TypePtr type = arrow::int32();
  for (int depth = 1; depth < 100; ++depth) type = arrow::struct_({arrow::field("s", type)});
  const SchemaPtr deepest = arrow::schema({arrow::field("s", type)});
  EXPECT_TRUE(Must(ParseSchema(Must(FormatSchema(*deepest))))->Equals(*deepest));
  EXPECT_FALSE(FormatSchema(*arrow::schema({arrow::field("s", ListOf(type))})).ok());
  EXPECT_FALSE(ParseSchema(std::string(1'000'000, '[')).ok());
}

}  // namespace
}  // namespace lakefeed::delta
