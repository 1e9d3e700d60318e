#include "lakefeed/db/postgres/log/published_table.h"

#include <algorithm>
#include <utility>

#include "lakefeed/db/postgres/log/derivation.h"

namespace lakefeed::db::postgres {
namespace {

Status Refuse(const std::string& reason) {
  return Fail(ErrorKind::kUsage, "--detect log {}, or leave out --detect log", reason);
}

/// How a scan would have delivered a column that is stored as `stored`.
Selection FormerSelection(const arrow::DataType& stored) {
  static const std::map<arrow::Type::type, Wire> kWires = {
      {arrow::Type::BOOL, Wire::kBool},           {arrow::Type::INT16, Wire::kInt2},
      {arrow::Type::INT32, Wire::kInt4},          {arrow::Type::INT64, Wire::kInt8},
      {arrow::Type::FLOAT, Wire::kFloat4},        {arrow::Type::DOUBLE, Wire::kFloat8},
      {arrow::Type::DECIMAL128, Wire::kNumeric},  {arrow::Type::DATE32, Wire::kDate},
      {arrow::Type::TIMESTAMP, Wire::kTimestamp}, {arrow::Type::BINARY, Wire::kBytes},
      {arrow::Type::STRING, Wire::kText}};
  const bool is_array = stored.id() == arrow::Type::LIST;
  const auto wire = kWires.find(is_array ? stored.field(0)->type()->id() : stored.id());
  return {.wire = wire == kWires.end() ? Wire::kPrinted : wire->second, .is_array = is_array};
}

class Inspector {
 public:
  Inspector(Connection& connection, const Description& description, PublishedTable& table,
            const Cancellation& stop)
      : connection_(connection), description_(description), table_(table), stop_(stop) {}

  Status AddAttributes() {
    Names base_oids;
    for (const PgType& type : description_.types) base_oids.push_back(std::to_string(type.oid));
    ARROW_ASSIGN_OR_RAISE(const Rows rows,
                          connection_.Query(R"(
        SELECT a.atttypid, pg_catalog.format_type(($2::oid[])[row_number() OVER (ORDER BY attnum)], -1),
               CASE WHEN a.attcollation <> 0 THEN ' COLLATE ' || a.attcollation::regcollation END,
               pg_catalog.pg_get_expr(d.adbin, d.adrelid), a.xmin
        FROM pg_catalog.pg_attribute a
        LEFT JOIN pg_catalog.pg_attrdef d
          ON (d.adrelid, d.adnum) = (a.attrelid, a.attnum) AND a.attgenerated <> ''
        WHERE a.attrelid = $1 AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum)",
                                            {description_.oid, ArrayText(base_oids)}, stop_));
    for (int row = 0; row < rows.size(); ++row) {
      const Column& column = description_.relation.columns.at(row);
      table_.column_stamp += rows.Text(row, 4) + " ";
      table_.attributes.push_back({column.name, description_.types[row],
                                   static_cast<uint32_t>(rows.Integer(row, 0)), column.source_type,
                                   rows.Text(row, 1), rows.Text(row, 2), rows.Text(row, 3)});
    }
    for (const LogColumn& column : table_.request.columns) {
      const auto& [index, type] = column.scan;
      table_.selections.push_back(
          index == kFormerColumn
              ? FormerSelection(*type)
              : Select(Quote(table_.attributes[index].name), description_.types[index], *type));
    }
    return Status::OK();
  }

  // A partition's own replica identity decides what its changes carry, and whether they fail. One
  // that was detached for a while has a new row in pg_inherits.
  Status CheckMembers() {
    Names key;
    for (const int position : table_.request.key) {
      const Attribute& column = table_.attributes[table_.request.columns[position].scan.column];
      if (!column.generation.empty()) {
        return Refuse(
            fmt::format("cannot follow the generated key '{}'; give another --key", column.name));
      }
      key.push_back(column.name);
    }
    ARROW_ASSIGN_OR_RAISE(
        const Rows members,
        connection_.Query(R"(
        SELECT c.relname, c.oid::regclass, c.relkind, c.relpersistence = 'p',
               concat_ws(' ', c.oid, c.relfilenode, c.relreplident, identity.names,
                         ARRAY(SELECT xmin FROM pg_catalog.pg_inherits WHERE inhrelid = c.oid)),
               c.relreplident = 'f' OR identity.names IS NOT NULL, identity.names @> $2,
               EXISTS (SELECT FROM pg_catalog.pg_index i
                       WHERE i.indrelid = c.oid AND i.indisunique AND i.indimmediate
                         AND i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL
                         AND $2 @> ARRAY(
                           SELECT attname::text FROM pg_catalog.pg_attribute WHERE attrelid = c.oid
                             AND attnum = ANY ((i.indkey::int2[])[0 : i.indnkeyatts - 1]))),
               identity.generated, pg_catalog.pg_has_role(c.relowner, 'USAGE'),
               EXISTS (SELECT FROM pg_catalog.pg_index
                       WHERE indrelid = c.oid AND indisprimary AND indimmediate),
               c.relfilenode
        FROM pg_catalog.pg_class c, LATERAL (
          SELECT array_agg(a.attname::text ORDER BY a.attnum) AS names,
                 max(a.attgenerated::text) AS generated
          FROM pg_catalog.pg_attribute a
          WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
            AND (c.relreplident = 'f' OR EXISTS (
              SELECT FROM pg_catalog.pg_index i
              WHERE i.indrelid = c.oid AND i.indimmediate AND i.indisvalid
                AND CASE c.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident END
                AND a.attnum = ANY ((i.indkey::int2[])[0 : i.indnkeyatts - 1])))) AS identity
        WHERE c.oid = ANY ($1) ORDER BY c.oid <> $3, c.oid)",
                          {ArrayText(description_.member_oids), ArrayText(key), description_.oid},
                          stop_));
    if (table_.partitioned && !members.Flag(0, 10)) {
      return Refuse(
          "would make updates fail in new partitions, which get a replica identity only from a "
          "primary key that is not deferrable; add one");
    }
    table_.bare_name = members.Text(0, 0);
    if (!members.Flag(0, 9)) table_.caveat = "only its owner can add it to a publication";
    for (int row = 0; row < members.size(); ++row) {
      table_.fingerprint += members.Text(row, 4) + "\n";
      table_.storage_stamp += members.Text(row, 11) + " ";
      if (members.View(row, 2) != "p") ARROW_RETURN_NOT_OK(CheckLeaf(members, row, key));
    }
    return Status::OK();
  }

