#include "lakefeed/db/sink.h"

#include "lakefeed/db/mysql/write/destination.h"
#include "lakefeed/db/postgres/write/destination.h"
#include "lakefeed/db/sink/table_sink.h"
#include "lakefeed/db/sqlite/write/destination.h"
#include "lakefeed/db/sqlserver/write/destination.h"

namespace lakefeed::db {
namespace {

Result<sink::DestinationPtr> Connect(const std::string& locator, const SinkOptions& options,
                                     const Cancellation& stop) {
  ARROW_ASSIGN_OR_RAISE(const Engine engine, EngineOf(locator));
  switch (engine) {
    case Engine::kPostgres:
      return postgres::OpenDestination(locator, options, stop);
    case Engine::kMysql:
      return mysql::OpenDestination(locator, options, stop);
    case Engine::kSqlite:
      return sqlite::OpenDestination(locator, options, stop);
    case Engine::kSqlServer:
      return sqlserver::OpenDestination(locator, options, stop);
    default:
      return Fail(ErrorKind::kUsage,
                  "odbc:// can only be a source; give the target as a postgresql://, "
                  "sqlserver://, mysql:// or sqlite:/// URL");
  }
}

}  // namespace

Result<std::unique_ptr<Sink>> OpenSink(const std::string& locator, const TableName& table,
                                       const SinkOptions& options, Context& context) {
  auto destination = Connect(ResolveLocator(locator), options, context.cancellation());
  ARROW_RETURN_NOT_OK(sink::Reworded(destination.status()));
  return sink::OpenTableSink(std::move(*destination), table, options.dry_run, context);
}

}  // namespace lakefeed::db
