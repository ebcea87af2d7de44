#pragma once

#include "absl/status/status.h"
#include "walpost/model/table.h"
#include "walpost/postgres/connection.h"

namespace walpost {

// Sets `table.money_digits`. It asks the server only if the table has a column of money.
absl::Status ReadMoneyDigits(Connection& connection, Table& table);

}  // namespace walpost
