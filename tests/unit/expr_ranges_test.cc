#include <algorithm>
#include <random>

#include "lakefeed/expr/expression.h"
#include "support.h"

namespace lakefeed::expr {
namespace {

struct Pool {
  std::string name;
  TypePtr type;
  Names ascending;
};

const std::vector<Pool>& Pools() {
  static const std::vector<Pool> kPools = {
      {"i", arrow::int32(), {"-2147483648", "-3", "0", "1", "2", "300"}},
      {"f", arrow::float64(), {"-inf", "-1.5", "-0.0", "0.0", "1", "2.5", "inf", "NaN"}},
      {"d", arrow::decimal128(5, 2), {"-1.50", "0.00", "0.49", "1.00", "2.50"}},
      {"s", arrow::utf8(), {"", "1", "10", "2", "a", "ab", "b"}},
      {"day", arrow::date32(), {"1969-12-31", "2023-12-31", "2024-01-01", "2024-02-01"}}};
  return kPools;
}

Scope Table() {
  arrow::FieldVector fields;
  for (const Pool& pool : Pools()) fields.push_back(arrow::field(pool.name, pool.type));
  return {{{}, arrow::schema(fields)}};
}

ArrayPtr Column(const TypePtr& type, const Names& texts) {
  if (type->id() != arrow::Type::DECIMAL128) return Values(type, texts);
  arrow::Decimal128Builder builder(type);
  for (const std::string& text : texts) {
    Must(text == "NULL" ? builder.AppendNull() : builder.Append(arrow::Decimal128(text)));
  }
  return Must(builder.Finish());
}

ColumnRange Between(const TypePtr& type, const std::string& min, const std::string& max) {
  const ArrayPtr bounds = Column(type, {min, max});
  return {Must(bounds->GetScalar(0)), Must(bounds->GetScalar(1)), false, true, false};
}

bool Keeps(const std::string& sql, const std::string& min, const std::string& max) {
  return Must(Expression::Predicate(sql, Table())).MayBeTrue([&](const std::vector<int>& path) {
    return Between(Pools()[path[0]].type, min, max);
  });
}

TEST(Skipping, BoundsRuleOutFiles) {
  for (const char* sql : {"i > 9", "i < 4.5", "NOT i >= 5", "i IN (1, 10)", "i IS NULL", "i <=> 4",
                          "i + 1 > 10", "i::double = 9.5", "i = 1 OR i = 20", "f > 9", "isnan(f)",
                          "s LIKE 'a%'", "coalesce(i, 0) = 0", "i = NULL"}) {
    EXPECT_FALSE(Keeps(sql, "5", "9")) << sql;
  }
  EXPECT_FALSE(Keeps("year(day) = 2023", "2024-01-01", "2024-06-01"));
  EXPECT_TRUE(Keeps("i >= 9", "5", "9"));
}

TEST(Skipping, PartitionValuesAreDecidedExactly) {
  EXPECT_FALSE(Keeps("i % 2 = 0", "5", "5"));
  EXPECT_TRUE(Keeps("i % 2 = 1", "5", "5"));
  EXPECT_FALSE(Keeps("i NOT IN (4, 5)", "5", "5"));
  EXPECT_FALSE(Keeps("upper(s) RLIKE 'B'", "a", "a"));
  EXPECT_FALSE(Keeps("date_format(day, 'MM') = '02'", "2024-01-01", "2024-01-01"));
  EXPECT_FALSE(Keeps("abs(f) < 1", "NaN", "NaN"));
}

class Dice {
 public:
  explicit Dice(uint64_t seed) : random_(seed) {}

  size_t Below(size_t limit) { return random_() % limit; }

