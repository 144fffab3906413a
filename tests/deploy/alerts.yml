# For `promtool test rules`. Each rule sees a series that must fire it and one that must not.
rule_files: [../../deploy/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'fanq_dropped_messages_total{queue="billing"}', values: 0 0 3+0x20 }
      - { series: 'fanq_dropped_messages_total{queue="long-ago"}', values: 7+0x22 }
    alert_rule_test:
      - alertname: FanqMessagesDropped
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical, queue: billing }
            exp_annotations:
              summary: billing is dropping messages that no group takes
              description: Check the groups' filters, or keep such messages with --keep-unmatched.
      - { alertname: FanqMessagesDropped, eval_time: 10m, exp_alerts: [] }

  - interval: 1m
    input_series:
      - { series: 'fanq_expired_total{queue="billing",group="exec"}', values: 0 0 3+0x20 }
      - { series: 'fanq_expired_total{queue="long-ago",group="exec"}', values: 7+0x22 }
    alert_rule_test:
      - alertname: FanqMessagesExpired
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical, queue: billing, group: exec }
            exp_annotations:
              summary: billing/exec is losing messages to retention or a TTL
              description: Nobody deleted them in time. Add consumers, or give the queue longer.
      - { alertname: FanqMessagesExpired, eval_time: 10m, exp_alerts: [] }

  - interval: 1m
    input_series:
      - { series: 'fanq_dead_letters_expired_total{queue="billing",group="exec"}', values: 0 0 3+0x20 }
      - { series: 'fanq_dead_letters_expired_total{queue="long-ago",group="exec"}', values: 7+0x22 }
    alert_rule_test:
      - alertname: FanqDeadLettersExpired
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical, queue: billing, group: exec }
            exp_annotations:
              summary: billing/exec is losing dead letters to retention
              description: See the rest with fanq peek --dead, and return them with fanq redrive.
      - { alertname: FanqDeadLettersExpired, eval_time: 10m, exp_alerts: [] }

  - interval: 1m
    input_series:
      - { series: 'fanq_unmatched_expired_total{queue="billing"}', values: 0 0 3+0x20 }
      - { series: 'fanq_unmatched_expired_total{queue="long-ago"}', values: 7+0x22 }
    alert_rule_test:
      - alertname: FanqUnmatchedExpired
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical, queue: billing }
            exp_annotations:
              summary: billing is losing unmatched messages to retention
              description: Add a group that takes the rest, and run fanq redrive --unmatched.
      - { alertname: FanqUnmatchedExpired, eval_time: 10m, exp_alerts: [] }

  - interval: 1m
    input_series:
      - { series: 'fanq_dead_letters{queue="billing",group="exec"}', values: 2+0x10 }
      - { series: 'fanq_dead_letters{queue="billing",group="redriven"}', values: 2 2 0+0x8 }
    alert_rule_test:
      - { alertname: FanqDeadLetters, eval_time: 1m, exp_alerts: [] }
      - alertname: FanqDeadLetters
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, queue: billing, group: exec }
            exp_annotations:
              summary: billing/exec holds 2 dead letters
              description: See them with fanq peek --dead, and return them with fanq redrive.

  - interval: 1m
    input_series:
      - { series: 'fanq_oldest_message_age_seconds{queue="q",group="stuck"}', values: 0+60x30 }
      - { series: 'fanq_oldest_message_age_seconds{queue="q",group="off"}', values: 0+60x30 }
      - { series: 'fanq_group_enabled{queue="q",group="stuck"}', values: 1+0x30 }
      - { series: 'fanq_group_enabled{queue="q",group="off"}', values: 0+0x30 }
    alert_rule_test:
      - { alertname: FanqOldestMessageTooOld, eval_time: 20m, exp_alerts: [] }
      - alertname: FanqOldestMessageTooOld
        eval_time: 21m
        exp_alerts:
          - exp_labels: { severity: warning, queue: q, group: stuck }
            exp_annotations:
              summary: q/stuck has a message older than 15 minutes
              description: Its consumers are missing or too slow, unless the message was delayed.

  - interval: 1m
    input_series:
      - { series: 'fanq_waiting_messages{queue="q",group="behind"}', values: 2000+100x60 }
      - { series: 'fanq_waiting_messages{queue="q",group="dips"}', values: 2000+100x14 3300+100x14 4600+100x30 }
      - { series: 'fanq_waiting_messages{queue="q",group="tiny"}', values: 0+10x60 }
      - { series: 'fanq_waiting_messages{queue="q",group="level"}', values: 50000+0x60 }
      - { series: 'fanq_waiting_messages{queue="q",group="draining"}', values: 50000-100x60 }
      - { series: 'fanq_waiting_messages{queue="q",group="burst-held"}', values: 0+10000x10 100000+0x49 }
      - { series: 'fanq_waiting_messages{queue="q",group="burst-late"}', values: 2000+0x24 2000+10000x10 102000+0x24 }
    alert_rule_test:
      - { alertname: FanqBacklogGrowing, eval_time: 30m, exp_alerts: [] }
      - alertname: FanqBacklogGrowing
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning, queue: q, group: behind }
            exp_annotations:
              summary: q/behind has a growing backlog of 5500 messages
              description: Messages come faster than its consumers take them. Compare the rates with fanq top.
          - exp_labels: { severity: warning, queue: q, group: dips }
            exp_annotations:
              summary: q/dips has a growing backlog of 5100 messages
              description: Messages come faster than its consumers take them. Compare the rates with fanq top.

  - interval: 1m
    input_series:
      - { series: 'fanq_storage_free_bytes{instance="a",cell="/"}', values: 5+0x10 }
      - { series: 'fanq_storage_free_bytes{instance="a",cell="staging"}', values: 5+0x10 }
      - { series: 'fanq_storage_free_bytes{instance="b",cell="/"}', values: 11+0x10 }
      - { series: 'fanq_storage_capacity_bytes{instance="a",cell="/"}', values: 100+0x10 }
      - { series: 'fanq_storage_capacity_bytes{instance="a",cell="staging"}', values: 100+0x10 }
      - { series: 'fanq_storage_capacity_bytes{instance="b",cell="/"}', values: 100+0x10 }
      - { series: 'fanq_storage_full{instance="a",cell="/"}', values: 0+0x7 1+0x2 }
    alert_rule_test:
      - alertname: FanqDiskLow
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: a has 5% of its disk free
              description: Publishing stops when the disk is full.
      - { alertname: FanqDiskFull, eval_time: 6m, exp_alerts: [] }
      - alertname: FanqDiskFull
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations:
              summary: a has stopped publishing for lack of space
              description: Free some space, or consume or purge a backlog.

  - interval: 1m
    input_series:
      - { series: 'fanq_cluster_unserved_cells{job="stuck",instance="a",node="a"}', values: 0 2+0x5 }
      - { series: 'fanq_cluster_unserved_cells{job="stuck",instance="b",node="b"}', values: 0 1+0x5 }
      - { series: 'fanq_cluster_unserved_cells{job="takeover",instance="c",node="c"}', values: 0 0 1 0+0x3 }
    alert_rule_test:
      - alertname: FanqCellsUnserved
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: critical, job: stuck }
            exp_annotations:
              summary: No node serves 2 of the cluster's cells
              description: Find them with fanq cluster status, and see the nodes' logs for the cause.

  - interval: 1m
    input_series:
      - { series: 'fanq_cluster_lease_held{instance="cut-off"}', values: 1 0+0x5 }
      - { series: 'fanq_cluster_lease_held{instance="rejoined"}', values: 1 1 0 1+0x3 }
      - { series: 'fanq_cluster_lease_held{instance="well"}', values: 1+0x6 }
    alert_rule_test:
      - alertname: FanqLeaseLost
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: critical, instance: cut-off }
            exp_annotations:
              summary: cut-off has lost its lease and serves no cell
              description: Check that the cluster's database is up, and that this node reaches it.

  - interval: 1m
    input_series:
      - { series: 'fanq_cluster_synchronous_standby{instance="alone"}', values: 0+0x20 }
      - { series: 'fanq_cluster_synchronous_standby{instance="mended"}', values: 0+0x5 1+0x15 }
      - { series: 'fanq_memory_waiting{instance="a",use="sending"}', values: 3+0x20 }
      - { series: 'fanq_memory_waiting{instance="a",use="receiving"}', values: 0+0x14 3+0x5 }
    alert_rule_test:
      - alertname: FanqNoSynchronousStandby
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, instance: alone }
            exp_annotations:
              summary: The commits of alone wait for no standby
              description: A failover can lose confirmed messages. Set synchronous_standby_names in PostgreSQL.
      - alertname: FanqMemoryShort
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, use: sending }
            exp_annotations:
              summary: Clients of a wait for memory for sending
              description: Raise --memory-budget, or look for clients that are slow with large messages.
