groups:
  - name: streamnb
    rules:
      - alert: StreamnbDown
        # Scraping by annotation gives a pod's own labels, and a job that all pods share.
        expr: up{job="streamnb"} == 0 or up{app="streamnb"} == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "streamnb doesn't answer scrapes."
          action: "Read its last log lines and restart it. Mail passes unmarked meanwhile, and Kafka input waits."
      - alert: StreamnbNotReady
        expr: streamnb_ready == 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "streamnb can't learn."
          action: "GET /readyz names the cause: the broker, the disk, or a journal entry from a newer release."
      - alert: StreamnbInputLag
        expr: sum by (instance) (streamnb_consumer_lag) > 10000
        for: 10m
        labels: {severity: page}
        annotations:
          summary: "Kafka input is piling up."
          action: "If fold lag is low, add replicas, up to one for each partition. If one partition alone lags, restart its replica."
      - alert: StreamnbFoldLag
        expr: streamnb_fold_lag > 100
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "This replica scores with a stale model."
          action: "Lower sample_rate or the rate of labels, or give the replica a faster core."
      - alert: StreamnbDeadLetters
        expr: sum by (instance, cause) (increase(streamnb_dead_letters_total[10m])) > 10
        for: 1m
        labels: {severity: ticket}
        annotations:
          summary: "Records are being refused."
          action: "Read the dead-letter topic: each letter has the cause and the record's offset."
      - alert: StreamnbSnapshotOld
        expr: time() - streamnb_snapshot_timestamp_seconds > 1800 and streamnb_entries_since_snapshot > 0
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "Snapshots aren't being written, so the journal grows and a restart is slow."
          action: "Free space in the state folder. The log has the error."
      - alert: StreamnbAccuracyLow
        # The estimate allows for labels that come from review, or only for mistakes. accuracy_ratio doesn't.
        expr: streamnb_feed_accuracy_ratio < 0.8
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "Fewer than 80% of recent predictions were right."
          action: "streamnb status has each class's precision and recall. Label more of the weakest."
      - alert: StreamnbModelUnhealthy
        # A shadow answers nobody, so it pages nobody.
        expr: streamnb_model_healthy == 0 unless on (instance, model) streamnb_model_info{shadows!=""}
        for: 15m
        labels: {severity: page}
        annotations:
          summary: "The model {{ $labels.model }} is much worse than it was, or wrong on most of its feed."
          action: "streamnb status says why. If a teacher is at fault, use streamnb undo. For lasting change, promote a shadow with a half_life."
      - alert: StreamnbClassDrift
        expr: streamnb_class_drift == 1
        for: 1m
        labels: {severity: ticket}
        annotations:
          summary: "The model {{ $labels.model }} misses far more of the class {{ $labels.label }} than it did."
          action: "Read that class's latest messages in the history, and check their labels. The alert ends when its recall is back."
      - alert: StreamnbDrift
        expr: streamnb_drift == 1
        for: 1m
        labels: {severity: ticket}
        annotations:
          summary: "Error has risen, or messages fit the clusters worse."
          action: "Run streamnb clusters to see what is new, and label it. For lasting change, use a model with a half_life."
      - alert: StreamnbModelMisconfigured
        expr: streamnb_model_warnings > 0
        for: 1h
        labels: {severity: ticket}
        annotations:
          summary: "The model {{ $labels.model }} lacks its positive class, or has begun to get attributes that it had never seen."
          action: "streamnb status says which. Correct positive or [fields] in the config, unless the new attributes are meant."
      - alert: StreamnbNoLabels
        expr: time() - streamnb_last_label_timestamp_seconds > 3 * 86400
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "No label has come for three days."
          action: "Check the feedback path: the label producer, or Dovecot's sieve log."
      - alert: StreamnbVocabularyFull
        expr: streamnb_vocabulary_features / streamnb_vocabulary_limit_features > 0.89
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "Rare features are being evicted."
          action: "Harmless while accuracy holds. If it falls, raise max_features."
      - alert: StreamnbFeedStalled
        expr: streamnb_stalled_seconds > 60
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "Kafka has work waiting, and this replica does none of it."
          action: "GET /readyz gives the last failure: look at quotas, permissions and the output topics' settings."
      - alert: StreamnbMailUnscored
        expr: sum by (instance) (increase(streamnb_unscored_mail_total[10m])) > 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "Mail is passing without a verdict."
          action: "The metric's cause says why. For forbidden, add the client to spamd.allow; for failed, read the log."
      - alert: StreamnbUserOverAllowance
        expr: streamnb_users_over_allowance > 0
        for: 1m
        labels: {severity: ticket}
        annotations:
          summary: "A user has made more reports against the filter's verdict than the daily allowance."
          action: "The rest count for that user alone. streamnb teachers --since 1d names the user, and the command that undoes them."
      - alert: StreamnbForeignJournalRecords
        expr: increase(streamnb_foreign_journal_records_total[10m]) > 0
        for: 1m
        labels: {severity: ticket}
        annotations:
          summary: "Something else is writing to the journal topic."
          action: "Its records are skipped, and the log has their offsets. Point that producer at the input topic."
      - alert: StreamnbNewCluster
        expr: increase(streamnb_new_clusters_total[1h]) > 0
        for: 1m
        labels: {severity: ticket}
        annotations:
          summary: "A new subject has arrived, and its cluster is growing."
          action: "Read its typical messages with streamnb clusters or in the console, and label it if it is a class."
