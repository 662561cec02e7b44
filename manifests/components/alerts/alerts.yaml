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
        - alert: CsvSyncNotConverging
          expr: min by (primary) (csv_sync_unconverged_seconds) > 1800
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: Copies of {{ $labels.primary }} have been missing or wrong for 30 minutes.
            description: See the Events on the primary, and run csv-sync audit.
        - alert: CsvSyncWatchStalled
          expr: max by (pod, resource) (csv_sync_watch_silence_seconds) > 300
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: '{{ $labels.pod }} has heard nothing about {{ $labels.resource }} for five minutes.'
            description: Its log gives the error. Changes to that kind go unnoticed meanwhile.
        - alert: CsvSyncNoLeader
          expr: absent(leader_election_master_status{name="csv-sync"} == 1)
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: No csv-sync replica holds the lease, so no copy is being kept right.
            description: Check that the pods are ready, and run csv-sync check in one.
