#include <map>
#include <random>

#include "lakefeed/core/key_codec.h"
#include "lakefeed/history/index/join.h"
#include "lakefeed/history/index/known_rows.h"
#include "lakefeed/history/index/reconcile.h"
#include "lakefeed/history/index/row_hash.h"
#include "support.h"

namespace lakefeed::history {
namespace {

using Model = std::map<std::string, uint64_t>;

class KeyIndexTest : public testing::Test {
 protected:
  const Workspace& workspace() const { return workspace_; }

  EntrySetPtr SetOf(const Model& model) const {
    EntrySetBuilder builder(workspace_);
    int64_t row = 0;
    for (const auto& [key, hash] : model)
      Must(builder[0].Add({.key = key, .hash = hash, .row = row++}));
    return Must(builder.Finish());
  }

  Model ModelOf(const std::vector<EntrySetPtr>& index) const {
    const EntrySetPtr merged = Must(Merge(workspace_, index, /*keep_absent=*/false));
    Model model;
    for (size_t bucket = 0; bucket < kBuckets; ++bucket) {
      Must(merged->ForEach(bucket, [&](const Entry& entry) {
        EXPECT_TRUE(model.emplace(entry.key, entry.hash).second);
        return Status::OK();
      }));
    }
    return model;
  }

  Differences Compare(const std::vector<EntrySetPtr>& index, const Model& rows) const {
    return Must(Reconcile(workspace_, index, *SetOf(rows),
                          {.key_fields = arrow::schema({arrow::field("k", arrow::utf8())}),
                           .row_bound = std::ssize(rows)}));
  }

 private:
  Context context_;
  Workspace workspace_{Must(Budget::Make(16 * kMiB, 1)), context_};
};

TEST_F(KeyIndexTest, SegmentsFollowAMapThroughRandomChanges) {
  std::mt19937_64 random(2);
  Model before;
  std::vector<EntrySetPtr> index;
  for (int round = 0; round < 20; ++round) {
    Model now = before;
    for (int i = 0; i < 500; ++i) {
      const std::string key = std::to_string(random() % 2000);
      now[key] = 1 + (random() % 3);
      if (random() % 3 == 0) now.erase(key);
    }
    const Differences differences = Compare(index, now);
    const KnownRows known = Must(KnownRows::Build(workspace(), index));
    int64_t row = 0;
    for (const auto& [key, hash] : now) {
      const bool same = before.contains(key) && before[key] == hash;
      ASSERT_EQ(differences.changed_rows.Contains(row++), !same);
      ASSERT_EQ(known.Recognise(std::vector{HashBytes(key)}, std::vector{hash})[0], same);
    }
    ASSERT_EQ(std::ssize(before) + differences.tally.inserted - differences.tally.deleted,
              std::ssize(now));
    index.insert(index.end(), {differences.updates, differences.gone});
    ASSERT_EQ(ModelOf(index), now);
    before = now;
  }
}

TEST_F(KeyIndexTest, ABucketLargerThanMemoryIsJoinedInParts) {
  Model rows;
  for (int i = 0; rows.size() < 600; ++i) {
    std::string key = std::string(10'000, 'k') + std::to_string(i);
    if (BucketOf(HashBytes(key)) == 7) rows[std::move(key)] = 1;
  }
  const std::vector<EntrySetPtr> index = {SetOf(rows)};
  int parts = 0;
  Must(ForEachPartition(workspace(), {.known = index}, [&](const Partition& partition) {
    ++parts;
    EXPECT_LT(partition.table().slots().size(), 300);
    return Status::OK();
  }));
  EXPECT_GE(parts, 3);
  rows.erase(rows.begin());
  rows.begin()->second = 2;
  const Tally tally = Compare(index, rows).tally;
  EXPECT_EQ(std::tuple(tally.inserted, tally.updated, tally.deleted), std::tuple(0, 1, 1));
}

TEST(RowHash, IgnoresWidthOrderAndNullColumns) {
  const auto hash = [](const Names& names, const arrow::ArrayVector& columns) {
    return HashRows(*Batch(names, columns))[0];
  };
  const ArrayPtr one = Values(arrow::int16(), {"-1"});
  const ArrayPtr half = Values(arrow::float32(), {"0.5"});
  const uint64_t plain = hash({"a", "b"}, {one, half});
  EXPECT_EQ(plain, hash({"b", "c", "a"},
                        {Values(arrow::float64(), {"0.5"}), Values(arrow::utf8(), {"NULL"}),
                         Values(arrow::int64(), {"7", "-1"})->Slice(1)}));
  EXPECT_NE(plain, hash({"b", "a"}, {one, half}));
  EXPECT_NE(plain, hash({"a", "b", "c"}, {one, half, Values(arrow::utf8(), {""})}));
  EXPECT_NE(plain, hash({"a", "b", "c"}, {one, half, Values(arrow::int32(), {"0"})}));
}

TEST(KeyCodec, KeysDecodeToWhatWasEncoded) {
  const BatchPtr keys =
      Batch({"i", "s", "d"}, {Values(arrow::int64(), {"-9223372036854775808", "0", "NULL"}),
                              Values(arrow::utf8(), {"", "NULL", std::string(300, 'x')}),
                              Values(arrow::float64(), {"1e-300", "-2", "inf"})});
  const EncodedKeys encoded(keys->columns(), 3);
  const Names bytes = {std::string(encoded[0]), std::string(encoded[1]), std::string(encoded[2])};
  EXPECT_TRUE(Must(DecodeKeys(bytes, keys->schema()))->Equals(*keys));
}

}  // namespace
}  // namespace lakefeed::history
