"""The drill `schema-change`: seeded, random administration of real servers under write load.

A seed fixes a scenario and every statement that is run, whatever the relay does. The steps
(`*_steps.py`) administer the tables of an `Application`, which notes each write in a `Ledger`. An
`Operator` attends to the relay's stops and holds, and `checker.py` compares the ledger with Kafka.
"""
