# Prometheus alert rules for fanq. Name this file under rule_files, and fit the thresholds to your traffic.
groups:
  - name: fanq
    rules:
      - alert: FanqMessagesDropped
        expr: increase(fanq_dropped_messages_total[5m]) > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.queue }} is dropping messages that no group takes"
          description: Check the groups' filters, or keep such messages with --keep-unmatched.

      # A message that its TTL sends to a dead-letter exchange is not counted, so a retry queue is quiet.
      - alert: FanqMessagesExpired
        expr: increase(fanq_expired_total[5m]) > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.queue }}/{{ $labels.group }} is losing messages to retention or a TTL"
          description: Nobody deleted them in time. Add consumers, or give the queue longer.

      - alert: FanqDeadLettersExpired
        expr: increase(fanq_dead_letters_expired_total[5m]) > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.queue }}/{{ $labels.group }} is losing dead letters to retention"
          description: See the rest with fanq peek --dead, and return them with fanq redrive.

      - alert: FanqUnmatchedExpired
        expr: increase(fanq_unmatched_expired_total[5m]) > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.queue }} is losing unmatched messages to retention"
          description: Add a group that takes the rest, and run fanq redrive --unmatched.

      - alert: FanqDeadLetters
        expr: fanq_dead_letters > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.queue }}/{{ $labels.group }} holds {{ $value }} dead letters"
          description: See them with fanq peek --dead, and return them with fanq redrive.

      # A disabled group is meant to sit on its backlog. A paused one is not left out, so that it is not forgotten.
      - alert: FanqOldestMessageTooOld
        expr: fanq_oldest_message_age_seconds > 900 and fanq_group_enabled == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.queue }}/{{ $labels.group }} has a message older than 15 minutes"
          description: Its consumers are missing or too slow, unless the message was delayed.

      # The slope rides out short dips. A burst tilts it for only 10 minutes after its end, so `for` must be longer.
      - alert: FanqBacklogGrowing
        expr: fanq_waiting_messages > 1000 and deriv(fanq_waiting_messages[10m]) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.queue }}/{{ $labels.group }} has a growing backlog of {{ $value }} messages"
          description: Messages come faster than its consumers take them. Compare the rates with fanq top.

      # A server's cells share a disk, so this fires once for all of them.
      - alert: FanqDiskLow
        expr: min without (cell) (fanq_storage_free_bytes / fanq_storage_capacity_bytes) < 0.1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has {{ $value | humanizePercentage }} of its disk free"
          description: Publishing stops when the disk is full.

      - alert: FanqDiskFull
        expr: max without (cell) (fanq_storage_full) == 1
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} has stopped publishing for lack of space"
          description: Free some space, or consume or purge a backlog.

      # Every node counts the whole cluster's cells, and a takeover leaves one unserved for seconds.
      - alert: FanqCellsUnserved
        expr: max without (instance, node) (fanq_cluster_unserved_cells) > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "No node serves {{ $value }} of the cluster's cells"
          description: Find them with fanq cluster status, and see the nodes' logs for the cause.

      - alert: FanqLeaseLost
        expr: fanq_cluster_lease_held == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} has lost its lease and serves no cell"
          description: Check that the cluster's database is up, and that this node reaches it.

      - alert: FanqNoSynchronousStandby
        expr: fanq_cluster_synchronous_standby == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The commits of {{ $labels.instance }} wait for no standby"
          description: A failover can lose confirmed messages. Set synchronous_standby_names in PostgreSQL.

      - alert: FanqMemoryShort
        expr: fanq_memory_waiting > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Clients of {{ $labels.instance }} wait for memory for {{ $labels.use }}"
          description: Raise --memory-budget, or look for clients that are slow with large messages.
