#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "lakefeed/db/change_log.h"
#include "lakefeed/db/postgres/catalog.h"

namespace lakefeed::db::postgres {

constexpr int kGeneratedPublishedSince = 180'000;

/// A column of the table as it is now.
struct Attribute {
  std::string name;
  PgType type;
  uint32_t declared_oid = 0;
  std::string declared_type;  ///< As SQL, like the next three.
  std::string base_type;      ///< Without domains and modifiers.
  std::string collation;      ///< A COLLATE clause, or empty.
  std::string generation;     ///< Empty unless it is a generated column.
};

/// What the server has to compute from a change's other values.
struct Derivation {
  std::vector<int> outputs;  ///< Positions in the request.
  std::vector<int> inputs;   ///< Positions among the attributes.
  std::vector<int> filter_inputs;
  /// Takes a text array for each input, and gives the outputs and then whether the filter holds.
  /// Empty if there is nothing to compute.
  std::string sql;
};

struct PublishedTable : LoggedTable {
  uint32_t oid = 0;
  std::string bare_name;
  bool partitioned = false;
  Names member_oids;
  /// Its updates fail under a publication that leaves out generated columns.
  bool identity_is_generated = false;
  std::vector<Attribute> attributes;
  LogRequest request;
  std::vector<Selection> selections;  ///< As a scan would ask for the request's columns.
  Derivation derivation;

  /// Whether all that is needed of a change can be decoded from the binary format.
  bool CanReadBinary() const;
};

/// Refuses a table whose changes cannot be followed exactly, or that publishing would harm.
Result<LoggedTablePtr> DescribePublished(Connection& connection, const Subject& subject,
                                         const Description& description, const LogRequest& request,
                                         const Cancellation& stop);

}  // namespace lakefeed::db::postgres
