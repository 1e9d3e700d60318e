#include "lakefeed/db/postgres/catalog.h"

#include <algorithm>
#include <utility>

#include "lakefeed/core/secrets.h"

namespace lakefeed::db::postgres {
namespace {

std::string_view KindName(char kind) {
  switch (kind) {
    case 'r':
      return "table";
    case 'p':
      return "partitioned table";
    case 'v':
      return "view";
    case 'm':
      return "materialized view";
    case 'f':
      return "foreign table";
    default:
      return "query";
  }
}

class Describer {
 public:
  Describer(Connection& connection, const Selector& selector, const Subject& subject,
            const Snapshot& snapshot, const Cancellation& stop)
      : connection_(connection),
        subject_(subject),
        snapshot_(snapshot),
        stop_(stop),
        shows_xmin_(selector.shows_row_version && (subject.kind == 'r' || subject.kind == 'p')) {
    description_.old_types = selector.old_types;
  }

  Result<Description> Describe() {
    relation().fingerprint = snapshot_.incarnation;
    if (subject_.name.empty()) {
      ARROW_RETURN_NOT_OK(AddQueryColumns());
    } else {
      ARROW_RETURN_NOT_OK(AddMembers());
      ARROW_RETURN_NOT_OK(AddTableColumns());
      ARROW_RETURN_NOT_OK(AddKey());
    }
    ARROW_RETURN_NOT_OK(AddTypeDefinitions());
    return std::move(description_);
  }

 private:
  Relation& relation() { return description_.relation; }

  Result<Rows> Query(const std::string& sql, const Names& parameters) {
    return connection_.Query(sql, parameters, stop_);
  }

  Status AddMembers() {
    ARROW_ASSIGN_OR_RAISE(const Rows members, Query(R"(
        WITH RECURSIVE member(oid) AS (
          SELECT $1::regclass::oid
          UNION SELECT inhrelid FROM pg_catalog.pg_inherits JOIN member ON inhparent = member.oid)
        SELECT c.oid, c.relkind, pg_catalog.pg_relation_size(c.oid), current_setting('block_size'),
               CASE WHEN c.relkind <> 'p' THEN greatest(c.reltuples, 0)::bigint END,
               CASE WHEN c.relkind = 'v' THEN pg_catalog.pg_get_viewdef(c.oid) END,
               (SELECT string_agg(concat_ws(' ', a.attnum, a.attname, a.atttypid, a.atttypmod,
                                            pg_catalog.pg_get_expr(d.adbin, d.adrelid)),
                                  ',' ORDER BY a.attnum)
                FROM pg_catalog.pg_attribute a
                LEFT JOIN pg_catalog.pg_attrdef d
                  ON (d.adrelid, d.adnum) = (a.attrelid, a.attnum) AND a.attgenerated <> ''
                WHERE a.attrelid = c.oid AND a.attnum > 0)
        FROM member JOIN pg_catalog.pg_class c USING (oid)
        ORDER BY c.oid <> $1::regclass, c.oid)",
                                                    {subject_.name}));
    if (members.size() == 0 || members.View(0, 1)[0] != subject_.kind) {
      return Fail(ErrorKind::kInterrupted, "it was replaced as the load began; run again");
    }
    description_.oid = members.Text(0, 0);
    bool local = subject_.wholly_readable;
    for (int row = 0; row < members.size(); ++row) {
      description_.member_oids.push_back(members.Text(row, 0));
      local &= Contains(std::string_view("rpm"), members.View(row, 1)[0]);
      description_.total_bytes += members.Integer(row, 2);
      description_.longest_member_pages = std::max(
          description_.longest_member_pages, members.Integer(row, 2) / members.Integer(row, 3));
      relation().estimated_rows += members.Integer(row, 4);
      relation().fingerprint += fmt::format("\n{} {} {}", members.View(row, 0),
                                            members.View(row, 5), members.View(row, 6));
    }
    relation().key_spans_rows = subject_.kind == 'p' || members.size() == 1;
    if (local) {
      relation().row_version = "xmin";
    } else {
      description_.member_oids.clear();
    }
    return Status::OK();
  }

