#include <initializer_list>
#include <utility>

#include <arrow/compute/api_scalar.h>
#include <arrow/compute/cast.h>
#include <arrow/compute/expression.h>
#include <arrow/json/from_string.h>

#include "lakefeed/expr/expression.h"
#include "support.h"

namespace lakefeed::expr {
namespace {

using Cases = std::initializer_list<std::pair<std::string, std::string>>;

ArrayPtr FromJson(const TypePtr& type, const std::string& json) {
  return Must(arrow::json::ArrayFromJSONString(type, json));
}

TypePtr PointOf(const TypePtr& type) { return arrow::struct_({arrow::field("x", type)}); }

const arrow::RecordBatch& Rows() {
  static const BatchPtr kRows = Batch(
      {"i", "f", "d", "s", "day", "at", "p", "tags"},
      {FromJson(arrow::int32(), "[0, 2, -7, null]"),
       FromJson(arrow::float32(), "[0.1, NaN, -0.0, null]"),
       FromJson(arrow::decimal128(5, 2), R"(["0.10", "2.55", "-1.25", null])"),
       FromJson(arrow::utf8(), R"(["ash", "Éa_b", "12", null])"),
       Values(arrow::date32(), {"2024-01-01", "2024-02-29", "1969-12-31", "NULL"}),
       FromJson(InstantType(), R"(["2024-01-01", "2024-02-29 13:04:05.5", "1969-12-31 23:59:59",
                                   null])"),
       FromJson(PointOf(arrow::int64()), R"([{"x": 1}, {"x": null}, {"x": 300}, null])"),
       FromJson(ListOf(arrow::int64()), "[[1, 2], [], [3], null]")});
  return *kRows;
}

Scope Table() { return {{{"t"}, Rows().schema()}}; }

/// The values with bars between them, or the error after "data: " or "usage: ".
std::string Outcome(const Result<Expression>& expression) {
  const auto values = expression.ok() ? expression->Evaluate(Rows().columns(), Rows().num_rows())
                                      : Result<ArrayPtr>(expression.status());
  if (!values.ok()) {
    const char* kind = IsKind(values.status(), ErrorKind::kUsage) ? "usage: " : "failed: ";
    return (IsKind(values.status(), ErrorKind::kData) ? "data: " : kind) +
           values.status().message();
  }
  Must((*values)->ValidateFull());
  const Names texts = Texts(**values);
  return expression->inputs().empty() ? texts.front() : Join(texts, "|");
}

/// An expected error need only be the start of the message.
void Check(Cases cases, const TypePtr& type = arrow::utf8()) {
  for (const auto& [sql, expected] : cases) {
    const std::string outcome = Outcome(Expression::Value(sql, Table(), type));
    const bool error = expected.starts_with("data: ") || expected.starts_with("usage: ");
    EXPECT_EQ(error ? outcome.substr(0, expected.size()) : outcome, expected) << Excerpt(sql);
  }
}

std::string Repeat(std::string_view text, int count) {
  std::string repeated;
  for (int i = 0; i < count; ++i) repeated += text;
  return repeated;
}

TEST(Expression, LogicHasThreeValues) {
  Check({{"i > 0 OR NULL", "NULL|true|NULL|NULL"},
         {"NOT i > 0 AND true", "true|false|true|NULL"},
         {"i <=> 2", "false|true|false|false"},
         {"i IS DISTINCT FROM p.x", "true|true|true|false"},
         {"i > 0 IS NOT FALSE", "false|true|false|true"},
         {"i NOT IN (2, NULL)", "NULL|false|NULL|NULL"},
         {"i IN (1.5, '2', d - 0.1)", "true|true|false|NULL"},
         {"i NOT BETWEEN -7 AND 0", "false|true|false|NULL"},
         {"CASE i WHEN 0 THEN 'a' WHEN 2 THEN s END", "a|Éa_b|NULL|NULL"},
         {"nullif(i, 2)", "0|NULL|-7|NULL"},
         {"greatest(i, p.x, NULL)", "1|2|300|NULL"},
         {"NULL = NULL", "NULL"}});
}

TEST(Expression, NanIsTheHighestNumber) {
  Check({{"f = f", "true|true|true|NULL"},
         {"f > 1e300", "false|true|false|NULL"},
         {"f IN (0, 'NaN')", "false|true|true|NULL"},
         {"isnan(f)", "false|true|false|false"},
         {"least(f, 1F)", "0.1|1.0|-0.0|1.0"}});
}

TEST(Expression, LiteralsTakeTheColumnsTypeWithoutLoss) {
  Check({{"f = 0.1", "true|false|false|NULL"},
         {"d = 0.1D", "true|false|false|NULL"},
         {"i < 2.5", "true|true|true|NULL"},
         {"i < 99999999999", "true|true|true|NULL"},
         {"p.x > 0.99999999999999999999999999999999999999", "true|NULL|true|NULL"},
         {"day = '2024-1-1'", "true|false|false|NULL"},
         {"day < '2024-01-01 00:00:01'", "true|false|true|NULL"},
         {"at = '2024-01-01T02:00:00+02:00'", "true|false|false|NULL"},
         {"day = 'soon'", "usage: 'soon' is not a valid date"}});
}

TEST(Expression, OnlyRowsThatReachABranchFailInIt) {
  Check({{"4 / i", "data: division by zero"},
         {"i <> 0 AND 4 / i = 2", "false|true|false|NULL"},
         {"i = 0 OR 4 % i = 0", "true|true|false|NULL"},
         {"if(i = 0, -1, 14 DIV i)", "-1|7|-2|NULL"},
         {"CASE WHEN i = -7 THEN CAST(s AS int) WHEN i > 9 THEN 1 DIV 0 END", "NULL|NULL|12|NULL"},
         {"coalesce(p.x, 4 DIV i)", "1|2|300|NULL"}});
}

TEST(Expression, ArithmeticFollowsSpark) {
  Check({{"i / 2", "0.0|1.0|-3.5|NULL"},
         {"1 + 2 * 3 - -4 % 3", "8"},
         {"i + 2147483647", "data: overflow"},
         {"127Y + 1Y", "data: overflow"},
         {"-9223372036854775808 DIV -1", "data: overflow"},
         {"abs(-2147483648)", "data: overflow"},
         {"d * d + 1", "1.0100|7.5025|2.5625|NULL"},
         {"d / 3", "0.033333|0.850000|-0.416667|NULL"},
         {"-abs(d) % 1", "-0.10|-0.55|-0.25|NULL"},
         {"d - NULL", "NULL|NULL|NULL|NULL"},
         {Repeat("9", 38) + " + 1", "data: overflow"},
         {"round(d, 1)", "0.1|2.6|-1.3|NULL"},
         {"round(2.675D, 2) || ' ' || round(25, -1) || ' ' || round(-2.5)", "2.68 30 -3"},
         {"floor(d) || ' ' || ceil(d)", "0 1|2 3|-2 -1|NULL"},
         {"floor(-0.5e0)", "-1"}});
}

TEST(Expression, CastsFollowSpark) {
  Check({{"d::int", "0|2|-1|NULL"},
         {"CAST(s AS int)", "data: 'ash' cannot be converted to int"},
         {"TRY_CAST(s AS int)", "NULL|NULL|12|NULL"},
         {"TRY_CAST(p.x AS tinyint)", "1|NULL|NULL|NULL"},
         {"CAST(' 1.005 ' AS decimal(4, 2))", "1.01"},
         {"'1.5'::int", "data: "},
         {"1e7 || ' ' || 1.5e-4 || ' ' || 100D || ' ' || 1e2BD", "1.0E7 1.5E-4 100.0 100"},
         {"at::date", "2024-01-01|2024-02-29|1969-12-31|NULL"},
         {"at::long", "1704067200|1709211845|-1|NULL"},
         {"TIMESTAMP_NTZ '2024-01-01 1:02:03.1234567'", "2024-01-01 01:02:03.123456"},
         {"'yes'::boolean", "true"},
         {"X'6162'", "ab"}});
}

TEST(Expression, AssignmentLosesNothing) {
  Check({{"d * 100 / 5", "2|51|-25|NULL"},
         {"d", "data: 0.10 does not fit tinyint exactly"},
         {"p.x", "data: 300 cannot be converted to tinyint"},
         {"day", "usage: cannot convert date to tinyint"}},
        arrow::int8());
  Check({{"1 / 3", "0.33333334"}, {"1e300", "data: "}}, arrow::float32());
  Check({{"at", "data: "}, {"'2024-03-01'", "2024-03-01"}}, arrow::date32());
  Check({{"if(i = 0, p, NULL)", R"({"x":1}|NULL|NULL|NULL)"}, {"p", "data: 300"}},
        PointOf(arrow::int8()));
  Check({{"tags", "[1,2]|[]|[3]|NULL"}}, arrow::list(arrow::int8()));
}

TEST(Expression, StringFunctionsCountCharacters) {
  Check({{"length(s)", "3|4|2|NULL"},
         {"substring(s, 1, 2) || substr(s, -1)", "ash|Éab|122|NULL"},
         {"substring('abc', -5, 3) || substring('abc', 0, 1)", "aa"},
         {"upper('straße') || lower('É')", "STRASSEé"},
         {"trim(' a ') || ltrim(' b') || rtrim('x', 'cx')", "abc"},
         {"replace(s, 'a', '--')", "--sh|É--_b|12|NULL"},
         {R"('it''s' '\u00e9\t' r'\n')", "it'sé\t\\n"},
         {"s LIKE 'a%'", "true|false|false|NULL"},
         {"s LIKE '_a\\_%'", "false|true|false|NULL"},
         {"s ILIKE 'é%B'", "false|true|false|NULL"},
         {"s LIKE '%!_%' ESCAPE '!'", "false|true|false|NULL"},
         {"'ash' LIKE s", "true|false|false|NULL"},
         {"s NOT RLIKE '^\\\\d+$'", "true|true|false|NULL"},
         {"endswith(s, 'h') OR contains('a12', s)", "true|false|true|NULL"},
         {"size(tags)", "2|0|1|NULL"}});
}

TEST(Expression, TimeFunctionsUseUtc) {
  Check({{"year(at) * 10000 + month(day) * 100 + day(at)", "20240101|20240229|19691231|NULL"},
         {"concat(hour(at), minute(at), second(at))", "000|1345|235959|NULL"},
         {"date_format(at, 'yyyy-MM-dd HH')", "2024-01-01 00|2024-02-29 13|1969-12-31 23|NULL"},
         {"trunc(day, 'week')", "2024-01-01|2024-02-26|1969-12-29|NULL"},
         {"date_trunc('QUARTER', at)::date", "2024-01-01|2024-01-01|1969-10-01|NULL"},
         {"date_sub(day + 2, 1)", "2024-01-02|2024-03-01|1970-01-01|NULL"},
         {"datediff('2024-03-01', DATE '2024-02-01')", "29"},
         {"current_date > DATE '2024-01-01'", "true"}});
}

TEST(Expression, IntervalsMoveTimes) {
  Check({{"day + INTERVAL 1 YEAR", "2025-01-01|2025-02-28|1970-12-31|NULL"},
         {"at - day >= INTERVAL '13:04' HOUR TO MINUTE", "false|true|true|NULL"},
         {"at - day IN (INTERVAL 0 DAYS, INTERVAL 86399 SECONDS)", "true|false|true|NULL"},
         {"day + if(i = 0, INTERVAL 1 MONTH, NULL)", "2024-02-01|NULL|NULL|NULL"},
         {"day + INTERVAL 8000 YEARS", "data: overflow"},
         {"at - INTERVAL 100000000 YEARS", "data: overflow"},
         {"at + INTERVAL 100000000 DAYS * i", "data: overflow"},
         {"day + INTERVAL 999999999999 DAYS", "usage: '999999999999' is not a valid INTERVAL"},
         {"day + INTERVAL 1.5 DAYS", "usage: '1.5' is not a valid INTERVAL of days"},
         {"at + INTERVAL '1 24' DAY TO HOUR", "usage: '1 24' is not a valid INTERVAL of days to"},
         {"at + INTERVAL '1' MONTH TO DAY", "usage: syntax error"},
         {"at + INTERVAL '1 fortnight'", "usage: INTERVAL '1 fortnight': syntax error"},
         {"at + INTERVAL 1 MONTH 1 DAY", "usage: an INTERVAL cannot mix"},
         {"i + INTERVAL 1 DAY", "usage: int + interval day to second is not supported"},
         {"INTERVAL 1 DAY", "usage: cannot convert interval day to second to string"},
         {"interval - 1", "usage: there is no column 'interval'"}});
}

TEST(Expression, SubscriptsStayInsideTheirArray) {
  Check({{"tags[0]", "data: the index 0 is outside an array of 0 elements"},
         {"if(size(tags) > 0, tags[size(tags) - 1], 0)", "2|0|3|0"},
         {"tags[-1]", "data: the index -1"},
         {"p['X'] + named_struct('a', i).a", "1|NULL|293|NULL"},
         {"s[0]", "usage: a subscript needs an array or a map, not string"},
         {"named_struct('a', 1, 'A', 2)", "usage: named_struct has the name 'A' twice"},
         {"named_struct('a', 1, 'b')", "usage: named_struct takes pairs"}});
}

TEST(Expression, BitOperatorsTakeIntegers) {
  Check({{"i & 3 | 8 ^ 1 << 1", "10|10|11|NULL"},
         {"~i >>> 28", "15|15|0|NULL"},
         {"d & 1", "usage: & needs an integer, not decimal(5,2)"},
         {Repeat("~", 201) + "i", "usage: the expression nests more than 200"}});
}

TEST(Expression, NamesResolveAcrossRelations) {
  Check({{R"(T.I || `s` || "S" || "other")", "0ashashother|2Éa_bÉa_bother|-71212other|NULL"},
         {"t.p.X", "1|NULL|300|NULL"},
         {"nope", "usage: there is no column 'nope'; the columns are i, f, d,"}});
  const Scope both = {Table()[0], {{"source"}, Rows().schema()}};
  EXPECT_EQ(Must(Expression::Predicate("source.f = t.d", both)).inputs(), std::vector({2, 9}));
  EXPECT_EQ(Outcome(Expression::Predicate("i = 1", both)),
            "usage: the name 'i' is ambiguous; qualify it, as in source.i");
}

TEST(Expression, WhatIsNotSupportedIsRefusedByName) {
  Check({{"md5(s)", "usage: the function md5 is not supported"},
         {"date_format(at, 'MMM')", "usage: date_format does not support 'MMM'"},
         {"s RLIKE '(?=a)'", "usage: RLIKE does not support"},
         {"i = = 1", "usage: syntax error at position 5: expected a value, found ="},
         {"s = 'open", "usage: syntax error at position 5"},
         {"", "usage: syntax error at position 1"},
         {"i AND true", "usage: AND needs a boolean, not int"}});
}

TEST(Expression, DepthIsLimitedButLengthIsNot) {
  std::string numbers = "2";
  for (int i = 10; i < 5000; ++i) numbers += fmt::format(", {}", i);
  Check({{Repeat("(", 200) + "i" + Repeat(")", 200), "0|2|-7|NULL"},
         {Repeat("(", 100'000), "usage: the expression nests more than 200"},
         {Repeat("NOT ", 201) + "true", "usage: the expression nests more than 200"},
         {Repeat("i + ", 5000) + "1", "usage: the expression nests more than 200"},
         {Repeat("nullif(", 60) + "i" + Repeat(", 1)", 60), "usage: the expression takes more"},
         {Repeat("i = 9 OR ", 5000) + "i = 2", "false|true|false|NULL"},
         {"i IN (" + numbers + ")", "false|true|false|NULL"}});
}

TEST(Expression, ArrowFiltersKeepArrowsSemantics) {
  namespace cp = arrow::compute;
  const auto run = [](const cp::Expression& filter) {
    return Outcome(Expression::FromArrow(Must(cp::Serialize(filter))->ToString(), Table()));
  };
  const auto f = cp::field_ref("f");
  const auto i = cp::field_ref("i");
  EXPECT_EQ(run(cp::greater(f, cp::literal(0.1))), "true|false|false|NULL");
  EXPECT_EQ(run(cp::not_(cp::equal(f, f))), "false|true|false|NULL");
  EXPECT_EQ(run(cp::is_null(f, true)), "false|true|false|true");
  EXPECT_EQ(run(cp::and_(cp::is_valid(i), cp::equal(cp::field_ref(arrow::FieldRef("p", "x")),
                                                    cp::literal(uint64_t{1})))),
            "true|NULL|false|false");
  EXPECT_EQ(run(cp::call("is_in", {i}, cp::SetLookupOptions(FromJson(arrow::int64(), "[2]")))),
            "false|true|false|false");
  const auto millis = arrow::timestamp(arrow::TimeUnit::MILLI, "UTC");
  EXPECT_EQ(run(cp::less(cp::call("cast", {cp::field_ref("at")}, cp::CastOptions::Safe(millis)),
                         cp::literal(Must(arrow::MakeScalar(millis, 0))))),
            "false|false|true|NULL");
  EXPECT_EQ(run(cp::call("sin", {f})),
            "usage: the Arrow function sin is not supported in a filter");
  EXPECT_TRUE(Outcome(Expression::FromArrow("junk", Table())).starts_with("usage: cannot read"));
}

}  // namespace
}  // namespace lakefeed::expr
