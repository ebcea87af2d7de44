#include "walpost/postgres/money_digits.h"

#include "absl/algorithm/container.h"
#include "walpost/base/status.h"

namespace walpost {
namespace {

// Our sessions set lc_monetary to C, so that money is printed in one way. This goes back to the
// database's own setting for as long as it takes to convert one value.
constexpr char kMoneyDigitsQuery[] = R"sql(
  WITH own AS MATERIALIZED (
    SELECT setting AS ours, set_config('lc_monetary', reset_val, true) AS locale
    FROM pg_settings WHERE name = 'lc_monetary'),
  converted AS MATERIALIZED (SELECT ours, scale(length(locale)::money::numeric) AS digits FROM own)
  SELECT digits, set_config('lc_monetary', ours, true) FROM converted)sql";

bool HoldsMoney(const Column& column) {
  const TypeInfo* type = column.type.get();
  while (type->base != nullptr) type = type->base.get();
  return type->name == "money";
}

}  // namespace

absl::Status ReadMoneyDigits(Connection& connection, Table& table) {
  if (absl::c_none_of(table.columns, HoldsMoney)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Rows rows, connection.Query(kMoneyDigitsQuery));
  table.money_digits = static_cast<int>(rows.Integer(0, "digits"));
  return absl::OkStatus();
}

}  // namespace walpost
