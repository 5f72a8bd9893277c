project: Velero
version: "d30d389b56"
sources:
- vmware-tanzu/velero/pkg/apis/velero/v1/backup_types.go
- vmware-tanzu/velero/pkg/apis/velero/v1/backupstoragelocation_types.go
- vmware-tanzu/velero/pkg/apis/velero/v1/delete_backup_request_types.go
- vmware-tanzu/velero/pkg/apis/velero/v1/restore_types.go
- vmware-tanzu/velero/pkg/apis/velero/v1/volume_snapshot_location_type.go
- vmware-tanzu/velero/pkg/controller/backup_storage_location_controller.go
- vmware-tanzu/velero/pkg/controller/schedule_controller.go
rules:
# The types call each of these phases the end of the run.
- group: velero.io
  kinds: [Backup, Restore]
  isTask: true
  failed: status.?phase.orValue('') in ['Failed', 'PartiallyFailed', 'FailedValidation']
  quote: [status.failureReason, status.validationErrors.0, status.errors]
# The next three have no status subresource, so a new one would pass for configuration.
# Validation looks at the cron expression alone (schedule_controller.go). To pause is to switch the schedule off.
- group: velero.io
  kinds: [Schedule]
  failed: status.?phase.orValue('') == 'FailedValidation'
  current: status.?phase.orValue('') == 'Enabled' || spec.?paused.orValue(false)
  quote: [status.validationErrors.0]
- group: velero.io
  kinds: [BackupStorageLocation]
  current: status.?phase.orValue('') == 'Available'
# Processed is the last phase, with errors or without (delete_backup_request_types.go).
- group: velero.io
  kinds: [DeleteBackupRequest]
  failed: status.?phase.orValue('') == 'Processed' && size(status.?errors.orValue([])) > 0
  current: status.?phase.orValue('') == 'Processed'
  quote: [status.errors.0]
- group: velero.io
  kinds: [VolumeSnapshotLocation]
  onWrite: true
deletion:
# These are the records by which a backup is found and restored.
- group: velero.io
  kinds: [Backup, BackupRepository]
  holdsData: true
# The finalizer removes the logs of the restore. What was restored stays.
- group: velero.io
  kinds: [Restore]
  holdsData: false
---
- about: A finished backup
  is: Succeeded
  object: {apiVersion: velero.io/v1, kind: Backup, status: {phase: Completed, warnings: 2}}
- about: Its snapshots are still being uploaded
  is: Running
  object: {apiVersion: velero.io/v1, kind: Backup, status: {phase: WaitingForPluginOperations}}
- about: Some items were not saved
  is: Failed
  object: {apiVersion: velero.io/v1, kind: Backup, status: {phase: PartiallyFailed, errors: 3}}
- about: A restore that will not run
  is: Failed
  says: backup not found
  object:
    apiVersion: velero.io/v1
    kind: Restore
    status: {phase: FailedValidation, validationErrors: [backup not found]}
- about: A schedule that has not fired yet
  is: Succeeded
  object: {apiVersion: velero.io/v1, kind: Schedule, status: {phase: Enabled}}
- about: A schedule that is switched off
  is: Succeeded
  object: {apiVersion: velero.io/v1, kind: Schedule, spec: {paused: true}, status: {phase: Enabled}}
- about: A bad cron expression
  is: Failed
  says: invalid schedule
  object:
    apiVersion: velero.io/v1
    kind: Schedule
    status: {phase: FailedValidation, validationErrors: ["invalid schedule: expected exactly 5 fields"]}
- about: A bucket that answers
  is: Succeeded
  object: {apiVersion: velero.io/v1, kind: BackupStorageLocation, status: {phase: Available}}
- about: A bucket that will be tried again
  is: Running
  object: {apiVersion: velero.io/v1, kind: BackupStorageLocation, status: {phase: Unavailable}}
- about: A backup was deleted
  is: Succeeded
  object: {apiVersion: velero.io/v1, kind: DeleteBackupRequest, status: {phase: Processed}}
- about: A backup could not be deleted
  is: Failed
  says: backup not found
  object: {apiVersion: velero.io/v1, kind: DeleteBackupRequest, status: {phase: Processed, errors: [backup not found]}}
- about: No one checks a place for snapshots
  is: Succeeded
  object: {apiVersion: velero.io/v1, kind: VolumeSnapshotLocation, spec: {provider: aws}}
# A new spec is validated at once. A success changes only the time (backup_storage_location_controller.go).
- about: Another bucket
  noStatusSubresource: true
  object: &location
    apiVersion: velero.io/v1
    kind: BackupStorageLocation
    spec: {objectStorage: {bucket: old}}
    status: {phase: Available, lastValidationTime: "2026-01-05T10:00:00Z"}
  write: {spec: {objectStorage: {bucket: new}}}
  steps: [{at: 1, status: {lastValidationTime: "2026-01-05T10:00:31Z"}}]
  is: Succeeded
  evidence: Unconfirmed
- about: A bucket that does not exist
  noStatusSubresource: true
  object: *location
  write: {spec: {objectStorage: {bucket: typo}}}
  steps: [{at: 8, status: {phase: Unavailable, message: NoSuchBucket, lastValidationTime: "2026-01-05T10:00:38Z"}}]
  is: Running
  says: NoSuchBucket
# Each pass parses the expression again, and writes the phase if it differs (schedule_controller.go).
- about: A bad cron expression is mended
  noStatusSubresource: true
  object: {apiVersion: velero.io/v1, kind: Schedule, spec: {schedule: nightly},
    status: {phase: FailedValidation, validationErrors: [invalid schedule]}}
  write: {spec: {schedule: 0 3 * * *}}
  steps: [{at: 0.2, status: {phase: Enabled, validationErrors: null}}]
  is: Succeeded
  evidence: Status
- about: A good cron expression is broken
  noStatusSubresource: true
  object: {apiVersion: velero.io/v1, kind: Schedule, spec: {schedule: 0 3 * * *}, status: {phase: Enabled}}
  write: {spec: {schedule: nightly}}
  steps: [{at: 0.2, status: {phase: FailedValidation, validationErrors: [invalid schedule]}}]
  is: Failed
  says: invalid schedule
- about: A new location is not mere configuration, though it has no status subresource
  noStatusSubresource: true
  object: {apiVersion: velero.io/v1, kind: BackupStorageLocation, spec: {objectStorage: {bucket: new}}}
  steps: [{at: 30, status: {phase: Available}}]
  is: Succeeded
