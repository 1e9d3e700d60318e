#include "lakefeed/db/postgres/log/publication.h"

#include <algorithm>

namespace lakefeed::db::postgres {
namespace {

std::string OidsOf(std::span<const LoggedTablePtr> tables) {
  Names oids;
  for (const LoggedTablePtr& table : tables)
    oids.push_back(std::to_string(As<PublishedTable>(*table).oid));
  return ArrayText(oids);
}

}  // namespace

Result<bool> Publication::Include(std::span<const LoggedTablePtr> tables) {
  ARROW_ASSIGN_OR_RAISE(
      const Rows found,
      connection_.Query("SELECT to_jsonb(p) FROM pg_catalog.pg_publication p WHERE pubname = $1",
                        {name_}, stop_));
  const bool exists = found.size() > 0;
  if (exists) ARROW_RETURN_NOT_OK(CheckSettings(tables, ParseJson(found.View(0, 0))));
  ARROW_ASSIGN_OR_RAISE(Names coverage, Coverage(tables));
  Names missing;
  for (size_t i = 0; i < tables.size(); ++i) {
    const std::string only = "ONLY " + tables[i]->name;
    if (coverage[i].empty() && !Contains(missing, only)) missing.push_back(only);
  }
  if (missing.empty()) return false;
  ARROW_RETURN_NOT_OK(Alter(
      exists ? fmt::format("ALTER PUBLICATION {} ADD TABLE {}", Quote(name_), Join(missing))
             : fmt::format("CREATE PUBLICATION {} FOR TABLE {} WITH (publish_via_partition_root{})",
                           Quote(name_), Join(missing),
                           connection_.server_version() >= kGeneratedPublishedSince
                               ? ", publish_generated_columns = stored"
                               : "")));
  ARROW_ASSIGN_OR_RAISE(coverage, Coverage(tables));
  for (size_t i = 0; i < tables.size(); ++i) {
    if (!coverage[i].empty()) continue;
    return Fail(ErrorKind::kUsage,
                "the publication {} sends only a part of {}, or sends it as its parent; give that "
                "table another --slot",
                name_, tables[i]->name);
  }
  return !exists;
}

Status Publication::CheckSettings(std::span<const LoggedTablePtr> tables,
                                  const Json& settings) const {
  const auto is_on = [&](const char* setting) { return BoolMember(settings, setting) == true; };
  std::string_view wanted;
  for (const LoggedTablePtr& logged : tables) {
    const auto& table = As<PublishedTable>(*logged);
    if (table.partitioned && !is_on("pubviaroot")) wanted = "publish_via_partition_root";
    if (table.identity_is_generated && StringMember(settings, "pubgencols") != "s")
      wanted = "publish_generated_columns = stored";
  }
  if (!std::ranges::all_of(std::array{"pubinsert", "pubupdate", "pubdelete", "pubtruncate"}, is_on))
    wanted = "publish = 'insert, update, delete, truncate'";
  if (wanted.empty()) return Status::OK();
  return Fail(ErrorKind::kUsage,
              "the publication {0} leaves changes out; run ALTER PUBLICATION {0} SET ({1}), or "
              "give another --slot",
              name_, wanted);
}

// Altering a publication gives its row a new xmin, and adding a table again gives that a new row.
Result<Names> Publication::Coverage(std::span<const LoggedTablePtr> tables) {
  ARROW_ASSIGN_OR_RAISE(const Rows rows, connection_.Query(R"(
      WITH published AS MATERIALIZED (
        SELECT c.oid FROM pg_catalog.pg_publication_tables t
        JOIN pg_catalog.pg_namespace n ON n.nspname = t.schemaname
        JOIN pg_catalog.pg_class c ON (c.relnamespace, c.relname) = (n.oid, t.tablename)
        WHERE t.pubname = $1)
      SELECT CASE WHEN wanted.oid IN (TABLE published) AND to_jsonb(r) ->> 'prqual' IS NULL
                   AND to_jsonb(r) ->> 'prattrs' IS NULL
                  THEN concat_ws(' ', p.oid, p.xmin, r.oid, wanted.oid) END
      FROM unnest($2::oid[]) WITH ORDINALITY AS wanted(oid, n)
      LEFT JOIN pg_catalog.pg_publication p ON p.pubname = $1
      LEFT JOIN pg_catalog.pg_publication_rel r ON (r.prpubid, r.prrelid) = (p.oid, wanted.oid)
      ORDER BY n)",
                                                           {name_, OidsOf(tables)}, stop_));
  Names coverage;
  for (int row = 0; row < rows.size(); ++row) coverage.push_back(rows.Text(row, 0));
  return coverage;
}

Result<Names> Publication::OtherTables(std::span<const LoggedTablePtr> tables) {
  ARROW_ASSIGN_OR_RAISE(const Rows rows, connection_.Query(R"(
      SELECT pg_catalog.format('%I.%I', n.nspname, c.relname)
      FROM pg_catalog.pg_publication p
      JOIN pg_catalog.pg_publication_rel r ON r.prpubid = p.oid
      JOIN pg_catalog.pg_class c ON c.oid = r.prrelid
      JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
      WHERE p.pubname = $1 AND c.oid <> ALL ($2::oid[]) ORDER BY 1)",
                                                           {name_, OidsOf(tables)}, stop_));
  Names names;
  for (int row = 0; row < rows.size(); ++row) names.push_back(rows.Text(row, 0));
  return names;
}

Result<bool> Publication::Exclude(const std::string& table, std::chrono::seconds patience) {
  ARROW_ASSIGN_OR_RAISE(const Subject subject, FindSubject(connection_, {.table = table}, stop_));
  ARROW_ASSIGN_OR_RAISE(const Names members, OtherTables({}));
  if (!Contains(members, subject.name)) return false;
  ARROW_RETURN_NOT_OK(
      Alter(fmt::format("ALTER PUBLICATION {} DROP TABLE ONLY {}", Quote(name_), subject.name),
            patience));
  return true;
}

Result<bool> Publication::Drop() {
  ARROW_ASSIGN_OR_RAISE(
      const Rows found,
      connection_.Query("SELECT FROM pg_catalog.pg_publication WHERE pubname = $1", {name_},
                        stop_));
  if (found.size() == 0) return false;
  ARROW_RETURN_NOT_OK(Alter("DROP PUBLICATION " + Quote(name_)));
  return true;
}

Result<std::string> Publication::Comment() {
  ARROW_ASSIGN_OR_RAISE(const Rows found, connection_.Query(R"(
      SELECT pg_catalog.obj_description(oid, 'pg_publication')
      FROM pg_catalog.pg_publication WHERE pubname = $1)",
                                                            {name_}, stop_));
  return found.size() > 0 ? found.Text(0, 0) : "";
}

Status Publication::SetComment(const std::string& text) {
  ARROW_ASSIGN_OR_RAISE(const std::string literal, connection_.Literal(text));
  return Alter(fmt::format("COMMENT ON PUBLICATION {} IS {}", Quote(name_), literal));
}

Status Publication::Alter(const std::string& statement, std::chrono::seconds patience) {
  const Status status = connection_.Execute(
      fmt::format("SET TRANSACTION READ WRITE; SET LOCAL lock_timeout = '{}s'; {}",
                  patience.count(), statement),
      stop_);
  if (!IsKind(status, ErrorKind::kUsage)) return status;
  return Fail(ErrorKind::kUsage,
              "{}; this takes CREATE on the database and ownership of the tables, so grant those, "
              "or have the owner run: {}",
              status.message().substr(0, status.message().find("; ")), statement);
}

}  // namespace lakefeed::db::postgres