  /// In the templates, $ is a number and ? is a condition.
  std::string Sql(char kind, int depth) {
    static const Names kLeaves = {"i",
                                  "f",
                                  "d",
                                  "i",
                                  "f",
                                  "d",
                                  "0",
                                  "1",
                                  "2.5",
                                  "NULL",
                                  "'NaN'::double",
                                  "year(day) - 2023",
                                  "try_cast(s AS int)"};
    static const Names kNumbers = {"($ + $)",
                                   "($ - 1)",
                                   "(- $)",
                                   "($ * $)",
                                   "abs($)",
                                   "round($)",
                                   "floor($)",
                                   "cast($ AS int)",
                                   "cast($ AS float)",
                                   "try_cast($ AS tinyint)",
                                   "cast($ AS decimal(3,1))",
                                   "coalesce($, $)",
                                   "if(?, $, $)",
                                   "greatest($, $)",
                                   "length(cast($ AS string))"};
    static const Names kTests = {"$ = $",           "$ <> $",
                                 "$ < $",           "$ <= $",
                                 "$ > $",           "$ >= $",
                                 "$ <=> $",         "$ IN (0, 2.5)",
                                 "$ NOT IN (1, $)", "$ IS NULL",
                                 "isnan($)",        "s LIKE 'a%'",
                                 "s > '10'",        "day < '2024-01-01'"};
    static const Names kLogic = {"NOT (?)",     "(? AND ?)",       "(? OR ?)",
                                 "(?) IS NULL", "(?) IS NOT TRUE", "cast($ AS boolean)"};
    const bool deeper = depth > 0 && Below(3) > 0;
    const Names& numbers = deeper ? kNumbers : kLeaves;
    const Names& conditions = deeper ? kLogic : kTests;
    const Names& choices = kind == '$' ? numbers : conditions;
    std::string sql;
    for (const char c : choices[Below(choices.size())]) {
      sql += c == '$' || c == '?' ? Sql(c, depth - 1) : std::string(1, c);
    }
    return sql;
  }

  std::pair<ArrayPtr, ColumnRange> File(const Pool& pool, int rows) {
    Names texts;
    std::vector<size_t> ranks;
    const size_t usual = Below(pool.ascending.size() + 1);
    for (int row = 0; row < rows; ++row) {
      const size_t rank = Below(2) == 0 ? usual : Below(pool.ascending.size() + 1);
      texts.push_back(rank < pool.ascending.size() ? pool.ascending[rank] : "NULL");
      if (texts.back() != "NULL" && texts.back() != "NaN") ranks.push_back(rank);
    }
    ColumnRange range;
    if (!ranks.empty()) {
      const auto [low, high] = std::ranges::minmax(ranks);
      range = Between(pool.type, pool.ascending[low], pool.ascending[high]);
    }
    if (Below(8) == 0) (Below(2) == 0 ? range.min : range.max).reset();
    range.may_have_nulls = Contains(texts, "NULL");
    range.may_have_nan = Contains(texts, "NaN");
    range.may_have_values = !ranks.empty() || range.may_have_nan;
    return {Column(pool.type, texts), range};
  }

 private:
  std::mt19937_64 random_;
};

TEST(Skipping, NeverRejectsAFileWithAMatchingRow) {
  int skipped = 0;
  for (uint64_t seed = 0; seed < 2000; ++seed) {
    Dice dice(seed);
    const std::string sql = dice.Sql('?', 3);
    SCOPED_TRACE(fmt::format("seed {}: {}", seed, sql));
    const Expression predicate = Must(Expression::Predicate(sql, Table()));
    for (const int rows : {1, 1, 2, 2, 3, 4}) {
      arrow::ArrayVector columns;
      std::vector<ColumnRange> ranges;
      for (const Pool& pool : Pools()) {
        std::tie(columns.emplace_back(), ranges.emplace_back()) = dice.File(pool, rows);
      }
      const auto result = predicate.Evaluate(columns, rows);
      ASSERT_TRUE(result.ok() || IsKind(result.status(), ErrorKind::kData)) << result.status();
      if (predicate.MayBeTrue([&](const std::vector<int>& path) { return ranges[path[0]]; })) {
        continue;
      }
      ++skipped;
      ASSERT_FALSE(result.ok() && Contains(Texts(**result), "true"));
    }
  }
  EXPECT_GT(skipped, 3000);
}

}  // namespace
}  // namespace lakefeed::expr
