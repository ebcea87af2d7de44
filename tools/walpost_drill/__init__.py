"""Fault drills: break real servers under load, then check what reached Kafka."""
