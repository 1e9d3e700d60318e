#include "lakefeed/files/xlsx/output.h"

#include <utility>

#include "lakefeed/core/budget.h"
#include "lakefeed/core/row_spool.h"
#include "lakefeed/files/xlsx/cells.h"
#include "lakefeed/files/xlsx/column_style.h"
#include "lakefeed/files/xlsx/zip.h"

namespace lakefeed::files::xlsx {
namespace {

constexpr std::string_view kProlog = R"(<?xml version="1.0" encoding="UTF-8" standalone="yes"?>)"
                                     "\n";
constexpr std::string_view kPackage = "http://schemas.openxmlformats.org/package/2006";
constexpr std::string_view kLinks =
    "http://schemas.openxmlformats.org/officeDocument/2006/relationships";

using Columns = std::vector<ColumnStyle>;

/// Each of `links` is a kind and a target.
std::string LinksXml(const std::vector<std::pair<std::string_view, std::string_view>>& links) {
  std::string xml = fmt::format(R"(<Relationships xmlns="{}/relationships">)", kPackage);
  for (size_t i = 0; i < links.size(); ++i) {
    xml += fmt::format(R"(<Relationship Id="rId{}" Type="{}/{}" Target="{}"/>)", i + 1, kLinks,
                       links[i].first, links[i].second);
  }
  return xml + "</Relationships>";
}

Status WriteFrame(ZipWriter& zip) {
  const std::string types = fmt::format(
      R"(<Types xmlns="{0}/content-types"><Default Extension="rels" )"
      R"(ContentType="application/vnd.openxmlformats-package.relationships+xml"/>)"
      R"(<Default Extension="xml" ContentType="application/xml"/>)"
      R"(<Override PartName="/xl/workbook.xml" ContentType="{1}.sheet.main+xml"/>)"
      R"(<Override PartName="/xl/worksheets/sheet1.xml" ContentType="{1}.worksheet+xml"/>)"
      R"(<Override PartName="/xl/styles.xml" ContentType="{1}.styles+xml"/></Types>)",
      kPackage, "application/vnd.openxmlformats-officedocument.spreadsheetml");
  const std::string workbook =
      fmt::format(R"(<workbook xmlns="{}" xmlns:r="{}"><bookViews><workbookView/></bookViews>)"
                  R"(<sheets><sheet name="Sheet1" sheetId="1" r:id="rId1"/></sheets></workbook>)",
                  kNamespace, kLinks);
  const std::vector<std::pair<std::string, std::string>> parts = {
      {"[Content_Types].xml", types},
      {"_rels/.rels", LinksXml({{"officeDocument", "xl/workbook.xml"}})},
      {"xl/workbook.xml", workbook},
      {"xl/_rels/workbook.xml.rels",
       LinksXml({{"worksheet", "worksheets/sheet1.xml"}, {"styles", "styles.xml"}})},
      {"xl/styles.xml", StylesXml()}};
  for (const auto& [name, xml] : parts) {
    ARROW_RETURN_NOT_OK(zip.Begin(name));
    ARROW_RETURN_NOT_OK(zip.Write(std::string(kProlog) + xml));
  }
  return Status::OK();
}

/// Up to the end of the header, which stays in view.
std::string SheetStart(const RowSpool& rows, const Columns& columns, const Names& letters) {
  std::string xml = fmt::format(
      R"({}<worksheet xmlns="{}"><dimension ref="A1:{}{}"/><sheetViews>)"
      R"(<sheetView workbookViewId="0"><pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" )"
      R"(state="frozen"/></sheetView></sheetViews><cols>)",
      kProlog, kNamespace, letters.back(), rows.rows() + 1);
  for (size_t i = 0; i < columns.size(); ++i) {
    xml += fmt::format(R"(<col min="{0}" max="{0}" width="{1}" customWidth="1"/>)", i + 1,
                       columns[i].width());
  }
  xml += R"(</cols><sheetData><row r="1">)";
  for (size_t i = 0; i < columns.size(); ++i) {
    AppendHeading(letters[i] + "1", rows.schema()->field(static_cast<int>(i))->name(), xml);
  }
  return xml + "</row>";
}

Status WriteSheet(const RowSpool& rows, const Columns& columns, ZipWriter& zip, Context& context) {
  Names letters;
  for (size_t i = 0; i < columns.size(); ++i) letters.push_back(ColumnLetters(i));
  ARROW_RETURN_NOT_OK(zip.Begin("xl/worksheets/sheet1.xml"));
  std::string xml = SheetStart(rows, columns, letters);
  int64_t number = 1;
  ARROW_RETURN_NOT_OK(ForEachBatch(*rows.Read(), [&](const BatchPtr& batch) {
    const arrow::ArrayVector& arrays = batch->columns();
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      ++number;
      const std::string digits = std::to_string(number);
      xml.append(R"(<row r=")").append(digits).append(R"(">)");
      for (size_t i = 0; i < columns.size(); ++i) {
        if (arrays[i]->IsValid(row))
          columns[i].AppendCell(letters[i] + digits, *arrays[i], row, xml);
      }
      xml += "</row>";
      if (std::ssize(xml) < kMiB) continue;
      ARROW_RETURN_NOT_OK(zip.Write(xml));
      xml.clear();
    }
    context.progress().Advance(batch->num_rows());
    return context.cancellation().Check();
  }));
  return zip.Write(xml + "</sheetData></worksheet>");
}

}  // namespace

Result<int64_t> WriteWorkbook(arrow::RecordBatchReader& rows, arrow::io::OutputStream& out,
                              Context& context) {
  Columns columns;
  for (const auto& field : rows.schema()->fields()) columns.emplace_back(*field);
  if (columns.empty() || columns.size() > kMaxColumns) {
    return Fail(ErrorKind::kData, "a sheet holds from 1 to 16,384 columns, and there are {}",
                WithCommas(std::ssize(columns)));
  }
  RowSpool spool(std::make_shared<Spill>(Budget().spill_bytes()), rows.schema());
  ARROW_RETURN_NOT_OK(ForEachBatch(rows, [&](const BatchPtr& batch) {
    if (spool.rows() + batch->num_rows() >= kMaxRows) {
      return Fail(ErrorKind::kData,
                  "a sheet holds at most 1,048,575 rows below its header; select fewer, or write "
                  "CSV or Parquet");
    }
    for (size_t i = 0; i < columns.size(); ++i) {
      ARROW_RETURN_NOT_OK(columns[i].Survey(*batch->columns()[i], spool.rows() + 1));
    }
    ARROW_RETURN_NOT_OK(context.cancellation().Check());
    return spool.Put(*batch).status();
  }));
  for (const ColumnStyle& column : columns) column.Report(context);
  ARROW_ASSIGN_OR_RAISE(ZipWriter zip, ZipWriter::Make());
  ARROW_RETURN_NOT_OK(WriteFrame(zip));
  ARROW_RETURN_NOT_OK(WriteSheet(spool, columns, zip, context));
  ARROW_RETURN_NOT_OK(zip.Finish(out));
  return spool.rows();
}

}  // namespace lakefeed::files::xlsx
