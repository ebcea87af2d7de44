#include "walpost/postgres/row_order.h"

#include "absl/strings/str_cat.h"
#include "walpost/base/status.h"

namespace walpost {
namespace {

// A sequence with a cache hands out its numbers in a different order in each session.
constexpr char kOrderColumnsQuery[] = R"sql(
  SELECT attname, t.typcategory, t.oid = 'timestamptz'::regtype AS zoned,
         t.oid IN ('timestamptz'::regtype, 'timestamp'::regtype) AS is_time,
         t.oid IN ('int4'::regtype, 'int8'::regtype) AND EXISTS (
           SELECT FROM pg_depend d JOIN pg_sequence s ON s.seqrelid = d.objid
           WHERE d.classid = 'pg_class'::regclass AND d.refobjid = attrelid AND d.refobjsubid = attnum
             AND seqcache = 1 AND seqincrement > 0 AND NOT seqcycle) AS counts
  FROM pg_attribute a JOIN pg_type declared ON declared.oid = atttypid
  JOIN pg_type t ON t.oid = coalesce(nullif(declared.typbasetype, 0), atttypid)
  WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum DESC)sql";

}  // namespace

absl::StatusOr<RowOrder> RowOrder::Read(Connection& connection, const Settings& settings,
                                        const CatalogTable& table) {
  ASSIGN_OR_RETURN(const Rows rows,
                   connection.Query(kOrderColumnsQuery, {absl::StrCat(table.oid)}));
  const std::string& named = settings.outbox.time_column;
  RowOrder order;
  for (int i = 0; i < rows.size(); ++i) {
    const std::string name = rows.Text(i, "attname");
    const std::string category = rows.Text(i, "typcategory");
    const bool is_time = rows.Boolean(i, "is_time");
    if (is_time && name == (named.empty() ? "created_at" : named)) {
      order.time_column = QuoteIdentifier(name);
      order.time_has_zone = rows.Boolean(i, "zoned");
    }
    if (rows.Boolean(i, "counts")) order.sequence_column = QuoteIdentifier(name);
    order.has_published_at |= name == kPublishedAtColumn && is_time;
    order.has_attempts |= name == "publish_attempts" && category == "N";
    order.has_last_error |= name == "last_error" && category == "S";
  }
  return order;
}

std::string RowOrder::PendingRowsClause() const {
  const std::string& first = sequence_column.empty() ? time_column : sequence_column;
  // Rows of one transaction share now(), so the statement that wrote them breaks the tie. Noting a
  // failure rewrites a row, but only one that was next in line.
  return absl::StrCat(" WHERE ", kPublishedAtColumn, " IS NULL ORDER BY ", first,
                      first.empty() ? "" : ", ", NotAttempted(), NotAttempted().empty() ? "" : ", ",
                      "cmin::text::int8, ctid");
}

std::string RowOrder::NotAttempted() const {
  return has_attempts     ? "(publish_attempts > 0 IS NOT TRUE)"
         : has_last_error ? "(last_error IS NULL)"
                          : "";
}

}  // namespace walpost
