#include "lakefeed/files/xlsx/workbook.h"

#include <filesystem>
#include <map>
#include <utility>

#include "lakefeed/files/xlsx/cells.h"

namespace lakefeed::files::xlsx {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxTextBytes = 4 * kMiB;
constexpr size_t kMaxListBytes = 64 * kMiB;

/// Bounds what the lists of parts, sheets and styles take in memory.
class Tally {
 public:
  Status Add(size_t text_bytes) {
    constexpr size_t kEntryBytes = 64;
    bytes_ += kEntryBytes + text_bytes;
    if (bytes_ <= kMaxListBytes) return Status::OK();
    return Fail(ErrorKind::kData, "it has more sheets or styles than a workbook can");
  }

 private:
  size_t bytes_ = 0;
};

struct Link {
  std::string kind;  ///< The last word of its type, such as "worksheet".
  std::string part;
};

using Links = std::map<std::string, Link, std::less<>>;

/// By their ids. An empty `owner` is the package itself.
Result<Links> ReadLinks(const InputFile& file, const fs::path& owner) {
  Links links;
  Tally tally;
  const auto start = [&](const Element& element) {
    if (element.name != "Relationship") return Status::OK();
    const std::string_view type = element["Type"];
    const std::string_view target = element["Target"];
    const fs::path part = owner.parent_path() / DecodedUrl(target);
    links[std::string(element["Id"])] = {std::string(type.substr(type.rfind('/') + 1)),
                                         part.lexically_normal().relative_path().string()};
    return tally.Add(element["Id"].size() + type.size() + part.native().size());
  };
  const fs::path list = owner.parent_path() / "_rels" / (owner.filename().string() + ".rels");
  ARROW_RETURN_NOT_OK(XmlPart::Parse(file, list.string(), {start}));
  return links;
}

/// Empty if there is none.
std::string PartOfKind(const Links& links, std::string_view kind) {
  for (const auto& [id, link] : links) {
    if (link.kind == kind) return link.part;
  }
  return "";
}

Result<std::string> MainPart(const InputFile& file) {
  ARROW_ASSIGN_OR_RAISE(const auto list, ZipMember::Open(file.raw(), "_rels/.rels"));
  ARROW_ASSIGN_OR_RAISE(const Links links, list ? ReadLinks(file, "") : Links());
  const std::string part = PartOfKind(links, "officeDocument");
  if (!part.empty() && !Lower(part).ends_with(".bin")) return part;
  return Fail(ErrorKind::kUsage,
              "it is a zip archive, but not an .xlsx workbook; save it as one, or unpack it");
}

Status ChooseSheet(Workbook& book, const std::string& main, const Links& links,
                   const std::optional<std::string>& wanted, Context& context) {
  Names names;
  Names parts;
  std::optional<int> first_visible;
  Tally tally;
  const auto start = [&](const Element& element) {
    if (element.name == "workbookPr" && element.parent == "workbook") {
      book.counts_from_1904 = element["date1904"] == "1" || element["date1904"] == "true";
    }
    const auto link = element.name == "sheet" ? links.find(element["id"]) : links.end();
    if (link == links.end() || link->second.kind != "worksheet") return Status::OK();
    const bool visible = element["state"].empty() || element["state"] == "visible";
    if (visible && !first_visible) first_visible = static_cast<int>(names.size());
    AppendUnescaped(element["name"], names.emplace_back());
    parts.push_back(link->second.part);
    return tally.Add(names.back().size() + parts.back().size());
  };
  ARROW_RETURN_NOT_OK(XmlPart::Parse(book.file, main, {start}));
  if (names.empty()) return Fail(ErrorKind::kUsage, "it has no sheet of cells");
  const std::optional<int> chosen = wanted ? FindName(names, *wanted) : first_visible.value_or(0);
  if (!chosen) {
    return Fail(ErrorKind::kUsage, "it has no sheet '{}'; its sheets are {}",
                Excerpt(wanted.value_or("")), Printable(Utf8Prefix(Join(names), kKiB)));
  }
  book.sheet_name = names[*chosen];
  book.sheet_part = parts[*chosen];
  if (!wanted && names.size() > 1) {
    context.Notice(fmt::format("of {} sheets, only '{}' is read; --sheet names another",
                               names.size(), Excerpt(book.sheet_name)));
  }
  return Status::OK();
}

Shown BuiltInFormat(int id) {
  const auto among = [id](int first, int last) { return id >= first && id <= last; };
  if (id == 22 || id == 77) return Shown::kDateTime;
  if (id == 46 || id == 79) return Shown::kElapsed;
  if (among(18, 21) || among(32, 35) || among(45, 47) || among(75, 80)) return Shown::kClock;
  // The later ranges are those of East Asian and Thai editions.
  const bool date = among(14, 17) || among(27, 36) || among(50, 58) || among(71, 81);
  return date ? Shown::kDate : Shown::kNumber;
}

/// Looks at the letters of a format's first section that stand for parts of a time.
Shown CustomFormat(std::string_view format) {
  const std::string code = ReplaceAll(Lower(format), "general", "");
  std::string letters;
  for (size_t at = 0; at < code.size() && code[at] != ';'; ++at) {
    const char c = code[at];
    if (c == '\\' || c == '_' || c == '*') {
      ++at;
    } else if (c == '"' || c == '[') {
      const size_t end = std::min(code.find(c == '"' ? '"' : ']', at + 1), code.size());
      const std::string_view inside = std::string_view(code).substr(at + 1, end - at - 1);
      if (c == '[' && !inside.empty() && Strip(inside, "hms").empty()) return Shown::kElapsed;
      at = end;
    } else {
      letters += c;
    }
  }
  const auto has = [&](const char* any) { return letters.find_first_of(any) != std::string::npos; };
  if (has("hs")) return has("yd") ? Shown::kDateTime : Shown::kClock;
  return has("ymd") ? Shown::kDate : Shown::kNumber;
}

Status ReadStyles(Workbook& book, const std::string& part) {
  std::map<int, Shown> custom;
  std::vector<int> formats;
  Tally tally;
  const auto start = [&](const Element& element) {
    const int id = ParseNumber<int>(element["numFmtId"]).value_or(0);
    if (element.name == "numFmt" && element.parent == "numFmts") {
      custom[id] = CustomFormat(element["formatCode"]);
    } else if (element.name == "xf" && element.parent == "cellXfs") {
      formats.push_back(id);
    } else {
      return Status::OK();
    }
    return tally.Add(0);
  };
  ARROW_RETURN_NOT_OK(XmlPart::Parse(book.file, part, {start}));
  for (const int id : formats) {
    book.styles.push_back(custom.contains(id) ? custom[id] : BuiltInFormat(id));
  }
  return Status::OK();
}

Status ReadStrings(Workbook& book, const std::string& part) {
  std::string whole;
  const auto end = [&](const Element& element, std::string_view text) {
    if (element.name != "si") return CollectText(element, text, whole);
    return book.strings->Add(std::exchange(whole, ""));
  };
  return XmlPart::Parse(book.file, part, {[](const Element&) { return Status::OK(); }, end});
}

}  // namespace

