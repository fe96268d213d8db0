"""Apache Kafka and Redis as local processes, for tests, benchmarks and `make up`."""
