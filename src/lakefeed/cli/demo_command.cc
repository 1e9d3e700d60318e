#include <cstdlib>
#include <filesystem>

#include "lakefeed/cli/command.h"
#include "lakefeed/cli/reports.h"
#include "lakefeed/core/calendar.h"
#include "lakefeed/db/sqlite/database.h"
#include "lakefeed/history/read.h"

namespace lakefeed::cli {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMaxRows = 20;

/// Plays a short story in a folder, printing each step as the command that a user would type.
class Demo {
 public:
  Demo(const fs::path& folder, Invocation& call)
      : database_path_(folder / "shop.db"), target_(folder / "lake" / "products"), call_(call) {}

  Status Play() {
    Say("A shop keeps its products in SQLite.");
    ARROW_RETURN_NOT_OK(
        Execute({"CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT, price DECIMAL(8,2))",
                 "INSERT INTO products VALUES (1, 'kettle', 39.90), (2, 'teapot', 24.50), (3, "
                 "'mug', 8.00)"}));
    Say("\nThe first load copies the table.");
    ARROW_ASSIGN_OR_RAISE(const history::LoadResult first, Load());
    Say("\nThen one product is added, one changes its price, and one is deleted.");
    ARROW_RETURN_NOT_OK(Execute({"INSERT INTO products VALUES (4, 'tray', 15.00)",
                                 "UPDATE products SET price = 34.90 WHERE id = 1",
                                 "DELETE FROM products WHERE id = 3"}));
    Say("\nThe next load appends only that, and the one after it finds nothing to do.");
    ARROW_RETURN_NOT_OK(Load());
    ARROW_RETURN_NOT_OK(Load());
    Say("\nThe history has the insert (4), the update (1) and the delete (3).");
    ARROW_RETURN_NOT_OK(Show("", {}));
    Say("\nWhat is there now?");
    ARROW_RETURN_NOT_OK(Show(" --current", {.current = true}));
    Say("\nAnd what was there before?");
    const int64_t then = first.timestamp_micros.value_or(0);
    ARROW_RETURN_NOT_OK(Show(" --as-of " + FormatInstant(then), {.as_of_micros = then}));
    if (call_.json) Print(DumpJson({{"loads", loads_}}) + "\n");
    return Status::OK();
  }

 private:
  void Say(std::string_view line) const {
    if (!call_.json) Print(fmt::format("{}\n", line));
  }

  Status Execute(const Names& statements) const {
    using db::sqlite::Database;
    ARROW_ASSIGN_OR_RAISE(
        const Database database,
        Database::Open(database_path_, Database::Access::kCreate, call_.context.cancellation()));
    for (const std::string& statement : statements) {
      Say("sqlite> " + statement + ";");
      ARROW_RETURN_NOT_OK(database.Query(statement));
    }
    return Status::OK();
  }

  Result<history::LoadResult> Load() {
    Say("$ lakefeed load sqlite:///shop.db products lake/products");
    ARROW_ASSIGN_OR_RAISE(
        history::LoadResult result,
        history::Load({.source = database_path_, .selector = {"products"}, .target = target_},
                      call_.context));
    Say(Strip(Summary(result)));
    loads_.push_back(ToJson(result));
    return result;
  }

  Status Show(const std::string& flags, const history::ReadOptions& options) const {
    Say("$ lakefeed read lake/products" + flags);
    ARROW_ASSIGN_OR_RAISE(const delta::Table table, delta::Table::Open(target_.string()));
    ARROW_ASSIGN_OR_RAISE(const history::RowSource rows,
                          history::Read(table, options, call_.context));
    ARROW_ASSIGN_OR_RAISE(const std::string text, RowsAsTable(*rows.open(), kMaxRows));
    Say(Strip(text, "\n"));
    return Status::OK();
  }

  fs::path database_path_;
  fs::path target_;
  Invocation& call_;
  Json loads_ = Json::array();
};

Result<int> RunDemo(Invocation& call) {
  const auto kept = StringMember(call.arguments, "folder");
  std::string folder = kept.value_or(fs::temp_directory_path() / "lakefeed-demo-XXXXXX");
  if (kept) {
    fs::create_directories(folder);
    if (!fs::is_empty(folder))
      return Fail(ErrorKind::kUsage, "{} is not empty; give a new folder", folder);
  } else if (mkdtemp(folder.data()) == nullptr) {
    return Fail(ErrorKind::kFailed, "cannot create {}; check TMPDIR", folder);
  }
  const Status status = Demo(folder, call).Play();
  if (!kept) fs::remove_all(folder);
  ARROW_RETURN_NOT_OK(status);
  return 0;
}

}  // namespace

Command DemoCommand() {
  return {"demo",
          "Load a small shop, change it, load it again, and show the history",
          {Positional("FOLDER", "Keep the database and the table here, to explore them")},
          {"lakefeed demo", "lakefeed demo playground"},
          RunDemo};
}

}  // namespace lakefeed::cli
