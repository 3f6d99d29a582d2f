# The kinds that `skel record --config` follows. sk-tracer takes the same file.
trackedObjects:
  apps/v1.Deployment: {}
  apps/v1.StatefulSet: {}
  apps/v1.DaemonSet: {}
  batch/v1.CronJob:
    trackLifecycle: true
  batch/v1.Job:
    trackLifecycle: true
  v1.Pod:
    trackLifecycle: true