 private:
  Status CheckLeaf(const Rows& members, int row, const Names& key) {
    const std::string_view name = members.View(row, 1);
    if (!members.Flag(row, 3)) {
      return Refuse(
          fmt::format("cannot follow {0}, which is unlogged; run ALTER TABLE {0} SET "
                      "LOGGED",
                      name));
    }
    if (!members.Flag(row, 5)) {
      return Refuse(fmt::format(
          "would make updates and deletes of {0} fail, since it has no replica identity (if it is "
          "followed already, they fail now, until that is mended or you run lakefeed drop-slot); "
          "give it a "
          "primary key that is not deferrable, or run ALTER TABLE {0} REPLICA IDENTITY USING INDEX",
          name));
    }
    if (key.empty()) return Refuse("needs a key; give --key the columns of a unique index");
    if (!members.Flag(row, 6)) {
      return Refuse(fmt::format(
          "would not see the key ({}) of deleted rows, since it is not in the replica identity of "
          "{}; give another --key, set REPLICA IDENTITY FULL",
          Join(key), name));
    }
    // Without one, two rows can share a key in mid-transaction, and be mistaken for each other.
    if (!members.Flag(row, 7)) {
      return Refuse(fmt::format(
          "needs a unique index on ({}) of {} that is not deferrable; add one", Join(key), name));
    }
    if (connection_.server_version() < kGeneratedPublishedSince) return Status::OK();
    table_.identity_is_generated |= members.View(row, 8) == "s";
    if (members.View(row, 8) != "v") return Status::OK();
    return Refuse(fmt::format(
        "would make updates of {0} fail, since its replica identity has a virtual column; run "
        "ALTER TABLE {0} REPLICA IDENTITY DEFAULT",
        name));
  }

  Connection& connection_;
  const Description& description_;
  PublishedTable& table_;
  const Cancellation& stop_;
};

}  // namespace

bool PublishedTable::CanReadBinary() const {
  if (!derivation.sql.empty()) return false;
  for (size_t i = 0; i < selections.size(); ++i) {
    const int index = request.columns[i].scan.column;
    if (index != kFormerColumn && selections[i].expression != Quote(attributes[index].name))
      return false;
  }
  // The server sends every column, and fails at an array whose elements have no binary format.
  return std::ranges::none_of(
      attributes, [](const Attribute& column) { return column.type.wire == Wire::kPrinted; });
}

Result<LoggedTablePtr> DescribePublished(Connection& connection, const Subject& subject,
                                         const Description& description, const LogRequest& request,
                                         const Cancellation& stop) {
  if (subject.kind != 'r' && subject.kind != 'p') {
    return Refuse(
        fmt::format("cannot follow a {}; load the tables behind it", description.relation.kind));
  }
  if (description.member_oids.empty()) {
    return Refuse(
        "needs SELECT on the whole table, and all its partitions to be local; see to that");
  }
  if (!description.relation.key_spans_rows) {
    return Refuse("cannot follow a table that others inherit from; load those one by one");
  }
  auto table = std::make_shared<PublishedTable>();
  table->name = subject.name;
  table->oid = ParseNumber<uint32_t>(description.oid).value_or(0);
  table->partitioned = subject.kind == 'p';
  table->member_oids = description.member_oids;
  table->request = request;
  Inspector inspector(connection, description, *table, stop);
  ARROW_RETURN_NOT_OK(inspector.AddAttributes());
  ARROW_RETURN_NOT_OK(inspector.CheckMembers());
  table->derivation = PlanDerivation(*table);
  ARROW_RETURN_NOT_OK(CheckFilter(connection, *table, stop));
  return table;
}

}  // namespace lakefeed::db::postgres
