rule_files: [alerts.yml]
evaluation_interval: 1m

# Each alert fires for the instance "bad", and not for "good".
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="streamnb",instance="bad"}', values: '1 0x60'}
      - {series: 'up{job="streamnb",instance="good"}', values: '1x60'}
      - {series: 'up{job="pods",app="streamnb",instance="bad"}', values: '1 0x60'}
      - {series: 'up{job="pods",app="other",instance="good"}', values: '0x60'}
    alert_rule_test:
      - eval_time: 55m
        alertname: StreamnbDown
        exp_alerts:
          - exp_labels: {instance: bad, severity: page, job: streamnb}
            exp_annotations:
              summary: "streamnb doesn't answer scrapes."
              action: "Read its last log lines and restart it. Mail passes unmarked meanwhile, and Kafka input waits."
          - exp_labels: {instance: bad, severity: page, job: pods, app: streamnb}
            exp_annotations:
              summary: "streamnb doesn't answer scrapes."
              action: "Read its last log lines and restart it. Mail passes unmarked meanwhile, and Kafka input waits."
  - interval: 1m
    input_series:
      - {series: 'streamnb_ready{instance="bad"}', values: '0x60'}
      - {series: 'streamnb_ready{instance="good"}', values: '1x60'}
    alert_rule_test:
      - eval_time: 55m
        alertname: StreamnbNotReady
        exp_alerts:
          - exp_labels: {instance: bad, severity: page}
            exp_annotations:
              summary: "streamnb can't learn."
              action: "GET /readyz names the cause: the broker, the disk, or a journal entry from a newer release."
  - interval: 1m
    input_series:
      - {series: 'streamnb_consumer_lag{partition="0",instance="bad"}', values: '20000x60'}
      - {series: 'streamnb_consumer_lag{partition="0",instance="good"}', values: '50x60'}
    alert_rule_test:
      - eval_time: 55m
        alertname: StreamnbInputLag
        exp_alerts:
          - exp_labels: {instance: bad, severity: page}
            exp_annotations:
              summary: "Kafka input is piling up."
              action: "If fold lag is low, add replicas, up to one for each partition. If one partition alone lags, restart its replica."
  - interval: 1m
    input_series:
      - {series: 'streamnb_fold_lag{instance="bad"}', values: '500x60'}
      - {series: 'streamnb_fold_lag{instance="good"}', values: '3x60'}
    alert_rule_test:
      - eval_time: 55m
        alertname: StreamnbFoldLag
        exp_alerts:
          - exp_labels: {instance: bad, severity: ticket}
            exp_annotations:
              summary: "This replica scores with a stale model."
              action: "Lower sample_rate or the rate of labels, or give the replica a faster core."
  - interval: 1m
    input_series:
      - {series: 'streamnb_dead_letters_total{cause="invalid",instance="bad"}', values: '0+5x60'}
      - {series: 'streamnb_dead_letters_total{cause="invalid",instance="good"}', values: '7x60'}
    alert_rule_test:
      - eval_time: 55m
        alertname: StreamnbDeadLetters
        exp_alerts:
          - exp_labels: {instance: bad, severity: ticket, cause: invalid}
            exp_annotations:
              summary: "Records are being refused."
              action: "Read the dead-letter topic: each letter has the cause and the record's offset."
  - interval: 1m
    input_series:
      - {series: 'streamnb_snapshot_timestamp_seconds{instance="bad"}', values: '0x60'}
      - {series: 'streamnb_snapshot_timestamp_seconds{instance="good"}', values: '0+60x60'}
      - {series: 'streamnb_entries_since_snapshot{instance="bad"}', values: '5x60'}
      - {series: 'streamnb_entries_since_snapshot{instance="good"}', values: '5x60'}
    alert_rule_test:
      - eval_time: 55m
        alertname: StreamnbSnapshotOld
        exp_alerts:
          - exp_labels: {instance: bad, severity: ticket}
            exp_annotations:
              summary: "Snapshots aren't being written, so the journal grows and a restart is slow."
              action: "Free space in the state folder. The log has the error."
  - interval: 1m
    input_series:
      - {series: 'streamnb_feed_accuracy_ratio{instance="bad"}', values: '0.5x60'}
      - {series: 'streamnb_feed_accuracy_ratio{instance="good"}', values: '0.97x60'}
      - {series: 'streamnb_accuracy_ratio{instance="reviewed"}', values: '0.4x60'}
      - {series: 'streamnb_feed_accuracy_ratio{instance="reviewed"}', values: '0.9x60'}
    alert_rule_test:
      - eval_time: 55m
        alertname: StreamnbAccuracyLow
        exp_alerts:
          - exp_labels: {instance: bad, severity: ticket}
            exp_annotations:
              summary: "Fewer than 80% of recent predictions were right."
              action: "streamnb status has each class's precision and recall. Label more of the weakest."
  - interval: 1m
    input_series:
      - {series: 'streamnb_model_healthy{instance="bad",model="text"}', values: '0x600'}
      - {series: 'streamnb_model_info{instance="bad",model="text",shadows=""}', values: '1x600'}
      - {series: 'streamnb_model_healthy{instance="good",model="text"}', values: '1x600'}
      - {series: 'streamnb_model_healthy{instance="good",model="candidate"}', values: '0x600'}
      - {series: 'streamnb_model_info{instance="good",model="candidate",shadows="text"}', values: '1x600'}
    alert_rule_test:
      - eval_time: 595m
        alertname: StreamnbModelUnhealthy
        exp_alerts:
          - exp_labels: {instance: bad, model: text, severity: page}
            exp_annotations:
              summary: "The model text is much worse than it was, or wrong on most of its feed."
              action: "streamnb status says why. If a teacher is at fault, use streamnb undo. For lasting change, promote a shadow with a half_life."
  - interval: 1m
    input_series:
      - {series: 'streamnb_class_drift{instance="bad",model="text",label="fraud"}', values: '1x60'}
      - {series: 'streamnb_class_drift{instance="bad",model="text",label="honest"}', values: '0x60'}
    alert_rule_test:
      - eval_time: 55m
        alertname: StreamnbClassDrift
        exp_alerts:
          - exp_labels: {instance: bad, model: text, label: fraud, severity: ticket}
            exp_annotations:
              summary: "The model text misses far more of the class fraud than it did."
              action: "Read that class's latest messages in the history, and check their labels. The alert ends when its recall is back."
  - interval: 1m
    input_series:
      - {series: 'streamnb_drift{instance="bad"}', values: '1x60'}
      - {series: 'streamnb_drift{instance="good"}', values: '0x60'}
    alert_rule_test:
      - eval_time: 55m
        alertname: StreamnbDrift
        exp_alerts:
          - exp_labels: {instance: bad, severity: ticket}
            exp_annotations:
              summary: "Error has risen, or messages fit the clusters worse."
              action: "Run streamnb clusters to see what is new, and label it. For lasting change, use a model with a half_life."
  - interval: 1m
    input_series:
      - {series: 'streamnb_model_warnings{instance="bad",model="records"}', values: '1x90'}
      - {series: 'streamnb_model_warnings{instance="good",model="records"}', values: '0x90'}
    alert_rule_test:
      - eval_time: 85m
        alertname: StreamnbModelMisconfigured
        exp_alerts:
          - exp_labels: {instance: bad, model: records, severity: ticket}
            exp_annotations:
              summary: "The model records lacks its positive class, or has begun to get attributes that it had never seen."
              action: "streamnb status says which. Correct positive or [fields] in the config, unless the new attributes are meant."
  - interval: 1m
    input_series:
      - {series: 'streamnb_last_label_timestamp_seconds{instance="bad"}', values: '-300000x60'}
      - {series: 'streamnb_last_label_timestamp_seconds{instance="good"}', values: '0x60'}
    alert_rule_test:
      - eval_time: 55m
        alertname: StreamnbNoLabels
        exp_alerts:
          - exp_labels: {instance: bad, severity: ticket}
            exp_annotations:
              summary: "No label has come for three days."
              action: "Check the feedback path: the label producer, or Dovecot's sieve log."
  - interval: 1m
    input_series:
      - {series: 'streamnb_vocabulary_features{instance="bad"}', values: '95x60'}
      - {series: 'streamnb_vocabulary_features{instance="good"}', values: '10x60'}
      - {series: 'streamnb_vocabulary_limit_features{instance="bad"}', values: '100x60'}
      - {series: 'streamnb_vocabulary_limit_features{instance="good"}', values: '100x60'}
    alert_rule_test:
      - eval_time: 55m
        alertname: StreamnbVocabularyFull
        exp_alerts:
          - exp_labels: {instance: bad, severity: ticket}
            exp_annotations:
              summary: "Rare features are being evicted."
              action: "Harmless while accuracy holds. If it falls, raise max_features."
  - interval: 1m
    input_series:
      - {series: 'streamnb_stalled_seconds{instance="bad"}', values: '0+60x60'}
      - {series: 'streamnb_stalled_seconds{instance="good"}', values: '2x60'}
    alert_rule_test:
      - eval_time: 55m
        alertname: StreamnbFeedStalled
        exp_alerts:
          - exp_labels: {instance: bad, severity: page}
            exp_annotations:
              summary: "Kafka has work waiting, and this replica does none of it."
              action: "GET /readyz gives the last failure: look at quotas, permissions and the output topics' settings."
  - interval: 1m
    input_series:
      - {series: 'streamnb_unscored_mail_total{cause="failed",instance="bad"}', values: '0+1x60'}
      - {series: 'streamnb_unscored_mail_total{cause="failed",instance="good"}', values: '3x60'}
    alert_rule_test:
      - eval_time: 55m
        alertname: StreamnbMailUnscored
        exp_alerts:
          - exp_labels: {instance: bad, severity: page}
            exp_annotations:
              summary: "Mail is passing without a verdict."
              action: "The metric's cause says why. For forbidden, add the client to spamd.allow; for failed, read the log."
  - interval: 1m
    input_series:
      - {series: 'streamnb_users_over_allowance{model="mail",instance="bad"}', values: '0 1x60'}
      - {series: 'streamnb_users_over_allowance{model="mail",instance="good"}', values: '0x60'}
    alert_rule_test:
      - eval_time: 55m
        alertname: StreamnbUserOverAllowance
        exp_alerts:
          - exp_labels: {instance: bad, model: mail, severity: ticket}
            exp_annotations:
              summary: "A user has made more reports against the filter's verdict than the daily allowance."
              action: "The rest count for that user alone. streamnb teachers --since 1d names the user, and the command that undoes them."
  - interval: 1m
    input_series:
      - {series: 'streamnb_foreign_journal_records_total{instance="bad"}', values: '0+1x60'}
      - {series: 'streamnb_foreign_journal_records_total{instance="good"}', values: '3x60'}
    alert_rule_test:
      - eval_time: 55m
        alertname: StreamnbForeignJournalRecords
        exp_alerts:
          - exp_labels: {instance: bad, severity: ticket}
            exp_annotations:
              summary: "Something else is writing to the journal topic."
              action: "Its records are skipped, and the log has their offsets. Point that producer at the input topic."
  - interval: 1m
    input_series:
      - {series: 'streamnb_new_clusters_total{model="text",instance="bad"}', values: '2x30 3x30'}
      - {series: 'streamnb_new_clusters_total{model="text",instance="good"}', values: '2x60'}
    alert_rule_test:
      - eval_time: 55m
        alertname: StreamnbNewCluster
        exp_alerts:
          - exp_labels: {instance: bad, severity: ticket, model: text}
            exp_annotations:
              summary: "A new subject has arrived, and its cluster is growing."
              action: "Read its typical messages with streamnb clusters or in the console, and label it if it is a class."
