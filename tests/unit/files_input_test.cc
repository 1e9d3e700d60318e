#include <fstream>

#include <arrow/util/compression.h>

#include "lakefeed/files/input.h"
#include "support.h"

namespace lakefeed::files {
namespace {

/// The schema and the rows as text, or the error.
std::string Describe(const std::string& path, const InputOptions& options = {}) {
  Context context;
  const auto rows = OpenInput(path, options, context);
  if (!rows.ok()) return rows.status().message();
  Names parts;
  for (const auto& field : (*rows)->schema()->fields())
    parts.push_back(field->name() + ":" + field->type()->name());
  const Status status = ForEachBatch(**rows, [&](const BatchPtr& batch) {
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      for (const ArrayPtr& column : batch->columns()) parts.push_back(ValueJson(*column, row));
    }
    return Status::OK();
  });
  return status.ok() ? Join(parts, " ") : status.message();
}

std::string Read(const std::string& bytes, const InputOptions& options = {}) {
  const TempFolder folder;
  std::ofstream(folder.path() + "/in") << bytes;
  return Describe(folder.path() + "/in", options);
}

void ExpectRefused(const std::string& bytes, const Names& words, const InputOptions& options = {}) {
  const std::string message = Read(bytes, options);
  for (const std::string& word : words) EXPECT_NE(message.find(word), std::string::npos) << message;
}

TEST(CsvInput, EveryWayOfSavingGivesTheSameTable) {
  const std::string clean = "name,price,day\nZoé,1234.5,2024-01-31\n";
  std::string utf16 = "\xFF\xFE";
  for (const char c : ReplaceAll(clean, "é", "\xE9")) utf16.append({c, '\0'});
  const auto gzip = Must(arrow::util::Codec::Create(arrow::Compression::GZIP));
  std::vector<uint8_t> packed(256);
  packed.resize(
      Must(gzip->Compress(std::ssize(clean), reinterpret_cast<const uint8_t*>(clean.data()),
                          std::ssize(packed), packed.data())));
  for (const std::string& bytes : Names{clean,
                                        utf16,
                                        {packed.begin(), packed.end()},
                                        "\xEF\xBB\xBF" + clean,
                                        ReplaceAll(clean, "é", "\xE9"),
                                        ReplaceAll(clean, "\n", "\r"),
                                        ReplaceAll(clean, "\n", ",,\r\n,,,,\r\n"),
                                        ReplaceAll(clean, ",", "\t"),
                                        ReplaceAll(clean, ",", ", "),
                                        "Prices\n\n" + clean,
                                        "sep=;\nname;price;day\nZoé;1.234,50;31.01.2024",
                                        "name|price|day\nZoé|1,234.50|1/31/2024\n",
                                        "name,price,day\n\"Zoé\",\"1 234,5\",\"Jan 31, 2024\"\n"}) {
    EXPECT_EQ(Read(bytes), R"(name:utf8 price:double day:date32 "Zoé" 1234.5 "2024-01-31")")
        << bytes;
  }
}

TEST(CsvInput, AmbiguityNamesTheLineTheValueAndTheFlag) {
  ExpectRefused("a,d\nx,01/02/2024\n", {"line 2", "01/02/2024", "--date-format"});
  ExpectRefused("a;n\n\"x\ny\";1\nz;1.234\n", {"line 4", "1.234", "--decimal"});
  ExpectRefused("1,x\n2,y\n", {"line 1", "--no-header"});
  EXPECT_EQ(Read("d\n01/02/24\n", {.date_format = "%d/%m/%y"}), R"(d:date32 "2024-02-01")");
  EXPECT_EQ(Read("n\n1.234\n", {.decimal = ","}), "n:int64 1234");
}

TEST(CsvInput, NoValueIsChanged) {
  EXPECT_EQ(Read("a,b,c\n007,0.12345678901234567891,\"\"\n8,,\n"),
            R"(a:utf8 b:decimal128 c:utf8 "007" 0.12345678901234567891 "" "8" null null)");
  std::string late = "a,b\n";
  for (int i = 0; i < 50'000; ++i) late += "1,\"x\r\ny\"\r\n";
  EXPECT_TRUE(Read(late + "01,z\n").starts_with("a:utf8"));
  ExpectRefused(late + "x,z\n", {"line 100002", "'x'"}, {.types = {{"A", arrow::int32()}}});
  ExpectRefused("a,b\n1,\"x\"y\n", {"line 2", "closing quote"});
  ExpectRefused("a,b\n1,\"x\n", {"line 2", "never closed"});
  ExpectRefused("a,b\n1,2\n3,4,5\n6,7\n", {"line 3", "'5'"});
}

TEST(JsonInput, TheSchemaComesFromEveryRow) {
  const std::string expected =
      R"(n:decimal128 s:struct 1 null 123456789012345678901 {"l":[1,2.5]})";
  const std::string second = R"({"n":123456789012345678901,"s":{"l":[1,2.5]}})";
  EXPECT_EQ(Read("\xEF\xBB\xBF{\"n\":1}\r\n\r\n" + second), expected);
  EXPECT_EQ(Read("[{\"n\":1},\n" + second + "]"), expected);
  for (const std::string bad : {"{\"n\":}", "{\"n\":1", "7", R"({"n":1,"n":2})", "{\"n\":[1 2]}"}) {
    ExpectRefused("{\"n\":1}\n" + bad, {"line 2"});
  }
}

TEST(FileInput, ReadsBackWhatWasWritten) {
  const ArrayPtr text = Values(arrow::utf8(), {"", "NULL", "a,\"b\"\n"});
  const BatchPtr batch =
      Batch({"t", "b", "f", "s"}, {text, Values(arrow::binary(), {"\xFF", "", "NULL"}),
                                   Values(arrow::float64(), {"1.234", "nan", "1e300"}),
                                   Must(arrow::StructArray::Make({text}, Names{"x"}))});
  const TempFolder folder;
  Context context;
  for (const std::string name : {"/x.csv", "/x.jsonl", "/x.parquet"}) {
    const std::string path = folder.path() + name;
    Must(WriteFile(*Must(arrow::RecordBatchReader::Make({batch})), Must(FormatOf(name)), path,
                   context));
    const BatchPtr read =
        Must(Must(OpenInput(path, {.table_schema = batch->schema()}, context))->Next());
    EXPECT_TRUE(read->schema()->Equals(*batch->schema())) << name;
    for (int i = 0; i < batch->num_columns(); ++i)
      EXPECT_EQ(Texts(*read->column(i)), Texts(*batch->column(i))) << name;
  }
  std::filesystem::resize_file(folder.path() + "/x.parquet", 100);
  EXPECT_NE(Describe(folder.path() + "/x.parquet").find("x.parquet: it is damaged"),
            std::string::npos);
  context.cancellation().Request();
  EXPECT_TRUE(
      IsKind(OpenInput(folder.path() + "/x.csv", {}, context).status(), ErrorKind::kCancelled));
}

}  // namespace
}  // namespace lakefeed::files
