#include <gtest/gtest.h>

#include "walpost/postgres/connection.h"

namespace walpost {
namespace {

// One column, "n", with 7 and NULL.
Rows SevenAndNull() {
  PGresult* result = PQmakeEmptyPGresult(nullptr, PGRES_TUPLES_OK);
  char name[] = "n";
  char seven[] = "7";
  PGresAttDesc column = {.name = name};
  PQsetResultAttrs(result, 1, &column);
  PQsetvalue(result, 0, 0, seven, 1);
  PQsetvalue(result, 1, 0, nullptr, -1);
  return Rows(result);
}

TEST(RowsTest, NullReadsAsZero) {
  const Rows rows = SevenAndNull();
  EXPECT_EQ(rows.Integer(0, "n"), 7);
  EXPECT_EQ(rows.Integer(1, "n"), 0);
  EXPECT_TRUE(rows.IsNull(1, "n"));
  EXPECT_FALSE(rows.Has("m"));
}

TEST(RowsDeathTest, WhatTheResultLacksCannotBeRead) {
  const Rows rows = SevenAndNull();
  EXPECT_DEATH(rows.Integer(0, "m"), "the column m in row 0");
  EXPECT_DEATH(rows.IsNull(2, "n"), "the column n in row 2");
}

}  // namespace
}  // namespace walpost
