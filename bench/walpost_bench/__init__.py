"""Measures walpost beside Debezium and pg_recvlogical, on the same WAL and the same broker."""