  Status AddTableColumns() {
    ARROW_ASSIGN_OR_RAISE(const Rows columns, Query(R"(
        SELECT attname, atttypid, atttypmod, pg_catalog.format_type(atttypid, atttypmod),
               attnum < 0, attnum < 0 OR NOT attnotnull, attidentity <> '',
               CASE WHEN attgenerated = '' THEN pg_catalog.pg_get_expr(adbin, adrelid) END
        FROM pg_catalog.pg_attribute
        LEFT JOIN pg_catalog.pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
        WHERE attrelid = $1 AND (attnum > 0 OR attname = 'xmin' AND $2) AND NOT attisdropped
        ORDER BY attnum < 0, attnum)",
                                                    {description_.oid, shows_xmin_ ? "t" : "f"}));
    ARROW_RETURN_NOT_OK(AddColumns(columns));
    for (int row = 0; row < columns.size(); ++row) {
      Column& column = relation().columns[row];
      column.is_row_version = columns.Flag(row, 4);
      column.is_nullable = columns.Flag(row, 5);
      column.is_identity = columns.Flag(row, 6);
      if (!columns.View(row, 7).empty()) column.default_sql = columns.Text(row, 7);
    }
    return Status::OK();
  }

  Status AddQueryColumns() {
    ARROW_ASSIGN_OR_RAISE(const Rows shape,
                          Query(fmt::format("SELECT * FROM {} LIMIT 0", subject_.from), {}));
    Names names;
    Names oids;
    Names modifiers;
    for (int i = 0; i < PQnfields(shape.get()); ++i) {
      names.emplace_back(PQfname(shape.get(), i));
      oids.push_back(std::to_string(PQftype(shape.get(), i)));
      modifiers.push_back(std::to_string(PQfmod(shape.get(), i)));
    }
    ARROW_ASSIGN_OR_RAISE(const Rows columns,
                          Query(R"(
        SELECT name, type, modifier, pg_catalog.format_type(type, modifier)
        FROM unnest($1::text[], $2::oid[], $3::int[]) WITH ORDINALITY AS c(name, type, modifier, n)
        ORDER BY n)",
                                {ArrayText(names), ArrayText(oids), ArrayText(modifiers)}));
    return AddColumns(columns);
  }

  Status AddColumns(const Rows& columns) {
    TypeResolver resolver(connection_, snapshot_.money_scale, stop_);
    for (int row = 0; row < columns.size(); ++row) {
      ARROW_ASSIGN_OR_RAISE(PgType type,
                            resolver.Resolve(static_cast<uint32_t>(columns.Integer(row, 1)),
                                             static_cast<int32_t>(columns.Integer(row, 2))));
      if (description_.old_types) type = AsOldType(std::move(type));
      relation().columns.push_back({columns.Text(row, 0), columns.Text(row, 3), type.Natural(),
                                    type.is_unconstrained_numeric, type.is_character});
      relation().fingerprint += fmt::format("\n{} {}", columns.View(row, 0), columns.View(row, 3));
      description_.types.push_back(type);
      type_oids_.push_back(columns.Text(row, 1));
    }
    return Status::OK();
  }

  Status AddKey() {
    ARROW_ASSIGN_OR_RAISE(const Rows key, Query(R"(
        WITH best AS (
          SELECT (i.indkey::int2[])[0 : i.indnkeyatts - 1] AS columns
          FROM pg_catalog.pg_index i
          WHERE i.indrelid = $1 AND i.indisunique AND i.indisvalid AND i.indpred IS NULL
            AND i.indexprs IS NULL
            AND NOT EXISTS (SELECT FROM pg_catalog.pg_attribute a
                            WHERE a.attrelid = $1 AND NOT a.attnotnull
                              AND a.attnum = ANY ((i.indkey::int2[])[0 : i.indnkeyatts - 1]))
          ORDER BY i.indisprimary DESC, i.indnkeyatts, i.indexrelid LIMIT 1)
        SELECT a.attname
        FROM best, unnest(best.columns) WITH ORDINALITY AS k(attnum, n)
        JOIN pg_catalog.pg_attribute a ON a.attrelid = $1 AND a.attnum = k.attnum
        ORDER BY k.n)",
                                                {description_.oid}));
    for (int row = 0; row < key.size(); ++row) relation().key.push_back(key.Text(row, 0));
    return Status::OK();
  }

  // Renaming an enum's label, or altering a composite type, changes rows without updating them.
  // So does renaming whatever a regclass or the like refers to, which nothing here can notice.
  Status AddTypeDefinitions() {
    ARROW_ASSIGN_OR_RAISE(const Rows types, Query(R"(
        WITH RECURSIVE used(oid) AS (
          SELECT unnest($1::oid[])
          UNION
          SELECT part FROM used JOIN pg_catalog.pg_type t USING (oid), LATERAL (
            SELECT t.typbasetype UNION ALL SELECT t.typelem
            UNION ALL SELECT atttypid FROM pg_catalog.pg_attribute
                      WHERE attrelid = t.typrelid AND attnum > 0
            UNION ALL SELECT rngsubtype FROM pg_catalog.pg_range r
                      WHERE t.typtype = 'r' AND rngtypid = t.oid
                         OR t.typtype = 'm' AND to_jsonb(r) ->> 'rngmultitypid' = t.oid::text
          ) AS parts(part))
        SELECT t.oid < 16384 AND (t.typname LIKE 'reg%' OR t.typname = 'aclitem'),
               (SELECT array_agg(concat_ws(' ', e.oid, e.xmin, enumlabel) ORDER BY e.oid)
                FROM pg_catalog.pg_enum e WHERE enumtypid = t.oid),
               (SELECT array_agg(atttypid ORDER BY attnum)
                FROM pg_catalog.pg_attribute WHERE attrelid = t.typrelid AND attnum > 0)
        FROM used JOIN pg_catalog.pg_type t USING (oid) ORDER BY t.oid)",
                                                  {ArrayText(type_oids_)}));
    for (int row = 0; row < types.size(); ++row) {
      if (types.Flag(row, 0)) relation().row_version.clear();
      relation().fingerprint += fmt::format("\n{}{}", types.View(row, 1), types.View(row, 2));
    }
    return Status::OK();
  }

  Connection& connection_;
  const Subject& subject_;
  const Snapshot& snapshot_;
  const Cancellation& stop_;
  bool shows_xmin_;
  Description description_;
  Names type_oids_;
};

}  // namespace