Status CollectText(const Element& element, std::string_view text, std::string& out) {
  if (element.name == "t" && element.parent != "rPh") AppendUnescaped(text, out);
  if (out.size() <= kMaxTextBytes) return Status::OK();
  return Fail(ErrorKind::kData, "it has a text of over 4 MB, which no cell can hold");
}

Result<std::shared_ptr<Workbook>> OpenWorkbook(const InputFile& file, const InputOptions& options,
                                               Context& context) {
  auto book = std::make_shared<Workbook>();
  book->file = file;
  book->strings = std::make_unique<SharedStrings>(options.budget.spill_bytes());
  ARROW_ASSIGN_OR_RAISE(const std::string main, MainPart(file));
  ARROW_ASSIGN_OR_RAISE(const Links links, ReadLinks(file, main));
  ARROW_RETURN_NOT_OK(ChooseSheet(*book, main, links, options.sheet, context));
  if (const std::string part = PartOfKind(links, "styles"); !part.empty()) {
    ARROW_RETURN_NOT_OK(ReadStyles(*book, part));
  }
  if (const std::string part = PartOfKind(links, "sharedStrings"); !part.empty()) {
    ARROW_RETURN_NOT_OK(ReadStrings(*book, part));
  }
  return book;
}

}  // namespace lakefeed::files::xlsx
