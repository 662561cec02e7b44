apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: csv-sync
  namespace: csv-sync
spec:
  groups:
    - name: csv-sync
      rules:
        - alert: CsvSyncHotLoop
          # One fully damped fight is still a write every two minutes.
          expr: sum(increase(csv_sync_writes_total{cause="drift"}[10m])) > 3
          for: 30m
          labels:
            severity: warning
          annotations:
            summary: Something keeps changing copied CSVs, and csv-sync keeps repairing them.
            description: The RivalWriter Event on the primary names the other writer.
            runbook_url: docs/troubleshooting.md#csvsynchotloop
        - alert: CsvSyncNotConverging
          expr: min by (primary) (csv_sync_unconverged_seconds) > 1800
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: Copies of {{ $labels.primary }} have been missing or wrong for 30 minutes.
            description: See the Events on the primary, and run csv-sync audit.
            runbook_url: docs/troubleshooting.md#csvsyncnotconverging
        - alert: CsvSyncWatchStalled
          expr: max by (pod, resource) (csv_sync_watch_silence_seconds) > 300
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: '{{ $labels.pod }} has heard nothing about {{ $labels.resource }} for five minutes.'
            description: Its log gives the error. Changes to that kind go unnoticed meanwhile.
            runbook_url: docs/troubleshooting.md#csvsyncwatchstalled
        - alert: CsvSyncNoLeader
          expr: absent(leader_election_master_status{name="csv-sync"} == 1)
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: No csv-sync replica holds the lease, so no copy is being kept right.
            description: Check that the pods are ready, and run csv-sync check in one.
            runbook_url: docs/troubleshooting.md#csvsyncnoleader
        - alert: CsvSyncCopiesStuck
          expr: max by (primary, reason) (csv_sync_stuck_copies) > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: '{{ $value }} copies of {{ $labels.primary }} cannot be written: {{ $labels.reason }}.'
            description: The Events on the primary give the server's reason.
            runbook_url: docs/troubleshooting.md#csvsynccopiesstuck
        - alert: CsvSyncTakeoverBlocked
          expr: max by (state) (csv_sync_takeover_state{state=~"standing_down|foreign"}) == 1
          for: 30m
          labels:
            severity: warning
          annotations:
            summary: The takeover's state has been {{ $labels.state }} for 30 minutes.
            description: The policy and OLM's setting disagree, so csv-sync is not keeping those copies.
            runbook_url: docs/troubleshooting.md#csvsynctakeoverblocked
        - alert: CsvSyncInternalError
          expr: sum by (pod) (increase(csv_sync_bugs_total[1h])) > 0
          labels:
            severity: info
          annotations:
            summary: '{{ $labels.pod }} met an error in its own code within the last hour.'
            description: Its log has the details.
            runbook_url: docs/troubleshooting.md#csvsyncinternalerror