Result<Description> DescribeSubject(Connection& connection, const Selector& selector,
                                    const Subject& subject, const Snapshot& snapshot,
                                    const Cancellation& stop) {
  ARROW_ASSIGN_OR_RAISE(Description description,
                        Describer(connection, selector, subject, snapshot, stop).Describe());
  Relation& relation = description.relation;
  relation.kind = KindName(subject.kind);
  relation.label = subject.name.empty() ? "the query" : subject.name;
  relation.identity =
      snapshot.database +
      (subject.name.empty() ? ": " + MaskPasswords(selector.query) : "." + subject.name);
  return description;
}

std::string ArrayText(const Names& elements) {
  std::string text = "{";
  for (const std::string& element : elements) {
    text += text.size() > 1 ? ",\"" : "\"";
    for (const char c : element) {
      if (c == '"' || c == '\\') text += '\\';
      text += c;
    }
    text += '"';
  }
  return text + "}";
}

Result<TableList> ReadTableList(Connection& connection, const Cancellation& stop) {
  // Sizes come from the catalog alone: measuring a file would wait for its table's lock.
  ARROW_ASSIGN_OR_RAISE(const Rows rows, connection.Query(R"(
      SELECT n.nspname, c.relname, c.relkind = 'v',
             pg_catalog.has_any_column_privilege(c.oid, 'SELECT')
               AND pg_catalog.has_schema_privilege(n.oid, 'USAGE'),
             greatest(c.reltuples, 0)::bigint, coalesce(current_schema(), 'public')
      FROM pg_catalog.pg_namespace n
      LEFT JOIN pg_catalog.pg_class c
        ON c.relnamespace = n.oid AND c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition
      WHERE n.nspname <> 'information_schema' AND n.nspname !~ '^pg_')",
                                                          {}, stop));
  TableList list{.default_schema = rows.size() > 0 ? rows.Text(0, 5) : "public"};
  for (int row = 0; row < rows.size(); ++row) {
    list.schemas.push_back(rows.Text(row, 0));
    if (rows.IsNull(row, 1)) continue;
    list.tables.push_back({.name = {rows.Text(row, 0), rows.Text(row, 1)},
                           .is_view = rows.Flag(row, 2),
                           .is_readable = rows.Flag(row, 3),
                           .estimated_rows = rows.Integer(row, 4)});
  }
  return list;
}

}  // namespace lakefeed::db::postgres
