"""Count tables, Naive Bayes and Autoclass. Nothing here knows of files, clocks, config or Kafka."""
