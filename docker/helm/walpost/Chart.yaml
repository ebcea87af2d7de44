apiVersion: v2
name: walpost
description: Relays PostgreSQL's changes to Kafka, from Debezium's connector configs
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
