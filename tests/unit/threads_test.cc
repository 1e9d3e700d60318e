// Work that spans threads, for ThreadSanitizer above all.

#include <numeric>

#include "lakefeed/core/parallel.h"
#include "lakefeed/db/sqlite/database.h"
#include "lakefeed/history/care/chore.h"
#include "lakefeed/history/load.h"
#include "lakefeed/history/read.h"
#include "lakefeed/history/verify.h"
#include "lakefeed/storage/remote/read_ahead.h"
#include "lakefeed/sync/parse/parse.h"
#include "lakefeed/sync/run.h"
#include "support.h"

namespace lakefeed {
namespace {

constexpr int kWorkers = 4;

TEST(Threads, AHandoffKeepsTheOrderAndEndsWhenClosed) {
  std::vector<int> sent(1000);
  std::iota(sent.begin(), sent.end(), 0);
  std::vector<int> taken;
  Handoff<int> handoff;
  Must(RunWorkers(2, Cancellation(), [&](int worker, const Cancellation& /*stop*/) {
    if (worker == 0) {
      while (const auto value = handoff.Take()) taken.push_back(*value);
    } else {
      for (const int value : sent) handoff.Put(value);
      handoff.Close();
    }
    return Status::OK();
  }));
  EXPECT_EQ(taken, sent);
  EXPECT_FALSE(handoff.Put(0));
}

TEST(Threads, ShareOneReadAhead) {
  constexpr int64_t kLength = 9 * kMiB;
  const auto letter = [](int64_t offset) { return static_cast<char>('a' + (offset / kMiB)); };
  std::vector<arrow::io::ReadRange> columns(kWorkers);
  for (int i = 0; i < kWorkers; ++i) columns[i] = {i * kLength, kLength};
  storage::ReadAhead ahead(
      [&](arrow::io::ReadRange range) -> Result<storage::BufferPtr> {
        std::string bytes;
        for (int64_t at = 0; at < range.length; at += kMiB)
          bytes.append(std::min(kMiB, range.length - at), letter(range.offset + at));
        return arrow::Buffer::FromString(std::move(bytes));
      },
      columns);
  Must(RunWorkers(kWorkers, Cancellation(), [&](int column, const Cancellation& /*stop*/) {
    for (int64_t at = column * kLength; at < (column + 1) * kLength; at += kMiB)
      EXPECT_TRUE(std::string_view(*Must(ahead.Read({at, kMiB}))) == std::string(kMiB, letter(at)));
    return Status::OK();
  }));
}

class ThreadsOfTheEngine : public testing::Test {
 protected:
  ThreadsOfTheEngine() {
    Execute("CREATE TABLE items (id INTEGER PRIMARY KEY, name TEXT)");
    Execute(
        R"(WITH RECURSIVE ids(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids WHERE id < 40000)
               INSERT INTO items SELECT id, 'item ' || id FROM ids)");
  }

  void Execute(const std::string& sql) {
    using db::sqlite::Database;
    Must(
        Must(Database::Open(source, Database::Access::kCreate, context.cancellation())).Query(sql));
  }

  int64_t CountRows(const std::string& target, bool current) {
    const delta::Table table = Must(delta::Table::Open(target));
    const auto rows = Must(history::Read(table, {.current = current, .budget = budget}, context));
    return Must(rows.open()->ToTable())->num_rows();
  }

  TempFolder folder;
  std::string source = folder.path() + "/shop.db";
  Budget budget = Must(Budget::Make(std::nullopt, kWorkers));
  Context context;
};

TEST_F(ThreadsOfTheEngine, LoadChangePruneAndRead) {
  const std::string target = folder.path() + "/items";
  history::LoadOptions options{.source = source, .selector = {"items"}, .target = target};
  options.workers = kWorkers;
  options.target_file_bytes = 16 * kKiB;
  EXPECT_EQ(Must(history::Load(options, context)).inserted, 40'000);

  Execute("UPDATE items SET name = 'changed' WHERE id % 10 = 1");
  Execute("DELETE FROM items WHERE id % 10 = 2");
  std::filesystem::remove_all(target + "/_lakefeed");  // The index is then rebuilt from the table.
  const history::LoadResult changed = Must(history::Load(options, context));
  EXPECT_EQ(changed.updated, 4000);
  EXPECT_EQ(changed.deleted, 4000);
  EXPECT_EQ(CountRows(target, /*current=*/false), 48'000);

  const history::Chore prune = history::PruneBefore(changed.timestamp_micros.value_or(0) + 1);
  EXPECT_GE(Must(Perform(prune, {.target = target, .budget = budget}, context)).rows_removed, 8000);
  EXPECT_EQ(CountRows(target, /*current=*/true), 36'000);
  EXPECT_TRUE(Must(history::Verify(options, /*repair=*/false, context)).matches());
  EXPECT_EQ(Must(history::Load(options, context)).kind, history::LoadKind::kNone);
}

TEST_F(ThreadsOfTheEngine, AJobRunsItsTablesSideBySide) {
  const Names modes = {"history", "mirror", "upsert"};
  Json job = {{"source", source}, {"target", folder.path() + "/lake"}};
  job["settings"]["max_workers"] = kWorkers;
  for (const std::string& mode : modes) {
    job["tables"][mode] = {{"source", "items"}, {"destination", "copies." + mode},
                           {"mode", mode},      {"filter", "id <= 3000"},
                           {"batch_size", 500}, {"timeout", "1h"}};
  }
  Must(sync::RunJob(Must(sync::ParseJob(job, context)).job, {}, {}, context));
  for (const std::string& mode : modes)
    EXPECT_EQ(CountRows(folder.path() + "/lake/copies/" + mode, /*current=*/false), 3000) << mode;
}

}  // namespace
}  // namespace lakefeed
