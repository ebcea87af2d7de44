"""Runs walpost and real Debezium on the same rows, and compares what reaches Kafka.

Debezium's output is kept in recorded/. After changing or adding a case, record it again:

    tools/python -m tests.system.differential.record [CASE...]
"""
