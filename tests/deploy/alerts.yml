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
